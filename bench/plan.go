package main

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"net/netip"
	"strconv"
	"time"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/files/pointfile"
	"github.com/redoubt/redoubt/internal/ops/demo"
	"github.com/redoubt/redoubt/plan"
	"github.com/redoubt/redoubt/series"
)

// The planner gets a file of sampleItems, and the real load has 30 times as many.
const sampleItems, loadItems = 100_000, 3_000_000

// forecasts is a table of them beside what real loads took.
type forecasts struct {
	*session
	rows [][]string
}

// compare runs a load through the store's own calls, and sets its growth of
// used_memory beside the forecasts.
func (t *forecasts) compare(what string, calculated, measured plan.Candidate, load func(items int)) {
	s := t.session
	used := func() float64 {
		s.check(s.monitor.Eval(s.ctx, "return collectgarbage()", nil).Err())
		return s.usedMemory()
	}
	if m := measured.Measurement; m == nil || !m.Applied {
		s.Fatalf("bench: the sample of %s was not used: %+v", what, m)
	}
	// Redis keeps scripts, and statistics for each command, from their first use.
	s.scoped(func() { load(sampleItems / 5) })
	var actual float64
	s.scoped(func() {
		empty := used()
		load(loadItems)
		actual = used() - empty
	})
	off := func(c plan.Candidate) float64 { return 100 * (c.SettledBytes/actual - 1) }
	t.rows = append(t.rows, []string{what, figure(actual / 1e6), fmt.Sprintf("%+.1f%%", off(measured)), fmt.Sprintf("%+.1f%%", off(calculated))})
	s.report.atMost("Error of the measured forecast, "+what, math.Abs(off(measured)), 10, "%")
}

func (t *forecasts) print() {
	printTable([]string{"Load", "MB", "Measured forecast", "Arithmetic alone"}, t.rows)
}

func (s *session) hosting() plan.Hosting { return plan.Hosting{Prefix: s.prefix} }

func forecastSeries(s *session) {
	printTitle("Forecasts from 100,000 points of sensors, against 3 million")
	t := forecasts{session: s}
	layouts := []series.Layout{series.Packed, series.SortedSets, series.Hashes, series.Streams, series.Strings}
	if s.hasModule {
		layouts = append(layouts, series.Module)
	}
	t.compareLayouts(300, nil, layouts...)
	t.compareLayouts(3000, nil, series.Packed)
	t.compareLayouts(30, nil, series.Packed)
	t.compareLayouts(30, []series.Rollup{{Step: time.Minute}, {Step: time.Hour}}, series.Packed)
	t.print()
}

func (t *forecasts) compareLayouts(count int, rollups []series.Rollup, layouts ...series.Layout) {
	span := time.Duration(loadItems/count) * time.Second
	start := series.At(time.Now().Add(-span).Truncate(time.Hour))
	// The file has the first points of some of the series.
	depth := min(sampleItems/30, loadItems/count)
	var file bytes.Buffer
	writer, source := pointfile.NewWriter(&file), demo.NewWorkload(count, start)
	for range depth {
		for _, sample := range source.Next()[:sampleItems/depth] {
			t.check(writer.Write(sample.Series.String(), int64(sample.Time), sample.Value))
		}
	}
	t.check(writer.Flush())
	w := plan.SeriesWorkload{Name: "bench", Series: int64(count), Interval: time.Second, Horizon: span, Rollups: rollups, Values: plan.Smooth}
	calculated, err := plan.Series(w, t.hosting())
	t.check(err)
	measured, err := plan.MeasureSeries(t.ctx, t.monitor, w, t.hosting(), plan.Sampling{File: &file})
	t.check(err)
	for _, l := range layouts {
		what := fmt.Sprintf("%s, %d series", l, count)
		if len(rollups) > 0 {
			what += ", rolled up"
		}
		t.compare(what, calculated.Candidate(string(l)), measured.Candidate(string(l)), func(items int) {
			t.loadSensors(series.Settings{Layout: l, Rollups: rollups}, demo.NewWorkload(count, start), items)
		})
	}
}

// loadSensors leaves the folding to the upkeep, as a running store does.
func (s *session) loadSensors(settings series.Settings, source *demo.Workload, items int) {
	s.Cleanup(s.removeKeys)
	client := s.dial()
	defer client.Close()
	db, err := series.Open(s.ctx, client, series.Options{Prefix: s.prefix, Patience: time.Minute})
	s.check(err)
	defer db.Close()
	store, err := db.Create(s.ctx, "bench", settings)
	s.check(err)
	var batch []series.Sample
	for left := items; left > 0; {
		next := source.Next()
		batch, left = append(batch, next...), left-len(next)
		if len(batch) >= 1000 || left <= 0 {
			s.check(store.Write(s.ctx, batch))
			batch = nil
		}
	}
	s.check(store.Flush(s.ctx))
}

func forecastLists(s *session) {
	printTitle("Forecasts from 100,000 entries, against 3 million")
	const users = 10 * loadItems
	r := rand.New(rand.NewPCG(3, 0))
	address := func(i int) string { // An odd multiplier repeats no address.
		n := uint32(i+1) * 2654435761
		return netip.AddrFrom4([4]byte{byte(n >> 24), byte(n >> 16), byte(n >> 8), byte(n)}).String()
	}
	ids := r.Perm(users)
	user := func(i int) string { return strconv.Itoa(ids[i] + 1) }
	t := forecasts{session: s}
	t.compareStructure("set of addresses", blocklist.Set, plan.BlocklistWorkload{}, address)
	t.compareStructure("set of users", blocklist.Set, plan.BlocklistWorkload{HighestID: users}, user)
	t.compareStructure("bitmap of users", blocklist.Bitmap, plan.BlocklistWorkload{HighestID: users}, user)
	t.compareStructure("bloom of addresses", blocklist.Bloom, plan.BlocklistWorkload{}, address)
	t.print()
}

func (t *forecasts) compareStructure(what string, structure blocklist.Structure, w plan.BlocklistWorkload, value func(int) string) {
	var file bytes.Buffer
	for i := range sampleItems {
		fmt.Fprintln(&file, value(i))
	}
	w.Name, w.Entries = listName, loadItems
	calculated, err := plan.Blocklist(w, t.hosting())
	t.check(err)
	measured, err := plan.MeasureBlocklist(t.ctx, t.monitor, w, t.hosting(), plan.Sampling{File: &file})
	t.check(err)
	name, kind := string(structure)+"/redis", blocklist.IP
	if structure == blocklist.Bloom {
		name = "bloom/sql"
	}
	if w.HighestID > 0 {
		kind = blocklist.User
	}
	t.compare(what, calculated.Candidate(name), measured.Candidate(name), func(items int) {
		options := blocklist.Options{NoUpkeep: true}
		if structure == blocklist.Bloom {
			options.SQL = t.newDatabase(sqlx.SQLite).Open()
		}
		t.Cleanup(t.removeKeys)
		im := t.createList(options, blocklist.Settings{Structure: structure}).Import(blocklist.ImportOptions{Source: feedOptions.Source, Reason: feedOptions.Reason})
		for i := range items {
			t.check(im.Add(blocklist.Entry{Kind: kind, Value: value(i)}))
		}
		if added := t.commit(im).Added; added != items {
			t.Fatalf("bench: the %s has %d entries of %d", what, added, items)
		}
	})
}

func forecastGraphs(s *session) {
	printTitle("Forecasts from 100,000 follows, against 3 million")
	r := rand.New(rand.NewPCG(4, 0))
	t := forecasts{session: s}
	users := randomIDs(r, loadItems/200)
	t.compareGraph("graph, 200 follows each", plan.WideIDs, len(users), randomFollows(r, users, users, 200))
	t.compareGraph("graph, sparse and skewed", plan.SerialIDs, loadItems/15, skewedFollows(r, loadItems/15))
	t.print()
}

// skewedFollows has a few accounts that a great many follow, and a few users who follow a great many.
func skewedFollows(r *rand.Rand, users int) (edges []edge) {
	order, seen, start := r.Perm(users), map[[2]int]bool{}, time.Now().Add(-loadItems*time.Second)
	skewed := func(power float64) int { return int(float64(users) * math.Pow(r.Float64(), power)) }
	for len(edges) < loadItems {
		if pair := [2]int{order[skewed(1.5)], skewed(4)}; pair[0] != pair[1] && !seen[pair] {
			seen[pair] = true
			edges = append(edges, edge{strconv.Itoa(pair[0] + 1), strconv.Itoa(pair[1] + 1), start.Add(time.Duration(len(edges)) * time.Second)})
		}
	}
	return edges
}

func (t *forecasts) compareGraph(what string, ids plan.IDs, users int, edges []edge) {
	var file bytes.Buffer
	file.WriteString("follower,followee,since\n")
	for _, e := range edges[:sampleItems] {
		fmt.Fprintf(&file, "%s,%s,%d\n", e.follower, e.followee, e.since.Unix())
	}
	w := plan.GraphWorkload{Name: "bench", Users: int64(users), Follows: float64(len(edges)) / float64(users), IDs: ids}
	calculated, err := plan.Graph(w, t.hosting())
	t.check(err)
	measured, err := plan.MeasureGraph(t.ctx, t.monitor, w, t.hosting(), plan.Sampling{File: &file})
	t.check(err)
	name := string(graph.Redis)
	t.compare(what, calculated.Candidate(name), measured.Candidate(name), func(items int) { t.newGraph().load(edges[:items]) })
}
