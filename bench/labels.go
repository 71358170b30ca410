package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// labelQuery is a request of the kind that fills a dashboard's menus.
type labelQuery struct {
	path, match string
	limit       int
}

var labelQueries = []labelQuery{
	{"labels", "", 0},
	{"labels", "m12", 0},
	{"label/__name__/values", "", 0},
	{"label/job/values", "", 0},
	{"label/instance/values", "", 0},
	{"label/pod/values", "", 0},
	{"label/pod/values", "", 100},
	{"label/job/values", "m12", 0},
	{"label/instance/values", `m12{job=~"j1|j2"}`, 0},
	{"label/pod/values", "m12", 0},
	{"label/__name__/values", `{instance="i7"}`, 0},
	{"series", `m12{job="j1"}`, 0},
	{"series", "m12", 0},
	{"series", "m12", 100},
}

func (q labelQuery) String() string {
	text := q.path
	if q.match != "" {
		text += " of " + q.match
	}
	if q.limit > 0 {
		text += fmt.Sprint(", limit ", q.limit)
	}
	return text
}

// labelRange is the time from so long after the workload's start until so long after it.
type labelRange struct {
	name     string
	from, to time.Duration
}

func (s service) list(q labelQuery, r labelRange) []byte {
	at := func(d time.Duration) []string { return []string{start.UTC().Add(d).Format(time.RFC3339)} }
	form := url.Values{"start": at(r.from), "end": at(r.to)}
	if q.match != "" {
		form.Set("match[]", q.match)
	}
	if q.limit > 0 {
		form.Set("limit", strconv.Itoa(q.limit))
	}
	return s.send(http.MethodGet, "/api/v1/"+q.path+"?"+form.Encode(), nil, nil)
}

// listLabels lists among 300,000 live series and those that churn has ended. The last rounds
// are still in our log. VictoriaMetrics's index is by the day, so it may list more than we do.
func listLabels(s *session) {
	const hosts, rounds, unfoldedRounds = 3000, 24, 2
	printTitle("Labels and series of a fleet of %d series", hosts*seriesPerHost)
	var servers []service
	for _, p := range s.products(victoriaMetrics) {
		servers = append(servers, s.startProduct(p))
	}
	f := newFleet(hosts, 0.01, start)
	for round := range rounds {
		for range f.requestsPerRound() {
			body := asLines(f.next())
			for _, server := range servers {
				server.send(http.MethodPost, "/write", nil, body)
			}
		}
		if round+1 == rounds-unfoldedRounds {
			servers[0].settle()
		}
	}
	for _, peer := range servers[1:] {
		peer.settle()
	}

	const length = rounds * scrapeInterval
	var rows [][]string
	for _, r := range []labelRange{{"all", 0, length}, {"the last third", 2 * length / 3, length}, {"the middle third", length / 3, 2 * length / 3}} {
		worst := 0.0
		for _, q := range labelQueries {
			cells, times := compareListing(servers, q, r)
			rows = append(rows, append([]string{q.String(), r.name}, cells...))
			worst = max(worst, ratio(times[0], times[len(times)-1]))
		}
		if len(servers) > 1 {
			s.report.atMost("Listings over "+r.name+": the worst against VictoriaMetrics", worst, 1, "×")
		}
	}
	header := []string{"", "range"}
	for _, server := range servers {
		header = append(header, "items", "first", server.name)
	}
	printTable(header, rows)
}

// compareListing returns each server's median time, and its cells of a row. The servers take
// turns, so that all meet the same machine.
func compareListing(servers []service, q labelQuery, r labelRange) (cells []string, medians []time.Duration) {
	const runs = 32
	replies, times := make([][]byte, len(servers)), make([][]time.Duration, len(servers))
	for range runs {
		for i, server := range servers {
			times[i] = append(times[i], timed(func() { replies[i] = server.list(q, r) }))
		}
	}
	for i, server := range servers {
		var answer struct{ Data []json.RawMessage }
		server.check(json.Unmarshal(replies[i], &answer))
		if len(answer.Data) == 0 {
			server.Fatalf("bench: %s lists nothing for %s", server.name, q)
		}
		medians = append(medians, middle(times[i][1:]))
		cells = append(cells, strconv.Itoa(len(answer.Data)), milliseconds(times[i][0]), milliseconds(medians[i]))
	}
	return cells, medians
}
