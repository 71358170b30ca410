package formats_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/redoubt/redoubt/series"
)

func sampleAt(name string, age time.Duration, value float64) series.Sample {
	return series.Sample{Series: must(series.ParseID(name)), Time: series.At(present.Add(-age)), Value: value}
}

// fillValues has every coding of a column, every duplicate policy, and the odd points
// of each layout.
func (s *site) fillValues() {
	ctx, r := s.Context(), rand.New(rand.NewPCG(1, 2))
	rarely := func(value float64) float64 { return value * float64(r.IntN(40)/39) }
	columns := must(s.series.Create(ctx, "columns", series.Settings{}))
	for _, shape := range []struct {
		name  string
		value func(i float64) float64
	}{
		{"constant", func(float64) float64 { return math.Pi }},
		{"parabola", func(i float64) float64 { return i * i }},
		{"noise", func(float64) float64 { return float64(r.IntN(8)) / 100 }},
		{"skewed", func(float64) float64 { return float64(r.IntN(200) >> r.IntN(12) >> r.IntN(12)) }},
		{"sparse", func(float64) float64 { return rarely(float64(r.IntN(100))) }},
		{"corrected", func(i float64) float64 { return i * 0.1 }},
		{"bits", func(i float64) float64 { return math.Float64frombits(uint64(i)) }},
		{"dictionary", func(float64) float64 { return []float64{math.Pi, math.E, math.NaN(), 1e-300}[r.IntN(4)] }},
	} {
		var samples []series.Sample
		for i := range 1030 { // One chunk is sealed.
			samples = append(samples, sampleAt(shape.name, time.Duration(2000-i)*time.Second-time.Duration(rarely(7))*time.Millisecond, shape.value(float64(i))))
		}
		s.check(columns.Write(ctx, samples))
	}
	s.check(columns.Flush(ctx))

	for _, policy := range []series.Duplicates{series.KeepLast, series.KeepFirst, series.KeepMin, series.KeepMax, series.KeepSum, series.KeepAll} {
		store := must(s.series.Create(ctx, "policy-"+string(policy), series.Settings{Duplicates: policy}))
		s.check(store.Write(ctx, []series.Sample{sampleAt("folded", time.Second, 2), sampleAt("folded", time.Second, 5), sampleAt("both", time.Second, 2)}))
		s.check(store.Flush(ctx))
		s.check(store.Write(ctx, []series.Sample{sampleAt("both", time.Second, 1), sampleAt("both", time.Second, 7), sampleAt("both", time.Second, 3)}))
	}

	for layout, policy := range map[series.Layout]series.Duplicates{
		series.SortedSets: series.KeepAll, series.Streams: series.KeepAll, series.Hashes: series.KeepLast, series.Strings: series.KeepLast,
	} {
		store := must(s.series.Create(ctx, string(layout), series.Settings{Layout: layout, Duplicates: policy, Precision: series.Microseconds}))
		var samples []series.Sample
		for i, value := range []float64{math.NaN(), math.Float64frombits(0x7ff0000000000002), math.Inf(1), math.Inf(-1), math.Copysign(0, -1), 5e-324, -math.MaxFloat64} {
			samples = append(samples, sampleAt(`{"odd {name}",note="a:b\n"}`, time.Duration(i+1)*time.Microsecond, value))
		}
		if layout == series.Streams {
			for i := range 510 { // One time spans two slices.
				samples = append(samples, sampleAt("ties", time.Second, float64(i%3)))
			}
		} else {
			samples = append(samples, series.Sample{Series: outdoors, Time: -1, Value: 1})
		}
		s.check(store.Write(ctx, samples))
		s.check(store.Flush(ctx))
	}
}

func (s *site) fillModule() {
	s.fillAging(series.Settings{Layout: series.Module, ColdAfter: 2 * time.Hour, Rollups: []series.Rollup{{Step: time.Hour}}})
	must(s.backups(s.files).Take(s.Context(), 0))
}

// fillRecords leaves what a store keeps beside its points.
func (s *site) fillRecords() {
	ctx := s.Context()
	guarded := must(s.series.Create(ctx, "guarded", series.Settings{Duplicates: series.KeepSum, MaxAge: 24 * time.Hour}))
	for _, age := range []time.Duration{48 * time.Hour, -time.Hour} {
		if guarded.Write(ctx, []series.Sample{sampleAt("refused", age, 1)}) == nil {
			s.Fatalf("a point of age %v was stored", age)
		}
	}
	// One write id is in each generation.
	s.check(guarded.WriteOnce(ctx, "older", []series.Sample{sampleAt("older", time.Second, 1)}))
	must(s.Redis.HSet(ctx, s.keys("ts:guarded:*:shard")[0], "generation", 1).Result())
	s.check(guarded.WriteOnce(ctx, "newer", []series.Sample{sampleAt("newer", time.Second, 1)}))

	// An import that never finished has a tally, and an entry that adds to it.
	im := guarded.Import()
	repeats := []series.Sample{sampleAt("imported", time.Minute, 1), sampleAt("imported", time.Minute, 2)}
	s.check(im.Write(ctx, repeats))
	s.check(guarded.Flush(ctx))
	s.check(im.Write(ctx, repeats))

	// One series leaves, another takes its ref, and its cold file is out of use.
	reused := must(s.series.Create(ctx, "reused", series.Settings{ColdAfter: time.Hour}))
	for _, name := range []string{"leaves", "stays"} {
		s.check(reused.Write(ctx, []series.Sample{sampleAt(name, 3*time.Hour, 1)}))
		must(reused.Sweep(ctx))
	}
	must(reused.Delete(ctx, must(series.ParseSelector("leaves")), series.AllTime()))
	must(reused.Sweep(ctx))
	s.check(reused.Write(ctx, []series.Sample{sampleAt("arrives", time.Minute, 2)}))

	must(s.series.Create(ctx, "dropped", series.Settings{}))
	s.check(s.series.Drop(ctx, "dropped"))
	s.need("ts:guarded:*:refusals", "ts:guarded:*:receipts:0:*", "ts:guarded:*:receipts:1:*", "ts:guarded:*:tallies", "ts:reused:*:condemned", "ts:{stores}:dropped")
}

func (s *site) readRecords(c content) {
	ctx, guarded := s.Context(), s.series.Store("guarded")
	for _, id := range []string{"older", "newer"} {
		s.check(guarded.WriteOnce(ctx, id, []series.Sample{sampleAt(id, time.Second, 1)}))
		if latest := must(guarded.Latest(ctx, must(series.ParseSelector(id)))); latest[0].Value != 1 {
			s.Errorf("write %s was applied again: %v", id, latest)
		}
	}
	for guard, count := range must(guarded.Info(ctx)).Refused {
		c.add(records, "refused by "+string(guard), fmt.Sprint(count))
	}
}

// cutSeriesShort has a store for each job that a process can die in.
func (s *site) cutSeriesShort() {
	ctx := s.Context()
	create := func(name string, its series.Settings, age time.Duration) *series.Store {
		store := must(s.series.Create(ctx, name, its))
		s.write(store, age, 0, time.Minute)
		return store
	}
	unfolded := func(name string) bool { return s.field("ts:"+name+":*:shard", "folded") == "0" }

	create("within", series.Settings{Layout: series.SortedSets, Duplicates: series.KeepSum}, 600*time.Minute)
	s.cutShort("a series partly folded", func() bool { return unfolded("within") && len(s.keys("ts:within:*:slice:*")) > 0 },
		func(p *site) { _ = p.series.Store("within").Flush(ctx) })

	var many []series.Sample
	noise := rand.New(rand.NewPCG(1, 2))
	for age := 120 * time.Second; age > 0; age -= time.Second {
		value := noise.NormFloat64()
		for n := range 400 { // Three pages of these fill a step. They are alike, so that the files are small.
			many = append(many, sampleAt(fmt.Sprint("s", n), age, value))
		}
	}
	s.check(must(s.series.Create(ctx, "between", series.Settings{Duplicates: series.KeepSum})).Write(ctx, many))
	s.cutShort("some series folded", func() bool { return unfolded("between") && s.field("ts:between:*:shard", "bytes") != "0" },
		func(p *site) { _ = p.series.Store("between").Flush(ctx) })

	hourly := []series.Rollup{{Step: time.Hour}}
	expiring := create("expiring", series.Settings{Layout: series.Strings, Rollups: hourly}, 600*time.Minute)
	must(expiring.Delete(ctx, indoors.Selector(), series.AllTime()))
	s.check(expiring.Flush(ctx))
	must(expiring.AlterWith(ctx, func(its *series.Settings) { its.Retention = 30 * time.Minute }, series.AlterOptions{Force: true}))
	s.cutShort("expired points partly removed", func() bool { n := len(s.keys("ts:expiring:*:point:*")); return 60 < n && n < 600 },
		func(p *site) { _, _ = p.series.Store("expiring").Sweep(ctx) })

	retiring := create("retiring", series.Settings{}, time.Minute)
	must(retiring.Delete(ctx, outdoors.Selector(), series.AllTime()))
	s.cutShort("a series marked to leave", func() bool { return s.field("ts:retiring:*:shard", "revision") == "2" },
		func(p *site) { _ = p.series.Store("retiring").Flush(ctx) })

	create("source", series.Settings{Rollups: hourly}, 3*time.Minute)
	s.cutShort("sweeps held for a migration", func() bool { return len(s.keys("ts:target:*:holds")) > 0 },
		func(p *site) { _, _ = p.series.Migrate(ctx, "source", "target", series.MigrateOptions{}) })

	s.cutShort("a store being created", func() bool { return strings.Contains(s.field("ts:{stores}", "creating"), `"stage":"creating"`) },
		func(p *site) { _, _ = p.series.Create(ctx, "creating", series.Settings{Shards: 2}) })

	create("dropping", series.Settings{}, time.Minute)
	s.cutShort("a store partly dropped", func() bool { return len(s.keys("ts:dropping:*:shard")) == 0 && len(s.keys("ts:dropping:*")) > 0 },
		func(p *site) { _ = p.series.Drop(ctx, "dropping") })
}

func (s *site) resumeSeries(content) {
	ctx := s.Context()
	if _, err := s.series.Store("dropping").Settings(ctx); !errors.Is(err, series.ErrNotFound) {
		s.Errorf("a store that is partly dropped answers %v", err)
	}
	s.check(s.series.Drop(ctx, "dropping"))
	if left := s.keys("ts:dropping:*"); len(left) > 0 {
		s.Errorf("the drop left %q", left)
	}
	must(s.series.Migrate(ctx, "source", "target", series.MigrateOptions{}))
}

// fillStuck has series that version 1 took and could not fold, as the module read their
// labels as keywords.
func (s *site) fillStuck() {
	store := must(s.series.Create(s.Context(), "stuck", series.Settings{Layout: series.Module, Duplicates: series.KeepSum}))
	var samples []series.Sample
	for _, name := range []string{"before", `video{encoding="h264"}`, `setting{name="Chunk_Size"}`, "after"} {
		samples = append(samples, sampleAt(name, 2*time.Second, 1), sampleAt(name, time.Second, 2))
	}
	s.check(store.Write(s.Context(), samples))
	s.Log(store.Flush(s.Context()))
}
