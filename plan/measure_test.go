package plan_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/plan"
)

// quick makes a server settle its memory sooner.
var quick = []string{"--hz", "100"}

type measurer func(context.Context, redis.UniversalClient, plan.Sampling) (plan.Forecast, error)

var measurers = map[string]measurer{
	"series": func(ctx context.Context, client redis.UniversalClient, s plan.Sampling) (plan.Forecast, error) {
		return plan.MeasureSeries(ctx, client, devices, plan.Hosting{}, s)
	},
	"graph": func(ctx context.Context, client redis.UniversalClient, s plan.Sampling) (plan.Forecast, error) {
		return plan.MeasureGraph(ctx, client, plan.GraphWorkload{Users: 1e6, Follows: 20}, plan.Hosting{}, s)
	},
	"blocklist": func(ctx context.Context, client redis.UniversalClient, s plan.Sampling) (plan.Forecast, error) {
		return plan.MeasureBlocklist(ctx, client, plan.BlocklistWorkload{Entries: 1e6}, plan.Hosting{}, s)
	},
}

func wantKeys(t *testing.T, client *redis.Client, want ...string) {
	t.Helper()
	keys := must(client.Keys(t.Context(), "*").Result())
	slices.Sort(keys)
	if !slices.Equal(keys, want) {
		t.Errorf("Redis has %d keys, such as %q; want %q", len(keys), keys[:min(len(keys), 5)], want)
	}
}

func TestMeasuringCorrectsTheForecastAndLeavesNothing(t *testing.T) {
	for name, candidate := range map[string]string{"series": "zset", "graph": "redis", "blocklist": "set/redis"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// These are what managed services deny.
			server := redistest.Start(t, slices.Concat(quick, strings.Fields("--user default on nopass ~* &* +@all -config -memory -object -debug"))...)
			client := server.Client()
			must(client.Set(t.Context(), "rd:plan:theirs", 1, 0).Result())
			c := must(measurers[name](t.Context(), client, plan.Sampling{Items: 6000})).Candidate(candidate)
			// The arithmetic is that of Redis 8, and other servers differ by up to two thirds.
			if m := c.Measurement; m == nil || m.Items != 6000 || !m.Applied || !near(m.Bytes, m.ModelBytes, 0.9) {
				t.Fatalf("the measurement is %+v", m)
			}
			var correction float64
			for _, term := range c.Terms {
				if strings.Contains(term.Name, "weighed") {
					correction = term.Bytes
				}
			}
			if m := c.Measurement; (correction > 0) != (m.Bytes > m.ModelBytes) || (correction < 0) != (m.Bytes < m.ModelBytes) {
				t.Errorf("%+v led to a correction of %g", m, correction)
			}
			wantKeys(t, client, "rd:plan:theirs")
		})
	}
}

func TestMeasuringInACluster(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, 3, 0, quick...)
	for name, measure := range measurers {
		if f := must(measure(t.Context(), cluster.Client(), plan.Sampling{Items: 1000})); f.Candidates[0].Measurement == nil {
			t.Errorf("the %s was not weighed", name)
		}
	}
	for _, node := range cluster.Nodes {
		wantKeys(t, node.Client())
	}
}

func TestInterruptedMeasuringLeavesNothing(t *testing.T) {
	for name, measure := range measurers {
		// The claim, the first write of the sample, and its removal.
		for _, at := range [][]string{{"zadd", "{runs}"}, {"rd:plan:", ":s"}, {"unlink"}} {
			t.Run(name+"/"+at[0], func(t *testing.T) {
				t.Parallel()
				server := redistest.Start(t, quick...)
				proxy := redistest.StartProxy(t, server.Addr)
				if name == "blocklist" && at[0] == "rd:plan:" {
					at = []string{"mset"}
				}
				held, release := proxy.Hold(func(request []byte) bool {
					return !slices.ContainsFunc(at, func(word string) bool { return !bytes.Contains(request, []byte(word)) })
				})
				defer release()
				ctx, interrupt := context.WithCancel(t.Context())
				defer interrupt()
				ended := make(chan error, 1)
				go func() { ended <- errorOf(measure(ctx, proxy.Client(), plan.Sampling{Items: 1000})) }()
				select {
				case <-held:
				case err := <-ended:
					t.Fatalf("it ended first, with %v", err)
				}
				interrupt()
				release()
				if err := <-ended; !errors.Is(err, context.Canceled) {
					t.Errorf("it ended with %v", err)
				}
				wantKeys(t, server.Client())
			})
		}
	}
}

func TestWhatAKilledRunLeftIsRemovedOnceItsClaimLapses(t *testing.T) {
	t.Parallel()
	ctx, client := t.Context(), redistest.Start(t, quick...).Client()
	soon := float64(time.Now().Add(time.Hour).UnixMilli())
	must(client.ZAdd(ctx, "rd:plan:{runs}", redis.Z{Score: 1, Member: "killed"}, redis.Z{Score: soon, Member: "running"}).Result())
	must(client.MSet(ctx, "rd:plan:killed:a", 1, "rd:plan:running:a", 1).Result())
	must(measurers["blocklist"](ctx, client, plan.Sampling{Items: 1000}))
	wantKeys(t, client, "rd:plan:running:a", "rd:plan:{runs}")
}

func TestSampleThatCouldFillTheServerIsRefused(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t, "--maxmemory", "4mb", "--maxmemory-policy", "allkeys-lru").Client()
	if _, err := measurers["series"](t.Context(), client, plan.Sampling{Items: 20_000}); !errors.Is(err, plan.ErrTryAgain) || !strings.Contains(err.Error(), "nothing was written") {
		t.Errorf("got %v", err)
	}
	wantKeys(t, client)
}

func TestFileDecidesTheForecast(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t, quick...).Client()
	measure := func(name, header string, rows int, row func(int) string) plan.Forecast {
		file := bytes.NewBufferString(header)
		for i := range rows {
			file.WriteString(row(i) + "\n")
		}
		return must(measurers[name](t.Context(), client, plan.Sampling{Items: 1000, File: file, FileName: "mine.csv"}))
	}
	f := measure("series", "time,on\n", 5000, func(i int) string { return fmt.Sprintf("%d,1", 1_700_000_000+i) })
	if c := f.Candidate("packed"); c.SettledBytes > 0.1*f.Items || c.Measurement.Items != 1000 || !strings.Contains(f.Workload, "mine.csv") {
		t.Errorf("%s: a constant takes %+v", f.Workload, c)
	}
	f = measure("graph", "", 2000, func(i int) string { return fmt.Sprintf("%d,%d", i%100+1, i/100+200) })
	if wide := must(plan.Graph(plan.GraphWorkload{Users: 1e6, Follows: 20}, plan.Hosting{})); f.Candidates[0].DataBytes > 0.75*wide.Candidates[0].DataBytes {
		t.Errorf("short ids take %g, and wide ones %g", f.Candidates[0].DataBytes, wide.Candidates[0].DataBytes)
	}
	// The same ids take more as their follows are further apart. A log's pace counts, and not its length.
	timed := func(seconds func(int) int) float64 {
		row := func(i int) string { return fmt.Sprintf("%d,%d,%d", i%100+1, i/100+200, 1_600_000_000+seconds(i)) }
		return measure("graph", "follower,followee,since\n", 200, row).Candidates[0].DataBytes
	}
	hour, log := timed(func(i int) int { return i * 77 % 200 * 18 }), timed(func(i int) int { return i * 18 })
	if years := timed(func(i int) int { return i * 77 % 200 * 473_000 }); hour > 0.85*years || math.Abs(log/years-1) > 0.01 {
		t.Errorf("follows of an hour take %g, those of a log %g, and those of three years %g", hour, log, years)
	}
	f = measure("blocklist", "", 3000, func(i int) string { return fmt.Sprintf("2001:db8:%x:%x:%x::%x", i, i*7919%65521, i*i%65521, i+1) })
	if v4 := must(plan.Blocklist(plan.BlocklistWorkload{Entries: 1e6}, plan.Hosting{})); f.Candidates[0].DataBytes < 1.5*v4.Candidates[0].DataBytes {
		t.Errorf("IPv6 takes %g, and IPv4 %g", f.Candidates[0].DataBytes, v4.Candidates[0].DataBytes)
	}
	for name, measure := range measurers {
		if _, err := measure(t.Context(), client, plan.Sampling{File: strings.NewReader("\n"), FileName: "empty.txt"}); !errors.Is(err, plan.ErrInvalid) {
			t.Errorf("an empty file for a %s gave %v", name, err)
		}
	}
	wantKeys(t, client)
}
