package shard

import (
	"time"

	"github.com/redoubt/redoubt/internal/series/logentry"
)

// This file says when a shard's log is folded.

// pointsWorthFolding is how many each series should have gathered, on average.
const pointsWorthFolding = 16

// maxBacklog is small where the fold multiplies a point's memory: that is how far
// it can overshoot a budget, or maxmemory, at which it must still run.
func (s *Shard) maxBacklog() int {
	const slicedBacklog, packedPointBytes = 256 << 10, 10 // As for noise, which does not compress.
	bound, pointBytes := s.Tuning.MaxBacklog, packedPointBytes
	if s.Driver != nil {
		bound, pointBytes = min(bound, slicedBacklog), s.Driver.PointBytes
	}
	bound /= s.set.Len()
	if s.budget(100) > 0 {
		bound = min(bound, int(s.budget(100-refuseAtPercent))/pointBytes)
	}
	return max(bound, 1)
}

// worthFolding weighs a fold's cost for each series against the log's memory and
// the time that a new reader takes to load it.
func (s *Shard) worthFolding(backlog, pages int) bool {
	return backlog >= largeBacklog(pages, s.maxBacklog())
}

func largeBacklog(pages, maxBacklog int) int {
	const pointsPerSeries, leastBacklog = 512, 64 << 10
	return min(max(pages*pageSize*pointsPerSeries, leastBacklog), maxBacklog/3)
}

// foldIsDue lets each series gather some points, since a fold's cost is mostly for each series.
func (s *Shard) foldIsDue(st Status) bool {
	switch {
	case st.Entries == 0:
		return false
	case s.Driver != nil:
		return true // Other programs read the sliced layouts, and see only what is folded.
	case st.Age >= s.Tuning.FoldAfter && st.Points() >= pointsWorthFolding*st.pages*pageSize:
		return true
	}
	return st.Age >= s.longestWait(st.pages) || s.worthFolding(st.Backlog, st.pages)
}

// longestWait is how long a backlog waits that never comes to be worth a fold.
func (s *Shard) longestWait(pages int) time.Duration {
	if s.Driver != nil {
		return s.Tuning.FoldAfter
	}
	return s.Tuning.longestWait(pages)
}

func (t Tuning) longestWait(pages int) time.Duration {
	const pagesPerWait, mostWaits = 64, 10
	return t.FoldAfter * time.Duration(min(max(pages/pagesPerWait, 1), mostWaits))
}

// SteadyBacklog returns how many points a packed shard's log has when its fold is due, if
// they come at a steady rate.
func (t Tuning) SteadyBacklog(series int64, perSecond float64) float64 {
	pages := int((min(series, logentry.MaxRefs) + pageSize - 1) / pageSize)
	gathered := max(perSecond*t.FoldAfter.Seconds(), float64(pointsWorthFolding*pages*pageSize))
	return min(gathered, perSecond*t.longestWait(pages).Seconds(), float64(largeBacklog(pages, t.MaxBacklog)))
}
