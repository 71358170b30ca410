package formats_test

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/redoubt/redoubt/series"
)

const pagesCase = "series-pages"

// fillPages makes one shard of three pages, which sums repeats. It has series with long
// tails, with cold parts and with rollups, numbers that are free, points in the log, and a
// series whose fold was cut off in the middle of a change.
func (s *site) fillPages() {
	ctx := s.Context()
	store := must(s.series.Create(ctx, "fleet", series.Settings{
		Duplicates: series.KeepSum, Shards: 1, ColdAfter: 2 * time.Hour, Rollups: []series.Rollup{{Step: time.Hour}},
	}))
	scrape := func(first, end int, age time.Duration, value float64) (samples []series.Sample) {
		for n := first; n < end; n++ {
			samples = append(samples, sampleAt(fmt.Sprintf(`m{n="%03d"}`, n), age, value))
		}
		return samples
	}
	var late []series.Sample
	for hours := 12; hours > 2; hours-- {
		late = append(late, sampleAt("cut", time.Duration(hours)*time.Hour, 1))
		s.check(store.Write(ctx, late[len(late)-1:]))
		must(store.Sweep(ctx))
	}
	for n := range 300 {
		s.check(store.Write(ctx, scrape(n, n+1, 90*time.Minute, float64(n))))
	}

	// These tails take more than one step to move. They are alike, so that the files are small.
	var long []series.Sample
	noise := rand.New(rand.NewPCG(1, 2))
	for i := range 600 {
		long = append(long, scrape(140, 204, time.Duration(1000-i)*time.Second, noise.NormFloat64())...)
	}
	s.check(store.Write(ctx, long))
	must(store.Delete(ctx, must(series.ParseSelector(`m{n=~".[19]7"}`)), series.AllTime()))
	s.check(store.Flush(ctx))
	must(store.Sweep(ctx))

	s.check(store.Write(ctx, late))
	s.check(store.Write(ctx, append(scrape(120, 135, time.Minute, 1), scrape(290, 295, 90*time.Minute, 1)...)))
	before := s.field("ts:fleet:*:shard", "bytes")
	s.cutShort("a change partly folded", func() bool { return s.field("ts:fleet:*:shard", "bytes") != before },
		func(p *site) { _ = p.series.Store("fleet").Flush(ctx) })
}
