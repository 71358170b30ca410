package series_test

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/series"
)

// history is all that can be asked of a series: its points, and its buckets at two steps.
type history struct {
	Points        []series.Point
	Hours, Thirds []string
}

var tiered = []series.Rollup{{Step: 20 * time.Minute}, {Step: time.Hour}}

func historyOf(t *testing.T, store *series.Store, name string) history {
	t.Helper()
	buckets := func(step series.Step) (lines []string) {
		query := series.BucketQuery{Selector: id(name).Selector(), Span: series.AllTime(), Step: step}
		for _, b := range aggregate(t, store, query, series.Count, series.Sum, series.Min, series.Max, series.First, series.Last) {
			for i, start := range b.Starts {
				lines = append(lines, fmt.Sprint(start, b.Values[0][i], b.Values[1][i], b.Values[2][i], b.Values[3][i], b.Values[4][i], b.Values[5][i]))
			}
		}
		return lines
	}
	return history{read(t, store, name), buckets("1h"), buckets("20m")}
}

func names(t *testing.T, store *series.Store) (all []string) {
	t.Helper()
	page, err := store.List(t.Context(), series.ListQuery{Span: series.AllTime()})
	check(t, err)
	for _, e := range page.Series {
		all = append(all, e.Series.String())
	}
	return all
}

// every returns points at an interval from first up to end, whose sums are exact.
func every(interval, first, end series.Time) (points []series.Point) {
	for t := first; t < end; t += interval {
		points = append(points, at(t, float64(t/second%977)/4))
	}
	return points
}

// mortal is a hook with which a process dies: once it has made so many calls, it makes no more.
// Plain reads do not count, as a death at one leaves in Redis what a death at the next call does.
type mortal struct {
	left atomic.Int64
	end  atomic.Pointer[context.CancelFunc]
}

func newMortal(clients ...redis.UniversalClient) *mortal {
	m := new(mortal)
	for _, client := range clients {
		client.AddHook(m)
	}
	return m
}

// live runs do for at most so many calls, and reports whether it was cut off.
func (m *mortal) live(t *testing.T, calls int, do func(context.Context) error) (killed bool) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	m.left.Store(int64(calls))
	m.end.Store(&cancel)
	err := do(ctx)
	m.end.Store(nil)
	if ctx.Err() == nil {
		check(t, err)
	}
	return err != nil
}

func mayWrite(cmd redis.Cmder) bool {
	return !slices.Contains([]string{"info", "mget", "hget", "hmget", "hkeys", "hgetall", "xrange", "zrange"}, cmd.Name())
}

func (m *mortal) diesAt(cmds ...redis.Cmder) bool {
	end, cost := m.end.Load(), int64(0)
	if slices.ContainsFunc(cmds, mayWrite) {
		cost = 1
	}
	if end == nil || m.left.Add(-cost) >= 0 {
		return false
	}
	(*end)()
	return true
}

func (*mortal) DialHook(next redis.DialHook) redis.DialHook { return next }

func (m *mortal) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if m.diesAt(cmd) {
			return redis.ErrClosed
		}
		return next(ctx, cmd)
	}
}

func (m *mortal) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		if !m.diesAt(cmds...) {
			return next(ctx, cmds)
		}
		for _, cmd := range cmds {
			cmd.SetErr(redis.ErrClosed)
		}
		return redis.ErrClosed
	}
}

// endLeases spares a test the wait for those of a process that has died.
func endLeases(t *testing.T, client *redis.Client) {
	t.Helper()
	for _, marker := range keys(t, client, "*}:shard") {
		check(t, client.HSet(t.Context(), marker, "lease_until", 0).Err())
	}
}
