package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/redoubt/redoubt/series"
)

const (
	seriesPerHost, hostsPerRequest = 100, 20
	// Of a host's series, the first are constant, then come counters, and the rest are gauges.
	firstCounter, firstGauge = 40, 80
	scrapeInterval           = 15 * time.Second
)

// fleet is hosts that are each scraped at an offset of their own, and that now and then
// get a new pod, and so new series. It gives the same points for the same arguments.
type fleet struct {
	random *rand.Rand
	// hosts are in order of offset.
	hosts []host
	churn float64
	began series.Time
	// scraped counts the scrapes so far, and pods the pods.
	scraped, pods int
}

type host struct {
	number, pod int
	offset      time.Duration
	// steps has each value as a whole number: of hundredths, for a gauge.
	steps [seriesPerHost]int32
}

// scrape is a host at one time.
type scrape struct {
	host
	at series.Time
	// fresh is set on a pod's first.
	fresh bool
}

// newFleet takes the chance that a host has a new pod at a scrape.
func newFleet(hosts int, churn float64, began series.Time) *fleet {
	f := &fleet{random: rand.New(rand.NewPCG(2, uint64(hosts))), hosts: make([]host, hosts), churn: churn, began: began}
	for i := range f.hosts {
		f.hosts[i] = host{number: i, offset: time.Duration(f.random.Int64N(scrapeInterval.Milliseconds())) * time.Millisecond}
	}
	slices.SortFunc(f.hosts, func(a, b host) int { return int(a.offset - b.offset) })
	return f
}

// requestsPerRound is how many requests it takes to scrape every host once.
func (f *fleet) requestsPerRound() int { return len(f.hosts) / hostsPerRequest }

// next returns the scrapes of the next request, in order of time.
func (f *fleet) next() []scrape {
	request := make([]scrape, hostsPerRequest)
	for i := range request {
		round, h := f.scraped/len(f.hosts), &f.hosts[f.scraped%len(f.hosts)]
		f.scraped++
		fresh := round == 0 || f.random.Float64() < f.churn
		if fresh {
			f.pods++
			h.pod = f.pods
		}
		for k := range h.steps {
			switch {
			case fresh:
				h.steps[k] = f.random.Int32N(1e6)
			case k >= firstGauge:
				h.steps[k] += f.random.Int32N(61) - 30
			case k >= firstCounter:
				h.steps[k] += f.random.Int32N(51)
			}
		}
		request[i] = scrape{*h, f.began + series.Time((time.Duration(round)*scrapeInterval + h.offset).Microseconds()), fresh}
	}
	return request
}

func (h *host) value(k int) float64 {
	if k >= firstGauge {
		return float64(h.steps[k]) / 100
	}
	return float64(h.steps[k])
}

func (h *host) labels(k int) (name string, labels map[string]string) {
	return fmt.Sprint("m", k/4), map[string]string{
		"instance": fmt.Sprint("i", h.number), "job": fmt.Sprint("j", h.number%20), "part": fmt.Sprint(k % 4),
		"pod": fmt.Sprint("p", h.pod), "zone": fmt.Sprint("z", h.number%3),
	}
}

// asLines returns a request in line protocol, with the labels that [host.labels] gives.
func asLines(request []scrape) (body []byte) {
	for _, s := range request {
		before := fmt.Sprintf(",instance=i%d,job=j%d,part=", s.number, s.number%20)
		after := fmt.Sprintf(",pod=p%d,zone=z%d value=", s.pod, s.number%3)
		stamp := fmt.Sprintf(" %d\n", int64(s.at)*1000)
		for k := range seriesPerHost {
			body = append(strconv.AppendInt(append(body, 'm'), int64(k/4), 10), before...)
			body = append(append(body, byte('0'+k%4)), after...)
			body = append(strconv.AppendFloat(body, s.value(k), 'f', -1, 64), stamp...)
		}
	}
	return body
}
