package main

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/redoubt/redoubt/internal/ops/demo"
	"github.com/redoubt/redoubt/series"
)

// readTimes is the median time of each read, and a checksum of the answers.
type readTimes struct {
	one, averages, averagesUnderLoad time.Duration
	sum                              float64
}

func readSensors(s *session) {
	const seriesCount, seconds = 1000, 3600
	printTitle("Reading sensors: median times, into Go values")
	hour := series.Span{From: start, To: start + seconds*1e6 - 1}
	var results []readTimes
	var rows [][]string
	for _, e := range s.field(redoubt, timeSeries) {
		var t readTimes
		add := func(want int) func(int, float64, error) {
			return func(n int, sum float64, err error) {
				s.check(err)
				if n != want {
					s.Fatalf("bench: %s gave %d values, not %d", e.name, n, want)
				}
				t.sum += sum
			}
		}
		s.withLoaded(e, sensorsLoad(seriesCount, seconds), func(c contender) {
			r := c.(reader)
			averages := func(int) { add(seriesCount * seconds / 60)(r.minuteAverages(s.ctx, hour)) }
			t.one = median(10_000, func(i int) { add(seconds)(r.readSeries(s.ctx, i%seriesCount)) })
			t.averages = median(31, averages)
			defer s.keepWriting(c, demo.NewWorkload(seriesCount, hour.To+1))()
			t.averagesUnderLoad = median(101, averages)
		})
		s.removeKeys()
		results = append(results, t)
		if math.Abs(t.sum/results[0].sum-1) > 1e-9 {
			s.Fatalf("bench: the answers differ: they add up to %v and %v", results[0].sum, t.sum)
		}
		rows = append(rows, []string{e.name, milliseconds(t.one), milliseconds(t.averages), milliseconds(t.averagesUnderLoad)})
	}
	printTable([]string{"", "one series", "1-minute averages of all", "the same, under 100,000 points/s"}, rows)
	if len(results) > 1 {
		ours, peer := results[0], results[1]
		s.report.atLeast("Read one series, against TS.RANGE", ratio(peer.one, ours.one), 5)
		s.report.atLeast("1-minute averages of all, against TS.MRANGE", ratio(peer.averages, ours.averages), 4)
		s.report.atLeast("  while writes run", ratio(peer.averagesUnderLoad, ours.averagesUnderLoad), 2)
	}
}

// keepWriting offers a batch every 10 ms until stop is called.
func (s *session) keepWriting(c contender, w *demo.Workload) (stop func()) {
	ctx, cancel := context.WithCancel(s.ctx)
	var writer sync.WaitGroup
	writer.Go(func() {
		for tick := time.Tick(10 * time.Millisecond); ctx.Err() == nil; <-tick {
			s.check(c.write(s.ctx, 0, w.Next()))
		}
	})
	return func() { cancel(); writer.Wait() }
}
