package faults

import (
	"context"
	"fmt"
	"hash/crc32"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// store is a time-series store of the load. Its policy makes a doubled point show.
type store struct {
	name, settings string
	// retries is set if its writer repeats a write under an id. The others give up, so
	// that only the server's own retries stand between a lost reply and a doubled point.
	retries bool
	// expires is set if old points leave, so that only rollups are whole.
	expires bool
}

var stores = []store{
	{name: "packed", settings: `{"duplicates":"keep","rollups":["1s:forever","10s:forever"]}`, retries: true},
	{name: "cold", settings: `{"duplicates":"sum","rollups":["1s:forever","10s:forever"],"cold_after":"1h"}`},
	{name: "zset", settings: `{"duplicates":"keep","layout":"zset","rollups":["10s:forever"]}`},
	{name: "brief", settings: `{"duplicates":"sum","rollups":["1s:forever"],"keep_last":20}`, retries: true, expires: true},
}

// A generation is a few new series, which get one second's points from each write and
// are then left, or deleted. So series keep being numbered, and numbers reused.
const (
	writesPerGeneration = 40
	seriesPerGeneration = 4
	// The first series has enough points for chunks to be sealed.
	densePoints, sparsePoints = 30, 2
)

// firstSecond is long enough ago for points to go cold.
const firstSecond = 1_700_000_000

// valueOf is each point's own, so that one that is attached to another series shows. Its low
// bits do not compress, so that a dense series outgrows its page.
func valueOf(generation, series, ms int) int {
	return (generation*1e6+series*1e5+ms)<<16 | int(crc32.ChecksumIEEE([]byte(strconv.Itoa(ms)))&0xffff)
}

type generation struct {
	*ledger
	number   int
	selector string
}

func (h *harness) loadSeries(ctx context.Context) {
	for _, s := range stores {
		path := "/v1/series/" + s.name
		h.must("PUT "+path, s.settings)
		var present, previous generation
		h.write(ctx, "store "+s.name, func(w *writer) {
			second := (w.sent - 1) % writesPerGeneration
			if second == 0 {
				previous, present = present, h.newGeneration(s, present.number+1)
			}
			changes, keys, body := present.points(second)
			if s.retries {
				w.retry(ctx, present.ledger, changes, "POST "+path+"/write", body)
			} else {
				sent := present.send(changes)
				sent.record(outcomes(w.try(ctx, request{line: "POST " + path + "/write", body: body}), keys))
			}
			if s.retries && second == writesPerGeneration/2 && previous.number%2 == 1 {
				w.retry(ctx, previous.ledger, previous.erasure(), "POST "+path+"/delete?all=true&selector="+previous.selector, "")
			}
		})
	}
	// Left alone, the servers would fold and sweep too seldom to meet a fault.
	random := h.stream("upkeep")
	h.repeat(ctx, 5*writePause, func() {
		line := fmt.Sprintf("POST /v1/series/%s/%s", stores[random.IntN(len(stores))].name, []string{"flush", "sweep"}[random.IntN(2)])
		h.call(ctx, h.anyServer(random), request{line: line})
	})
}

func (h *harness) newGeneration(s store, number int) generation {
	g := generation{newLedger(fmt.Sprint("series ", s.name, " ", number)), number, url.QueryEscape(fmt.Sprintf(`m{generation="%d"}`, number))}
	query := "GET /v1/series/" + s.name + "/query?all=true&selector=" + g.selector
	h.addView(&view{ledger: g.ledger, line: query + "&step=1s&agg=count,sum", parse: bucketsOf})
	if !s.expires {
		h.addView(&view{ledger: g.ledger, line: query, parse: func(r reply) contents { return pointsOf(r, 1) }})
	}
	return g
}

// points returns what one write changes, the key of each of its points, and its body.
func (g generation) points(second int) (changes contents, keys []string, body string) {
	changes = contents{}
	var points []string
	for series := range seriesPerGeneration {
		key, count, sum := bucketKey(fmt.Sprint(series), firstSecond+int64(second)), sparsePoints, 0
		if series == 0 {
			count = densePoints
		}
		for i := range count {
			ms := 1000*second + 33*i
			value := valueOf(g.number, series, ms)
			points = append(points, fmt.Sprintf(`{"series":"m{generation=\"%d\",series=\"%d\"}","time":%d,"value":%d}`, g.number, series, firstSecond*1000+ms, value))
			keys, sum = append(keys, key), sum+value
		}
		changes[key] = summary(float64(count), float64(sum))
	}
	return changes, keys, "[" + strings.Join(points, ",") + "]"
}

// outcomes takes the server at its word about each point of a write.
func outcomes(r reply, keys []string) func(string) outcome {
	has := func(indexes []int, key string) bool {
		return slices.ContainsFunc(indexes, func(i int) bool { return keys[i] == key })
	}
	return func(key string) outcome {
		switch account := r.Error.Write; {
		case r.ok():
			return stored
		case account == nil && (r.status == 0 || r.Error.Kind == "outcome_unknown"), account != nil && has(account.Unknown, key):
			return unknown
		case account == nil || has(account.NotStored, key):
			return notStored
		}
		return stored
	}
}

func bucketKey(series string, second int64) string {
	return fmt.Sprintf("series %s at %d", series, second)
}

func summary(count, sum float64) string { return fmt.Sprintf("count %.0f, sum %.0f", count, sum) }

type seriesAnswer struct {
	Series []struct {
		Labels struct{ Series string }
		Points []struct {
			Time  time.Time
			Value float64
		}
		Buckets []struct {
			Time       time.Time
			Count, Sum float64
		}
	}
	Tier string
}

// pointsOf sums raw points up by buckets of some seconds.
func pointsOf(r reply, seconds int64) contents {
	read := contents{}
	for _, s := range decode[seriesAnswer](r).Series {
		counts, sums := map[string]float64{}, map[string]float64{}
		for _, p := range s.Points {
			key := bucketKey(s.Labels.Series, p.Time.Unix()/seconds*seconds)
			counts[key], sums[key] = counts[key]+1, sums[key]+p.Value
			if ms := p.Time.UnixMilli() - firstSecond*1000; int64(p.Value)>>16%1e5 != ms {
				read[key] += fmt.Sprintf("%.0f at %d ms; ", p.Value, ms)
			}
		}
		for key := range counts {
			read[key] += summary(counts[key], sums[key])
		}
	}
	return read
}

func bucketsOf(r reply) contents {
	read := contents{}
	for _, s := range decode[seriesAnswer](r).Series {
		for _, b := range s.Buckets {
			read[bucketKey(s.Labels.Series, b.Time.Unix())] += summary(b.Count, b.Sum)
		}
	}
	return read
}

// auditStore checks that the coarsest rollups equal the raw points, whatever was lost.
func (h *harness) auditStore(s store) {
	h.must("POST /v1/series/"+s.name+"/flush", "")
	fromRollups := false
	for _, v := range h.views {
		if !strings.HasPrefix(v.name, "series "+s.name+" ") || strings.Contains(v.line, "step") {
			continue
		}
		rolled := h.must(v.line+"&step=10s&agg=count,sum", "")
		fromRollups = fromRollups || decode[seriesAnswer](rolled).Tier == "10s"
		if raw := pointsOf(h.must(v.line, ""), 10); !maps.Equal(bucketsOf(rolled), raw) {
			h.fail("%s: the rollups are %v, and the points come to %v", v.line, bucketsOf(rolled), raw)
		}
	}
	if !fromRollups && !s.expires {
		h.fail("store %s answered nothing from its rollups", s.name)
	}
}
