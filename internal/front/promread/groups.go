package promread

import (
	"context"
	"sync"

	"github.com/prometheus/prometheus/model/labels"
)

// steps has a cell for each of some consecutive steps. A series that came and went takes
// no memory for the others.
type steps[Cell any] struct {
	from  int
	cells []Cell
}

// cover returns the cells of n steps, and how many it has had to add. The steps are below limit.
func (s *steps[Cell]) cover(from, n, limit int) (_ []Cell, added int) {
	had, end := len(s.cells), s.from+len(s.cells)
	switch {
	case had == 0:
		s.from, s.cells = from, make([]Cell, n)
	case from < s.from || from+n > end:
		first := s.from
		if from < first {
			first = max(min(from, first-had), 0)
		}
		if from+n > end {
			end = min(max(from+n, end+had), limit)
		}
		cells := make([]Cell, end-first)
		copy(cells[s.from-first:], s.cells)
		s.from, s.cells = first, cells
	}
	return s.cells[from-s.from:][:n], len(s.cells) - had
}

type group[Cell any] struct {
	labels labels.Labels
	steps[Cell]
	// samples is the memory that it has been charged.
	samples int
}

// accumulator says how to fold rows into cells. Both functions return the samples of
// memory that the cells have gained besides their own.
type accumulator[Cell any] struct {
	cellBytes int
	add       func(cells []Cell, r row) (int, error)
	merge     func(into, cells []Cell, from int) int
}

func (a accumulator[Cell]) samples(cells int) int {
	return (cells*a.cellBytes + sampleSize - 1) / sampleSize
}

// gather runs a node, and folds each row into its group as it comes. Each worker has groups
// of its own, so that it needs no lock, and merges them into the shared ones whenever they
// grow large. So the memory is that of the groups, and a constant for each worker.
func gather[Cell any](ctx context.Context, h *holding, g grid, input node, by grouping, a accumulator[Cell]) (map[string]*group[Cell], error) {
	const samplesPerWorker = 256 << 10
	type share struct {
		groups  map[string]*group[Cell]
		key     []byte
		samples int
		_       [64]byte // It keeps workers off one another's cache lines.
	}
	var mu sync.Mutex
	all := map[string]*group[Cell]{}
	flush := func(s *share) error {
		mu.Lock()
		defer mu.Unlock()
		change := 0
		for key, part := range s.groups {
			whole := all[key]
			if whole == nil {
				all[key] = part
				continue
			}
			cells, added := whole.cover(part.from, len(part.cells), g.count)
			gained := a.samples(added) + a.merge(cells, part.cells, part.from)
			whole.samples, change = whole.samples+gained, change+gained-part.samples
		}
		s.groups, s.samples = nil, 0
		return h.add(change)
	}
	shares := make([]share, h.e.workers)
	err := input(ctx, func(worker int, r row) error {
		s := &shares[worker]
		s.key = by.key(s.key, r.labels)
		part, gained := s.groups[string(s.key)], 0
		if part == nil {
			if s.groups == nil {
				s.groups = map[string]*group[Cell]{}
			}
			part = &group[Cell]{labels: by.pick(r.labels)}
			s.groups[string(s.key)], gained = part, samplesOfLabels(part.labels)
		}
		cells, added := part.cover(r.from, len(r.values), g.count)
		inCells, err := a.add(cells, r)
		gained += a.samples(added) + inCells
		part.samples, s.samples = part.samples+gained, s.samples+gained
		if err == nil {
			err = h.add(gained)
		}
		if err == nil && s.samples > samplesPerWorker {
			err = flush(s)
		}
		return err
	})
	for i := 0; i < len(shares) && err == nil; i++ {
		err = flush(&shares[i])
	}
	return all, err
}
