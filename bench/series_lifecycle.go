package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/connect/objects"
	"github.com/redoubt/redoubt/internal/ops/demo"
	"github.com/redoubt/redoubt/series"
)

const day = 24 * time.Hour

var (
	twoTiers = []series.Rollup{{Step: time.Minute}, {Step: time.Hour}}

	redoubtWithTiers    = entrant{"Redoubt, two tiers", openRedoubt(series.Settings{Rollups: twoTiers})}
	timeSeriesWithRules = entrant{timeSeries.name + ", two rules", openTimeSeriesWithRules}
)

// openTimeSeriesWithRules keeps only averages, where a tier keeps seven figures.
func openTimeSeriesWithRules(s *session, client redis.UniversalClient, ids []series.ID) contender {
	m := openTimeSeries(s, client, ids).(module)
	pipe := client.Pipeline()
	for _, key := range m.keys {
		for _, tier := range twoTiers {
			rolled := key + ":" + tier.Step.String()
			pipe.TSCreate(s.ctx, rolled)
			pipe.TSCreateRule(s.ctx, key, rolled, redis.Avg, int(tier.Step.Milliseconds()))
		}
	}
	_, err := pipe.Exec(s.ctx)
	s.check(err)
	return m
}

func ingestWithTiers(s *session) {
	printTitle("Sensors with rollups of a minute and an hour")
	costs := s.compare(sensorsLoad(1000, 3600), s.rounds, s.field(redoubtWithTiers, timeSeriesWithRules))
	if peer, ok := costs[timeSeriesWithRules.name]; ok {
		s.report.atLeast("Ingest with two tiers, against two rules", ratio(peer.wall, costs[redoubtWithTiers.name].wall), 4)
	}
	printTitle("Day with the same rollups")
	l := sensorsLoad(100, 86_400)
	costs = s.compare(l, 1, s.field(redoubtWithTiers))
	s.report.atMost("Redis memory a point, day with two tiers", costs[redoubtWithTiers.name].bytes/float64(l.points), 0.9, " B")
}

func compareLayouts(s *session) {
	printTitle("Layouts: 100 series × 3,600 points")
	field := []entrant{{string(series.Packed), redoubt.open}}
	for _, layout := range s.slicedLayouts() {
		field = append(field, entrant{string(layout), openRedoubt(series.Settings{Layout: layout})})
	}
	s.compare(sensorsLoad(100, 3600), 1, field)
}

func (s *session) slicedLayouts() []series.Layout {
	layouts := []series.Layout{series.SortedSets, series.Hashes, series.Streams, series.Strings}
	if s.hasModule {
		layouts = append(layouts, series.Module)
	}
	return layouts
}

// simulation is a store on a clock that follows its writes.
type simulation struct {
	*session
	*series.Store
	now atomic.Int64
}

// simulate runs play, and removes the store's keys afterwards.
func (s *session) simulate(settings series.Settings, play func(*simulation)) {
	sim := &simulation{session: s}
	sim.now.Store(int64(start))
	folder, err := objects.Open(s.TempDir())
	s.check(err)
	client := s.dial()
	db, err := series.Open(s.ctx, client, series.Options{
		Prefix: s.prefix, Objects: folder, Clock: func() time.Time { return series.Time(sim.now.Load()).UTC() },
	})
	s.check(err)
	sim.Store, err = db.Create(s.ctx, series.DefaultStore, settings)
	s.check(err)
	play(sim)
	s.check(db.Close())
	s.check(client.Close())
	s.removeKeys()
}

// pass lets time go by, with the readings of those series that chosen picks.
func (sim *simulation) pass(w *demo.Workload, d time.Duration, chosen func([]series.Sample) []series.Sample) {
	var batch []series.Sample
	for left := d; left > 0; left -= time.Second {
		batch = append(batch, chosen(w.Next())...)
		if len(batch) >= 1000 || left == time.Second {
			sim.now.Store(int64(batch[len(batch)-1].Time))
			sim.check(sim.Write(sim.ctx, batch))
			batch = batch[:0]
		}
	}
}

func (sim *simulation) sweep() {
	_, err := sim.Sweep(sim.ctx)
	sim.check(err)
}

func everySeries(batch []series.Sample) []series.Sample { return batch }

func readRollups(s *session) {
	const seriesCount = 10
	printTitle("Hourly averages of %d series over 30 days of 1 Hz data: median times", seriesCount)
	var times []time.Duration
	var rows [][]string
	for _, tiers := range [][]series.Rollup{nil, twoTiers} {
		s.simulate(series.Settings{Rollups: tiers}, func(sim *simulation) {
			sim.pass(demo.NewWorkload(seriesCount, start), 30*day, everySeries)
			s.check(sim.Flush(s.ctx))
			var answer series.BucketAnswer
			took := median(21+200*len(tiers), func(int) {
				var err error
				answer, err = sim.Aggregate(s.ctx, series.BucketQuery{Span: series.Span{From: start, To: series.Time(sim.now.Load())}, Step: "1h"})
				s.check(err)
			})
			if len(answer.Series) != seriesCount || len(answer.Series[0].Starts) != 30*24 {
				s.Fatalf("bench: the hourly averages are not whole")
			}
			times, rows = append(times, took), append(rows, []string{map[bool]string{true: "points", false: "rollups"}[answer.Tier == 0], milliseconds(took)})
		})
	}
	printTable([]string{"from", ""}, rows)
	s.report.atLeast("Hourly averages of 30 days, rollups against points", ratio(times[0], times[1]), 50)
}

func memoryUnderRetention(s *session) {
	const retention, periods, turns, active, leaving = time.Hour, 10, 4, 400, 50
	printTitle("Retention of an hour: %d series at 1 Hz, %d replaced every quarter; Redis memory after each period", active, leaving)
	s.measure(redoubtWithTiers, sensorsLoad(4, 2100))
	settings := series.Settings{Retention: retention, Rollups: []series.Rollup{{Step: time.Minute, Keep: retention}}}
	empty := s.usedMemory()
	var sizes []float64
	s.simulate(settings, func(sim *simulation) {
		w := demo.NewWorkload(active+leaving*turns*(periods+1), start)
		for turn := range turns * (periods + 1) {
			sim.pass(w, retention/turns, func(batch []series.Sample) []series.Sample { return batch[turn*leaving:][:active] })
			// The first period fills the store.
			sim.sweep()
			if turn%turns == turns-1 && turn >= turns {
				sizes = append(sizes, s.usedMemory()-empty)
			}
		}
	})
	var cells []string
	for _, size := range sizes {
		cells = append(cells, fmt.Sprintf("%.0f", size/1024))
	}
	printTable([]string{"KiB"}, [][]string{{strings.Join(cells, "  ")}})
	s.report.atMost("Memory's drift over ten retention periods", 100*max(slices.Max(sizes)/sizes[0]-1, 1-slices.Min(sizes)/sizes[0]), 10, "%")
}

func longestCalls(s *session) {
	printTitle("The longest Redis call in SLOWLOG, through ingest, folds, rollups, late points, sweeps and archiving")
	var longest time.Duration
	var rows [][]string
	for _, layout := range append([]series.Layout{series.Packed}, s.slicedLayouts()...) {
		seriesCount := 30
		if layout == series.Packed {
			seriesCount = 1000
		}
		settings := series.Settings{Layout: layout, Retention: 2 * time.Hour, ColdAfter: time.Hour, Rollups: twoTiers}
		s.simulate(settings, func(sim *simulation) {
			w := demo.NewWorkload(seriesCount, start)
			worst := s.longestCall(func() {
				for range 4 {
					sim.pass(w, time.Hour, everySeries)
					for _, age := range []series.Time{600e6, 3500e6} {
						s.check(sim.Write(s.ctx, demo.NewWorkload(seriesCount, series.Time(sim.now.Load())-age+1000).Next()))
					}
					sim.sweep()
				}
			}).Duration
			longest, rows = max(longest, worst), append(rows, []string{string(layout), strconv.Itoa(seriesCount), milliseconds(worst)})
		})
	}
	printTable([]string{"layout", "series", "longest call"}, rows)
	s.report.atMost("Longest Redis call", longest.Seconds()*1e3, 10, " ms")
}
