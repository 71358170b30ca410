package main

import (
	"fmt"
	"math"
	"time"

	"github.com/redoubt/redoubt/internal/ops/demo"
	"github.com/redoubt/redoubt/series"
)

const (
	panel = "avg by (room) (avg_over_time(temp[1m]))"
	// A month at 1 Hz would take many minutes to write. Its rollups have as many buckets.
	month, monthInterval = 30 * day, 15 * time.Second
)

// timeQuery returns the median time of the whole exchange.
func (s service) timeQuery(q rangeQuery) time.Duration {
	return median(3*s.rounds, func(int) { s.ask(q) })
}

func answerPromQL(s *session) {
	printTitle("%s, on sensors", panel)
	queries := []rangeQuery{{panel, time.Hour, time.Minute}, {panel, time.Hour, 15 * time.Second}}
	products, writes := s.products(prometheus, victoriaMetrics), s.remoteWrites()
	ours, sums := make([]time.Duration, len(queries)), make([]float64, len(queries))
	var rows [][]string
	for _, p := range products {
		s.scoped(func() {
			server, _ := s.feed(p, writes)
			for i, q := range queries {
				_, sum := server.total(q)
				took := server.timeQuery(q)
				rows = append(rows, []string{p.name, "an hour", q.step.String(), milliseconds(took)})
				switch p.name {
				case ourServer.name:
					ours[i], sums[i] = took, sum
				case prometheus.name:
					if math.Abs(sum/sums[i]-1) > 1e-9 {
						s.Fatalf("bench: the answer adds up to %v, and Prometheus's to %v", sums[i], sum)
					}
					s.report.atMost(fmt.Sprintf("PromQL over an hour at %v steps, against Prometheus", q.step), ratio(ours[i], took), 1, "×")
				}
			}
		})
	}

	server := s.startProduct(ourServer)
	s.writeMonth()
	for _, window := range []string{"1m", "1h"} {
		q := rangeQuery{"avg by (room) (avg_over_time(temp[" + window + "]))", month, time.Hour}
		if n, sum := server.total(q); n != 20*int(month/time.Hour) || math.Abs(sum/float64(n)-25) > 10 {
			s.Fatalf("bench: the month's answer has %d values, which add up to %v", n, sum)
		}
		took := server.timeQuery(q)
		rows = append(rows, []string{ourServer.name, "30 days, [" + window + "]", q.step.String(), milliseconds(took)})
		s.report.atMost("PromQL over 30 days with ["+window+"], against the hour", ratio(took, ours[0]), 20, "×")
	}
	printTable([]string{"", "range", "step", "time"}, rows)
}

func (s *session) writeMonth() {
	client := s.dial()
	defer client.Close()
	store, w := openRedoubt(series.Settings{Rollups: twoTiers})(s, client, nil), demo.NewWorkload(servedSeries, start)
	var batch []series.Sample
	for at := time.Duration(0); at < month; at += monthInterval {
		for _, sample := range w.Next() {
			sample.Time = series.At(start.UTC().Add(at))
			batch = append(batch, sample)
		}
		if (at+monthInterval)%(10*time.Minute) == 0 {
			s.check(store.write(s.ctx, 0, batch))
			batch = batch[:0]
		}
	}
	s.check(store.settle(s.ctx))
	s.check(store.close())
}
