package main

import (
	"bytes"
	"encoding/json"
	"math"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redoubt/redoubt/series"
)

// The fleet's m0 to m9 are constant, m10 to m19 are counters, and the rest are gauges.
// A query is over 200 steps of 15 seconds, unless it is marked as an instant one.
const usualPanels = `
sum by (job) (rate(m12[5m]))
topk(5, avg_over_time(m22[5m]))
quantile_over_time(0.9, m22[10m])
m21{instance="i7"}
instant count({job=~"j1.*"})
instant sum(m22)
sum by (zone) (increase(m13[15m]))
rate(m14{job="j3"}[1m])
100 - 100 * avg by (instance) (irate(m15{zone="z1"}[1m]))
sum by (job) (rate(m16[5m])) / sum by (job) (rate(m17[5m]))
max by (job) (m23 / m24)
count(m20 > 5000)
histogram_quantile(0.9, sum by (job, le) (label_replace(rate(m18[5m]), "le", "$1", "part", "(.*)")))
max_over_time(sum by (job) (rate(m19[1m]))[10m:30s])
sum by (zone) (m21 * on (pod) group_left () max by (pod) (m1))
avg(m22 - m22 offset 5m)
instant sort_desc(topk(10, sum by (instance) (rate(m12[5m]))))
instant predict_linear(m20[30m], 3600) < 1000
`

// panelTimes is one server's for each query.
type panelTimes []time.Duration

func (t panelTimes) against(other panelTimes) (geometricMean, worst float64) {
	for i := range t {
		geometricMean, worst = geometricMean+math.Log(ratio(t[i], other[i])), max(worst, ratio(t[i], other[i]))
	}
	return math.Exp(geometricMean / float64(len(t))), worst
}

func (s service) drawPanel(query string, end time.Time) []byte {
	const step = 15 * time.Second
	text, instant := strings.CutPrefix(query, "instant ")
	at := func(t time.Time) []string { return []string{t.Truncate(step).Format(time.RFC3339)} }
	path, form := "query_range", url.Values{"query": {text}, "start": at(end.Add(-199 * step)), "end": at(end), "step": {step.String()}, "nocache": {"1"}}
	if instant {
		path, form = "query", url.Values{"query": {text}, "time": at(end), "nocache": {"1"}}
	}
	return s.send(http.MethodGet, "/api/v1/"+path+"?"+form.Encode(), nil, nil)
}

// timePanels returns medians. The servers take turns, so that all meet the same machine.
func (s *session) timePanels(servers []service, queries []string, end func() time.Time) []panelTimes {
	medians := make([]panelTimes, len(servers))
	for _, query := range queries {
		times := make([][]time.Duration, len(servers))
		for range s.rounds {
			for i, server := range servers {
				for range 7 {
					times[i] = append(times[i], timed(func() { server.drawPanel(query, end()) }))
				}
			}
		}
		for i := range servers {
			medians[i] = append(medians[i], middle(times[i]))
		}
	}
	return medians
}

func (s *session) panelQueries() []string {
	text := []byte(usualPanels)
	if s.panels != "" {
		var err error
		text, err = os.ReadFile(s.panels)
		s.check(err)
	}
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
}

// drawPanels queries the fleet's last hour: just after a start, then idle, and then while it goes on.
func drawPanels(s *session) {
	const hosts, rounds = 500, 240
	printTitle("Dashboards on the fleet's hour: %d series × %d points", hosts*seriesPerHost, rounds)
	queries, end := s.panelQueries(), time.Now().Add(-time.Minute)
	f := newFleet(hosts, 0.001, series.At(end.Add(-rounds*scrapeInterval).Truncate(time.Second)))
	var servers []service
	for _, p := range s.products(victoriaMetrics) {
		servers = append(servers, s.startProduct(p))
	}
	for range rounds * f.requestsPerRound() {
		body := asLines(f.next())
		for _, server := range servers {
			server.send(http.MethodPost, "/write", nil, body)
		}
	}
	first, found := make([]panelTimes, len(servers)), make([][]int, len(servers))
	for i, server := range servers {
		server.settle()
		server.diskBytes() // It lets the peer merge its files.
		servers[i] = server.restart()
		for _, query := range queries {
			var reply []byte
			first[i] = append(first[i], timed(func() { reply = servers[i].drawPanel(query, end) }))
			var answer struct {
				Data struct{ Result []json.RawMessage }
			}
			s.check(json.Unmarshal(reply, &answer))
			found[i] = append(found[i], len(answer.Data.Result))
		}
	}
	idle := s.timePanels(servers, queries, func() time.Time { return end })
	busy := servers[0].timePanelsWhileWriting(f, queries)

	header, rows := []string{"", "series", "first", ourServer.name, "while written"}, [][]string{}
	for q, query := range queries {
		row := []string{query[:min(len(query), 70)], figure(float64(found[0][q])), milliseconds(first[0][q]), milliseconds(idle[0][q]), milliseconds(busy[q])}
		if len(servers) > 1 {
			row = append(row, figure(float64(found[1][q])), milliseconds(first[1][q]), milliseconds(idle[1][q]), figure(ratio(idle[0][q], idle[1][q])))
		}
		rows = append(rows, row)
	}
	if len(servers) > 1 {
		header = append(header, "series", "first", victoriaMetrics.name, "ratio")
		mean, worst := idle[0].against(idle[1])
		s.report.atMost("Panels against VictoriaMetrics: geometric mean", mean, 0.8, "×")
		s.report.atMost("  the worst", worst, 1.5, "×")
		mean, _ = first[0].against(first[1])
		s.Logf("  the first runs after a start took %s times VictoriaMetrics's", figure(mean))
	}
	printTable(header, rows)
	mean, _ := busy.against(idle[0])
	s.report.atMost("Panels while the paced fleet is written, against idle", mean, 1.3, "×")
}

// timePanelsWhileWriting lets a fleet go on at its real pace, with as many hosts again that
// churn as the paced fleet does. It draws the last hour again and again, and returns medians.
func (s service) timePanelsWhileWriting(f *fleet, queries []string) panelTimes {
	var writers sync.WaitGroup
	var done atomic.Bool
	write := func(f *fleet, rename *strings.Replacer) {
		for !done.Load() {
			pace(f, 1, func(request []scrape) {
				var body bytes.Buffer
				_, _ = rename.WriteString(&body, string(asLines(request))) // A buffer takes anything.
				s.send(http.MethodPost, "/write", nil, body.Bytes())
			})
		}
	}
	writers.Go(func() { write(f, strings.NewReplacer()) })
	writers.Go(func() {
		write(newFleet(len(f.hosts), 0.01, series.At(time.Now())), strings.NewReplacer(",instance=", "_other,instance=other", "job=j", "job=k"))
	})
	time.Sleep(scrapeInterval) // The first fleet catches up, and the second's series are made.
	passes := make([][]time.Duration, len(queries))
	for began := time.Now(); time.Since(began) < s.paceFor; {
		for q, took := range s.timePanels([]service{s}, queries, time.Now)[0] {
			passes[q] = append(passes[q], took)
		}
	}
	done.Store(true)
	writers.Wait()
	medians := make(panelTimes, len(queries))
	for q := range passes {
		medians[q] = middle(passes[q])
	}
	return medians
}
