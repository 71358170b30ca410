package faults

import (
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"
)

// gauges are what must stay flat, with the growth that is only noise.
var gauges = []struct {
	name  string
	slack float64
}{
	{"go_memstats_next_gc_bytes", 8 << 20},
	{"process_resident_memory_bytes", 16 << 20},
	{"go_goroutines", 10},
	{"process_open_fds", 10},
}

// The load goes on through lost replies, cuts and flushed scripts, whose paths are where leaks hide.
func TestSoak(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	h := startLoaded(t, options{setup: single, proxied: true, remote: true})
	readings := map[string][]float64{}
	for began := time.Now(); time.Since(began) < *soak; {
		h.repeatFault(breakTraffic, 1)
		h.repeatFault(flushScripts, 1)
		h.awaitWrites(writesPerGeneration)
		metrics := h.must("GET /metrics", "").body
		for _, g := range gauges {
			value := regexp.MustCompile(`(?m)^` + g.name + ` (.*)$`).FindSubmatch(metrics)[1]
			readings[g.name] = append(readings[g.name], must(strconv.ParseFloat(string(value), 64)))
		}
	}
	h.finish()
	for _, g := range gauges {
		// The first quarter warms up.
		all := readings[g.name]
		quarter := len(all) / 4
		early, late := median(all[quarter:2*quarter]), median(all[3*quarter:])
		t.Logf("%s: %.0f in the second quarter, and %.0f in the last", g.name, early, late)
		if late > early+g.slack {
			t.Errorf("%s grows: %.0f", g.name, all)
		}
	}
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
