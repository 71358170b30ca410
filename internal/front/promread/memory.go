package promread

import (
	"slices"
	"sync/atomic"

	"github.com/prometheus/prometheus/model/labels"

	"github.com/redoubt/redoubt/internal/base/fault"
)

// Memory is counted in samples of 16 bytes. A request's account is charged a little more,
// for slices' room to grow.
const (
	sampleSize, sampleCharge = 16, 20
	// samplesPerSeries stands for a series' usual labels and bookkeeping.
	samplesPerSeries = 16
)

func samplesOfLabels(l labels.Labels) int { return max(samplesPerSeries, int(l.ByteSize())/sampleSize) }

// holding is the memory that a node has while it runs. It is safe for concurrent use.
type holding struct {
	e       *evaluation
	samples atomic.Int64
}

func (e *evaluation) newHolding() *holding { return &holding{e: e} }

// add charges for more samples, or fewer.
func (h *holding) add(samples int) error {
	if samples == 0 {
		return nil
	}
	h.samples.Add(int64(samples))
	held := h.e.held.Add(int64(samples))
	if samples < 0 {
		return nil
	}
	if held > h.e.maxSamples {
		return h.e.tooManySamples()
	}
	for peak := h.e.peak.Load(); held > peak && !h.e.peak.CompareAndSwap(peak, held); {
		peak = h.e.peak.Load()
	}
	return h.e.memory.Reach(sampleCharge * held)
}

func (h *holding) release() { h.e.held.Add(-h.samples.Swap(0)) }

func (e *evaluation) tooManySamples() error {
	return fault.Newf(fault.ErrTooLarge, "the query would hold too many samples, and has room for %d; select fewer series, shorten the range or lengthen the step", e.maxSamples)
}

// values returns n values of any content, in a buffer that it grows if need be.
func (h *holding) values(buffer *[]float64, n int) ([]float64, error) {
	if had := cap(*buffer); n > had {
		if err := h.add((n - had) / 2); err != nil {
			return nil, err
		}
		*buffer = make([]float64, n)
	}
	return (*buffer)[:n], nil
}

// resize returns n items of any content, in place if there is room.
func resize[T any](items []T, n int) []T { return slices.Grow(items[:0], n)[:n] }
