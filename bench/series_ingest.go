package main

import (
	"runtime"
	"slices"
	"sync"
	"syscall"

	"github.com/redoubt/redoubt/internal/ops/demo"
	"github.com/redoubt/redoubt/series"
)

func ingestSensors(s *session) {
	printTitle("Sensors: 1,000 series × 3,600 points, a point of each in every batch")
	l := sensorsLoad(1000, 3600)
	costs := s.compare(l, s.rounds, s.field(redoubt, timeSeries, hashes, sortedSets))
	ours := costs[redoubt.name]
	s.report.atMost("Redis memory a point, sensors", ours.bytes/float64(l.points), 0.42, " B")
	if peer, ok := costs[timeSeries.name]; ok {
		s.report.atLeast("Ingest of sensors, against TS.MADD", ratio(peer.wall, ours.wall), 5)
		s.report.atMost("  share of its Redis CPU", ratio(ours.serverCPU, peer.serverCPU), 0.25, "")
	}
	if peer, ok := costs[hashes.name]; ok {
		s.report.atLeast("Ingest of sensors, against HSET", ratio(peer.wall, ours.wall), 6)
	}
}

func ingestSmallBatches(s *session) {
	const seriesCount, seconds, size = 1000, 900, 100
	printTitle("Sensors in batches of %d: %d series × %d points", size, seriesCount, seconds)
	l := sensorsLoad(seriesCount, seconds)
	l.prepare = func() func(*session, contender) {
		w := demo.NewWorkload(seriesCount, start)
		return func(s *session, c contender) {
			for range seconds {
				first := 0
				for batch := range slices.Chunk(w.Next(), size) {
					s.check(c.write(s.ctx, first, batch))
					first += size
				}
			}
		}
	}
	costs := s.compare(l, s.rounds, s.field(redoubt, timeSeries))
	if peer, ok := costs[timeSeries.name]; ok {
		s.report.atLeast("Ingest in batches of 100, against TS.MADD", ratio(peer.wall, costs[redoubt.name].wall), 2)
	}
}

func ingestWide(s *session) {
	printTitle("Wide: 100,000 series × 120 points")
	costs := s.compare(sensorsLoad(100_000, 120), s.rounds, s.field(redoubt, timeSeries))
	if peer, ok := costs[timeSeries.name]; ok {
		s.report.atLeast("Ingest of 100,000 series, against TS.MADD", ratio(peer.wall, costs[redoubt.name].wall), 2)
	}
	var usage syscall.Rusage
	s.check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	peak := float64(usage.Maxrss) / (1 << 10)
	if runtime.GOOS == "darwin" {
		peak /= 1 << 10 // It counts bytes, where Linux counts KiB.
	}
	s.report.atMost("  peak memory of this process", peak, 1024, " MiB")
}

func ingestSinglePoints(s *session) {
	const writers, each = 64, 5000
	printTitle("Single points: %d goroutines, each waiting for every write", writers)
	w := demo.NewWorkload(writers, start)
	perWriter := make([][]series.Sample, writers)
	for range each {
		for i, sample := range w.Next() {
			perWriter[i] = append(perWriter[i], sample)
		}
	}
	write := func(s *session, c contender) {
		var all sync.WaitGroup
		for i, samples := range perWriter {
			all.Go(func() {
				for n := range samples {
					s.check(c.write(s.ctx, i, samples[n:n+1]))
				}
			})
		}
		all.Wait()
	}
	// A connection for each goroutine, so that no peer waits for one.
	defer func(url string) { s.url = url }(s.url)
	s.url = s.withOption("pool_size", writers)
	l := load{w.IDs(), writers * each, func() func(*session, contender) { return write }}
	costs := s.compare(l, s.rounds, s.field(redoubt, timeSeries, hashes))
	if peer, ok := costs[timeSeries.name]; ok {
		s.report.atLeast("Single points from 64 goroutines, against TS.ADD", ratio(peer.wall, costs[redoubt.name].wall), 2)
	}
}
