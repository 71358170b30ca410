package ingest

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"
)

// observer keeps a protocol's metrics and its log. No label takes a sender's text.
type observer struct {
	stored            prometheus.Counter
	rejected, skipped *prometheus.CounterVec

	logger *slog.Logger
	// A flood of bad requests must not become a flood of lines.
	logRefusal, logOutage, logRejection, logSkip rate.Sometimes
}

func newObserver(protocol string, config Config, held *atomic.Int64) *observer {
	metrics := promauto.With(config.Registerer)
	opts := func(name, help string) prometheus.CounterOpts {
		return prometheus.CounterOpts{Name: "redoubt_ingest_" + name, Help: help, ConstLabels: prometheus.Labels{"protocol": protocol}}
	}
	metrics.NewGaugeFunc(prometheus.GaugeOpts(opts("held_bytes", "Memory that collectors' requests under way hold.")),
		func() float64 { return float64(held.Load()) })
	return &observer{
		stored:   metrics.NewCounter(opts("stored_points_total", "Points from collectors that were stored, resent ones included.")),
		rejected: metrics.NewCounterVec(opts("rejected_points_total", "Points left out of a write whose others were stored."), []string{"reason"}),
		skipped:  metrics.NewCounterVec(opts("unsupported_total", "Native histograms, exemplars and string fields that were skipped, and integers that were rounded."), []string{"kind"}),

		logger:     cmp.Or(config.Logger, slog.Default()).With("protocol", protocol),
		logRefusal: rate.Sometimes{Interval: 10 * time.Second}, logOutage: rate.Sometimes{Interval: 10 * time.Second},
		logRejection: rate.Sometimes{Interval: 10 * time.Second}, logSkip: rate.Sometimes{Interval: time.Hour},
	}
}

func (o *observer) observe(ctx context.Context, store string, outcome *Outcome) {
	o.stored.Add(float64(outcome.Stored))
	switch f := outcome.Failure; {
	case f == nil || errors.Is(ctx.Err(), context.Canceled):
	case f.Status >= http.StatusInternalServerError:
		o.logOutage.Do(func() { o.logger.Warn("a collector was told to resend a write", "store", store, "error", f.Message) })
	default:
		o.logRefusal.Do(func() { o.logger.Warn("a collector's write was refused", "status", f.Status, "error", f.Message) })
	}
	for reason, points := range outcome.Rejected {
		o.rejected.WithLabelValues(string(reason)).Add(float64(points))
	}
	if len(outcome.Examples) > 0 {
		o.logRejection.Do(func() {
			o.logger.Warn("a collector's points were rejected", "store", store, "points", outcome.Total(), "example", outcome.Examples[0].Why)
		})
	}
	var skipped []slog.Attr
	for kind, n := range outcome.Skipped {
		if n > 0 {
			o.skipped.WithLabelValues(unsupportedNames[kind]).Add(float64(n))
			skipped = append(skipped, slog.Int(unsupportedNames[kind]+"s", n))
		}
	}
	if len(skipped) > 0 {
		o.logSkip.Do(func() {
			o.logger.With("store", store).LogAttrs(ctx, slog.LevelWarn, "a collector sends data that no store can hold, which is skipped or rounded", skipped...)
		})
	}
}
