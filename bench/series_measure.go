package main

import (
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/redoubt/redoubt/internal/ops/demo"
	"github.com/redoubt/redoubt/series"
)

var start = series.At(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC))

// load is a workload.
type load struct {
	ids    []series.ID
	points int
	// prepare returns the function that writes it all, which is what is timed.
	prepare func() func(*session, contender)
}

func sensorsLoad(seriesCount, seconds int) load {
	return load{
		ids: demo.NewWorkload(seriesCount, start).IDs(), points: seriesCount * seconds,
		prepare: func() func(*session, contender) {
			w := demo.NewWorkload(seriesCount, start)
			return func(s *session, c contender) {
				for range seconds {
					s.check(c.write(s.ctx, 0, w.Next()))
				}
			}
		},
	}
}

// cost is what a load took.
type cost struct {
	wall, serverCPU time.Duration
	bytes           float64
}

// withLoaded writes a load on a new connection, and calls then before it closes.
func (s *session) withLoaded(e entrant, l load, then func(contender)) (c cost) {
	client := s.dial()
	defer client.Close()
	contender, write := e.open(s, client, l.ids), l.prepare()
	runtime.GC()
	cpu, began := s.serverCPU(), time.Now()
	write(s, contender)
	s.check(contender.settle(s.ctx))
	c.wall, c.serverCPU = time.Since(began), s.serverCPU()-cpu
	if then != nil {
		then(contender)
	}
	s.check(contender.close())
	return c
}

// measure runs a load on a warmed server and leaves no key behind. Warming loads
// the scripts and the statistics that Redis keeps for each command.
func (s *session) measure(e entrant, l load) cost {
	s.withLoaded(e, sensorsLoad(4, 2100), nil)
	s.removeKeys()
	before := s.usedMemory()
	c := s.withLoaded(e, l, nil)
	c.bytes = s.usedMemory() - before
	s.removeKeys()
	return c
}

// compare measures each entrant, in turn so that a slow spell hits them alike,
// prints the medians and returns them by name.
func (s *session) compare(l load, rounds int, field []entrant) map[string]cost {
	runs := make([][]cost, len(field))
	for range rounds {
		for i, e := range field {
			runs[i] = append(runs[i], s.measure(e, l))
		}
	}
	costs := map[string]cost{}
	var rows [][]string
	for i, e := range field {
		slices.SortFunc(runs[i], func(a, b cost) int { return int(a.wall - b.wall) })
		c, points := runs[i][rounds/2], float64(l.points)
		costs[e.name] = c
		ours := costs[field[0].name]
		rows = append(rows, []string{
			e.name, fmt.Sprintf("%.0f", points/c.wall.Seconds()/1e3), fmt.Sprintf("%.3f", c.serverCPU.Seconds()/points*1e6), fmt.Sprintf("%.3f", c.bytes/points),
			fmt.Sprintf("%.1f×", ratio(c.wall, ours.wall)), fmt.Sprintf("%.1f×", ratio(c.serverCPU, ours.serverCPU)), fmt.Sprintf("%.1f×", c.bytes/ours.bytes),
		})
	}
	printTable([]string{"", "1,000 points/s", "Redis CPU-s a million", "bytes a point", "time", "CPU", "memory"}, rows)
	return costs
}
