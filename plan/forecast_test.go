package plan_test

import (
	"encoding/json"
	"errors"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/redoubt/redoubt/plan"
	"github.com/redoubt/redoubt/series"
)

const day, year = 24 * time.Hour, 365 * 24 * time.Hour

var devices = plan.SeriesWorkload{Series: 1000, Interval: time.Second, Retention: 7 * day}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func errorOf[T any](_ T, err error) error { return err }

func near(got, want, share float64) bool { return math.Abs(got-want) <= share*math.Abs(want) }

func TestRulesOfThumb(t *testing.T) {
	for _, c := range []struct {
		forecast plan.Forecast
		items    float64
		rules    [][2]float64
	}{
		{must(plan.Series(devices, plan.Hosting{})), 604.8e6, [][2]float64{{60.48e9}, {12.096e9}, {48.384e9}}},
		{must(plan.Graph(plan.GraphWorkload{Users: 100e6, Follows: 200}, plan.Hosting{})), 20e9, [][2]float64{{160e9}, {192e9}}},
		{must(plan.Blocklist(plan.BlocklistWorkload{Entries: 1e6}, plan.Hosting{})), 1e6, [][2]float64{{50e6, 80e6}}},
	} {
		if f := c.forecast; f.Items != c.items || len(f.RulesOfThumb) != len(c.rules) {
			t.Fatalf("%s: %g items, and the rules %v", f.Workload, f.Items, f.RulesOfThumb)
		}
		for i, rule := range c.forecast.RulesOfThumb {
			if [2]float64{rule.Bytes, rule.High} != c.rules[i] {
				t.Errorf("got %+v, want %v", rule, c.rules[i])
			}
		}
	}
}

func TestBill(t *testing.T) {
	bill := func(h plan.Hosting) plan.Bill {
		return *must(plan.Choose(plan.Situation{Loss: plan.Rebuildable, Bytes: 100e9}, h)).Whole
	}
	h := plan.Hosting{Headroom: 1.5, Copies: 3, NodeBytes: 64e9, Price: 8}
	want := plan.Bill{DataBytes: 100e9, MemoryBytes: 150e9, TotalBytes: 450e9, Primaries: 3, Nodes: 9, MonthlyCost: 3600}
	if got := bill(h); got != want {
		t.Errorf("by the gigabyte: %+v", got)
	}
	h.Price, h.NodePrice, want.MonthlyCost = 0, 700, 6300
	if got := bill(h); got != want {
		t.Errorf("by the node: %+v", got)
	}
}

func TestRecommendations(t *testing.T) {
	ofSeries := func(change func(*plan.SeriesWorkload)) plan.Forecast {
		w := devices
		change(&w)
		return must(plan.Series(w, plan.Hosting{}))
	}
	ofGraph := func(w plan.GraphWorkload) plan.Forecast { return must(plan.Graph(w, plan.Hosting{})) }
	ofList := func(w plan.BlocklistWorkload) plan.Forecast { return must(plan.Blocklist(w, plan.Hosting{})) }
	fleet := func(w *plan.SeriesWorkload) { w.Series, w.Retention, w.Reach = 50_000, 3*year, day }
	for _, c := range []struct {
		forecast        plan.Forecast
		candidate, says string
	}{
		{ofSeries(func(*plan.SeriesWorkload) {}), "packed", "create metrics --layout packed --retention 7d"},
		{ofSeries(func(w *plan.SeriesWorkload) { w.Reach = 6 * day }), "packed", "no module"},
		{ofSeries(func(w *plan.SeriesWorkload) { w.Consumers = true }), "packed", "consumer groups"},
		{ofSeries(func(w *plan.SeriesWorkload) { w.PlainReaders = true }), "hash", "--layout hash"},
		{ofSeries(func(w *plan.SeriesWorkload) { w.Interval, w.Retention = 250*time.Microsecond, time.Minute }), "packed", "--precision us"},
		{ofSeries(fleet), "packed+cold", "--cold-after 1d --shards"},
		{ofSeries(func(w *plan.SeriesWorkload) { fleet(w); w.Analysis = true }), "", "a dedicated time-series database"},
		{ofGraph(plan.GraphWorkload{Users: 1e6, Follows: 50}), "redis", "fit on one node"},
		{ofGraph(plan.GraphWorkload{Users: 1e6, Follows: 50, Durable: true}), "sql", "committed to SQL"},
		{ofGraph(plan.GraphWorkload{Users: 100e6, Follows: 200}), "sql", "--authority sql --shards"},
		{ofGraph(plan.GraphWorkload{Users: 100e6, Follows: 200, Active: 0.9}), "redis", "in a Cluster"},
		{ofGraph(plan.GraphWorkload{Users: 10e9, Follows: 500}), "", "several graphs"},
		{ofList(plan.BlocklistWorkload{Entries: 1e6}), "set/redis", "exact"},
		{ofList(plan.BlocklistWorkload{Entries: 5e6, HighestID: 50e6, Durable: true}), "bitmap/sql", "dense"},
		{ofList(plan.BlocklistWorkload{Entries: 5e6, HighestID: 50e6, Expiring: true}), "set/redis", "expiry"},
		{ofList(plan.BlocklistWorkload{Entries: 500e6}), "bloom/sql", "SQL confirms"},
		{ofList(plan.BlocklistWorkload{Entries: 3e9, Expiring: true}), "", "several lists"},
	} {
		r := c.forecast.Recommendation
		if r.Candidate != c.candidate || !strings.Contains(r.Summary+r.Reason+r.Command, c.says) {
			t.Errorf("%s: got %+v, want %q and %q", c.forecast.Workload, r, c.candidate, c.says)
		}
	}
}

func TestWorkingAddsUp(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 1))
	upTo := func(most float64) int64 { return int64(math.Pow(most, random.Float64())) }
	for range 6 {
		interval := time.Duration(upTo(1e8)) * time.Millisecond
		w := plan.SeriesWorkload{Series: upTo(1e8), Interval: interval, Retention: interval * time.Duration(upTo(1e4)), Reach: time.Hour, Consumers: true}
		w.Rollups = []series.Rollup{{Step: time.Minute, Keep: day}, {Step: day}}
		entries := upTo(1e9)
		for _, f := range []plan.Forecast{
			must(plan.Series(w, plan.Hosting{})),
			must(plan.Graph(plan.GraphWorkload{Users: 1e5 + upTo(1e10), Follows: float64(upTo(1e5))}, plan.Hosting{})),
			must(plan.Blocklist(plan.BlocklistWorkload{Entries: entries, HighestID: entries * upTo(1e6)}, plan.Hosting{})),
		} {
			must(json.Marshal(f)) // It refuses NaN and infinities.
			for _, c := range f.Candidates {
				var sum float64
				for _, term := range c.Terms {
					sum += term.Bytes
					if term.Bytes < 0 || math.Abs(term.Count*term.BytesEach-term.Bytes) > 1+term.Bytes/1e9 {
						t.Errorf("%s, as %s, has the term %+v", f.Workload, c.Name, term)
					}
				}
				if sum <= 0 || !near(c.DataBytes, sum, 1e-9) || c.MemoryBytes > float64(c.Primaries)*f.Hosting.NodeBytes {
					t.Errorf("%s, as %s, has terms of %g and the bill %+v", f.Workload, c.Name, sum, c.Bill)
				}
			}
		}
	}
}

func TestBadWorkloads(t *testing.T) {
	ofSeries := func(change func(*plan.SeriesWorkload)) error {
		w := devices
		change(&w)
		return errorOf(plan.Series(w, plan.Hosting{}))
	}
	hosted := func(h plan.Hosting) error { return errorOf(plan.Series(devices, h)) }
	for want, err := range map[string]error{
		"number of series": ofSeries(func(w *plan.SeriesWorkload) { w.Series = 0 }),
		"one interval":     ofSeries(func(w *plan.SeriesWorkload) { w.Interval = year }),
		"went cold":        ofSeries(func(w *plan.SeriesWorkload) { w.ColdAfter = 8 * day }),
		"far past":         ofSeries(func(w *plan.SeriesWorkload) { w.Series = math.MaxInt64 }),
		"multiple": ofSeries(func(w *plan.SeriesWorkload) {
			w.Rollups = []series.Rollup{{Step: time.Minute}, {Step: 90 * time.Second}}
		}),
		"a; b":                ofSeries(func(w *plan.SeriesWorkload) { w.Name = "a; b" }),
		"headroom":            hosted(plan.Hosting{Headroom: math.NaN()}),
		"one of the two":      hosted(plan.Hosting{Price: 1, NodePrice: 1}),
		"fewer than there":    errorOf(plan.Graph(plan.GraphWorkload{Users: 10, Follows: 10}, plan.Hosting{})),
		"there are addresses": errorOf(plan.Blocklist(plan.BlocklistWorkload{Entries: 5e9}, plan.Hosting{})),
		"highest id of any":   errorOf(plan.Blocklist(plan.BlocklistWorkload{Entries: 10, HighestID: 9}, plan.Hosting{})),
		"not a preset":        errorOf(plan.Choose(plan.Situation{Preset: "cats"}, plan.Hosting{})),
		"how bad a loss":      errorOf(plan.Choose(plan.Situation{}, plan.Hosting{})),
	} {
		if !errors.Is(err, plan.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a refusal with %q", err, want)
		}
	}
}
