package seriesapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/timetext"
	"github.com/redoubt/redoubt/internal/front/api"
	"github.com/redoubt/redoubt/series"
)

// NewPoint is a point to write. Its series is either text, or a name and labels.
type NewPoint struct {
	Series string            `json:"series,omitempty" example:"temp{room=\"A1\"}"`
	Name   string            `json:"name,omitempty"`
	Labels map[string]string `json:"labels,omitempty"`
	Time   api.Scalar        `json:"time,omitempty" doc:"RFC 3339, a date, a Unix epoch or now-1h; the default is now"`
	Value  api.Scalar        `json:"value" doc:"A number, or Inf, -Inf, NaN or NaN(0x…) as a string"`
}

// Written is the reply to a write.
type Written struct {
	Stored int `json:"stored"`
}

// Write stores points, or none if any is invalid; guards refuse only their own.
// With a key, it is safe to repeat.
func (s *Service) Write(ctx context.Context, store, key string, points iter.Seq2[NewPoint, error]) (Written, error) {
	reader := pointReader{now: s.now(), repeatable: key != "", ids: map[string]series.ID{}}
	samples, err := reader.readAll(points, budget.Of(ctx).Meter())
	if err != nil {
		return Written{}, fmt.Errorf("%w (nothing was stored)", err)
	}
	if key != "" {
		err = s.db.Store(store).WriteOnce(ctx, key, samples)
	} else {
		err = s.db.Store(store).Write(ctx, samples)
	}
	return Written{len(samples)}, s.markRefusal(ctx, store, err)
}

// RateError is a write of which only the rate limit refused any points.
type RateError struct {
	// Wait is how long a sender takes to earn another point, if that is known.
	Wait time.Duration
	Err  error
}

func (e *RateError) Error() string { return e.Err.Error() }
func (e *RateError) Unwrap() error { return e.Err }

// markRefusal tells the errors of a write that met only guards from its failures.
func (s *Service) markRefusal(ctx context.Context, store string, err error) error {
	partial, ok := errors.AsType[*series.WriteError](err)
	if !ok || len(partial.NotStored)+len(partial.Unknown) > 0 {
		return err
	}
	if !errors.Is(err, series.ErrTryAgain) {
		return fault.Newf(api.ErrIncomplete, "%w", err)
	}
	limited := &RateError{Err: err}
	if settings, err := s.db.Store(store).Settings(ctx); err == nil && settings.RateLimit.PerSecond > 0 {
		limited.Wait = time.Duration(float64(time.Second) / settings.RateLimit.PerSecond)
	}
	return limited
}

// pointReader parses the points of one write.
type pointReader struct {
	now        time.Time
	repeatable bool
	ids        map[string]series.ID
}

// sampleBytes is what a point takes on its way to Redis: in a slice that grows, in its
// shard's batch, and perhaps among the refused.
const sampleBytes = 192

func (r pointReader) readAll(points iter.Seq2[NewPoint, error], memory *budget.Meter) (samples []series.Sample, _ error) {
	var bytes int64
	for p, err := range points {
		if err != nil {
			return nil, err
		}
		if len(samples) == series.MaxWrite {
			return nil, fault.Newf(fault.ErrTooLarge, "a write has more than the limit of %d points; split it", series.MaxWrite)
		}
		known := len(r.ids)
		sample, err := r.sample(p)
		if err != nil {
			return nil, fmt.Errorf("point %d: %w", len(samples), err)
		}
		bytes += sampleBytes
		if p.Series == "" || len(r.ids) > known {
			bytes += int64(len(p.Series) + sample.Series.Size())
		}
		if err := memory.Reach(bytes); err != nil {
			return nil, err
		}
		samples = append(samples, sample)
	}
	return samples, nil
}

func (r pointReader) sample(p NewPoint) (sample series.Sample, err error) {
	if sample.Series, err = r.id(p); err != nil {
		return sample, err
	}
	if p.Value == "" {
		return sample, fault.Invalidf(`"value" is missing; give a number`)
	}
	if sample.Value, err = series.ParseValue(string(p.Value)); err != nil {
		return sample, fmt.Errorf(`"value": %w`, err)
	}
	when := strings.TrimSpace(string(cmp.Or(p.Time, "now")))
	if r.repeatable && strings.HasPrefix(strings.ToLower(when), "now") {
		return sample, fault.Invalidf(`with an Idempotency-Key a retry must be identical, so "time" cannot depend on the clock; give an absolute time`)
	}
	t, err := timetext.Parse(when, r.now, time.UTC)
	sample.Time = series.At(t)
	return sample, err
}

func (r pointReader) id(p NewPoint) (id series.ID, err error) {
	switch {
	case p.Series == "" && p.Name == "":
		return id, fault.Invalidf(`it has no series; give "series", or "name" and "labels"`)
	case p.Series == "":
		return series.NewID(p.Name, p.Labels)
	case p.Name != "" || p.Labels != nil:
		return id, fault.Invalidf(`"series" cannot go with "name" or "labels"; use one form or the other`)
	}
	id, known := r.ids[p.Series]
	if !known {
		id, err = series.ParseID(p.Series)
		r.ids[p.Series] = id
	}
	return id, err
}
