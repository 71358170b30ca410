package tsapi

import (
	"errors"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/redoubt/redoubt/internal/base/fault"
)

// metrics takes no label from a client's own text, which anyone could vary for ever.
type metrics struct {
	commands, errors *prometheus.CounterVec
	seconds          prometheus.Histogram
	connections      prometheus.GaugeFunc
}

type countedCommand struct {
	command
	calls prometheus.Counter
}

func newMetrics(connected func() int) *metrics {
	return &metrics{
		commands: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "redoubt_resp_commands_total", Help: "Commands received on --resp-listen.",
		}, []string{"command"}),
		errors: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "redoubt_resp_errors_total", Help: "Errors sent on --resp-listen.",
		}, []string{"kind"}),
		seconds: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "redoubt_resp_batch_duration_seconds", Help: "Time taken by commands that arrived together on --resp-listen.",
			Buckets: prometheus.ExponentialBuckets(0.0001, 4, 10),
		}),
		connections: prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "redoubt_resp_connections", Help: "Open connections to --resp-listen.",
		}, func() float64 { return float64(connected()) }),
	}
}

// Collectors returns the server's metrics.
func (s *Server) Collectors() []prometheus.Collector {
	return []prometheus.Collector{s.metrics.commands, s.metrics.errors, s.metrics.seconds, s.metrics.connections}
}

func (m *metrics) countError(err error) {
	if _, refused := errors.AsType[refusal](err); refused || errors.Is(err, errArity) {
		err = fault.ErrInvalid
	} else if temporary(err) {
		err = fault.ErrTryAgain
	}
	m.errors.WithLabelValues(fault.Classify(err).Name).Inc()
}
