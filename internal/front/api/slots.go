package api

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/redoubt/redoubt/internal/base/fault"
)

// A dashboard sends all its panels' queries at once, so a burst waits its turn.
const (
	waitingPerSlot = 16
	longestWait    = 5 * time.Second
)

// Slots bounds how many requests of a kind run at once. It is safe for concurrent use.
type Slots struct {
	kind    string
	running chan struct{}
	waiting atomic.Int64
}

// NewSlots returns n slots for a kind of request, such as "queries". metrics may be nil.
func NewSlots(kind string, n int, metrics prometheus.Registerer) *Slots {
	s := &Slots{kind: kind, running: make(chan struct{}, n)}
	gauge := func(name, help string, value func() float64) {
		promauto.With(metrics).NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: prometheus.Labels{"kind": kind}}, value)
	}
	gauge("redoubt_requests_running", "Requests that hold one of their kind's slots.", func() float64 { return float64(len(s.running)) })
	gauge("redoubt_requests_waiting", "Requests that wait for one of their kind's slots.", func() float64 { return float64(s.waiting.Load()) })
	return s
}

// Take waits a while for a slot, unless too many wait already.
func (s *Slots) Take(ctx context.Context) error {
	defer s.waiting.Add(-1)
	if s.waiting.Add(1) <= int64(waitingPerSlot*cap(s.running)) {
		select {
		case s.running <- struct{}{}:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(longestWait):
		}
	}
	return fault.TryAgainf("too many %s: the server runs %d at once; try again shortly", s.kind, cap(s.running))
}

// Release gives back a slot that was taken.
func (s *Slots) Release() { <-s.running }
