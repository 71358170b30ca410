package series_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/series/shard"
	"github.com/redoubt/redoubt/series"
)

const (
	ms     series.Time = 1000
	second             = 1000 * ms
	minute             = 60 * second
	hour               = 60 * minute
)

// process is one DB, as a process of its own would have, and what it logs.
type process struct {
	*series.DB
	log *logBuffer
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) has(text string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return strings.Contains(b.text.String(), text)
}

type tweak func(*series.Options, *shard.Tuning)

func withUpkeep(o *series.Options, _ *shard.Tuning) { o.NoUpkeep = false }

// start opens a DB that folds only when told to, unless a tweak says otherwise.
func start(t *testing.T, client redis.UniversalClient, tweaks ...tweak) process {
	t.Helper()
	log := new(logBuffer)
	options := series.Options{NoUpkeep: true, Logger: slog.New(slog.NewTextHandler(log, nil))}
	tuning := shard.DefaultTuning
	for _, tweak := range tweaks {
		tweak(&options, &tuning)
	}
	db, err := series.OpenTuned(t.Context(), client, options, tuning)
	check(t, err)
	t.Cleanup(func() { check(t, db.Close()) })
	return process{db, log}
}

// create makes the store "s".
func (p process) create(t *testing.T, settings series.Settings) *series.Store {
	t.Helper()
	store, err := p.Create(t.Context(), "s", settings)
	check(t, err)
	return store
}

func memory(t *testing.T, store *series.Store) int64 {
	t.Helper()
	bytes, err := store.Memory(t.Context())
	check(t, err)
	return bytes
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err, kind error, words string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), words) {
		t.Fatalf("got error %v, want %q with %q", err, kind, words)
	}
}

func sameBits(a, b float64) bool { return math.Float64bits(a) == math.Float64bits(b) }

var exactly = cmp.Options{cmp.Comparer(sameBits), cmp.Transformer("text", series.ID.String)}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, exactly); diff != "" {
		t.Fatalf("(-want +got):\n%.4000s", diff)
	}
}

// samePoints is equal for long runs, on which a full diff is too slow.
func samePoints(t *testing.T, got, want []series.Point) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if got[i].Time != want[i].Time || !sameBits(got[i].Value, want[i].Value) {
			t.Fatalf("point %d is %v, want %v (got %d points, want %d)", i, got[i], want[i], len(got), len(want))
		}
	}
	if len(got) != len(want) {
		t.Fatalf("got %d points, want %d", len(got), len(want))
	}
}

func id(text string) series.ID {
	id, err := series.ParseID(text)
	if err != nil {
		panic(err)
	}
	return id
}

func selector(text string) series.Selector {
	selector, err := series.ParseSelector(text)
	if err != nil {
		panic(err)
	}
	return selector
}

func at(t series.Time, value float64) series.Point { return series.Point{Time: t, Value: value} }

func samples(name string, points ...series.Point) []series.Sample {
	of := id(name)
	samples := make([]series.Sample, len(points))
	for i, p := range points {
		samples[i] = series.Sample{Series: of, Time: p.Time, Value: p.Value}
	}
	return samples
}

// ramp returns a point for each second from first up to end, valued the same.
func ramp(first, end int) (points []series.Point) {
	points = slices.Grow(points, max(end-first, 0))
	for i := first; i < end; i++ {
		points = append(points, at(series.Time(i)*second, float64(i)))
	}
	return points
}

// fleet returns one point for each of n series.
func fleet(n int, p series.Point) (all []series.Sample) {
	for i := range n {
		all = append(all, samples(fmt.Sprintf(`m{n="%d"}`, i), p)...)
	}
	return all
}

func write(t *testing.T, store *series.Store, name string, points ...series.Point) {
	t.Helper()
	check(t, store.Write(t.Context(), samples(name, points...)))
}

func flush(t *testing.T, store *series.Store) {
	t.Helper()
	check(t, store.Flush(t.Context()))
}

func remove(t *testing.T, store *series.Store, text string, span series.Span) series.Deleted {
	t.Helper()
	deleted, err := store.Delete(t.Context(), selector(text), span)
	check(t, err)
	return deleted
}

func tryRead(ctx context.Context, store *series.Store, name string) ([]series.Point, error) {
	page, err := store.Range(ctx, series.RangeQuery{Selector: id(name).Selector(), Span: series.AllTime()})
	if len(page.Series) == 0 {
		return nil, err
	}
	return page.Series[0].Points, err
}

func read(t *testing.T, store *series.Store, name string) []series.Point {
	t.Helper()
	points, err := tryRead(t.Context(), store, name)
	check(t, err)
	return points
}

func count(t *testing.T, store *series.Store) int64 {
	t.Helper()
	n, err := store.Count(t.Context(), series.Selector{}, series.AllTime())
	check(t, err)
	return n
}

func keys(t *testing.T, client *redis.Client, pattern string) []string {
	t.Helper()
	keys, err := client.Keys(t.Context(), pattern).Result()
	check(t, err)
	return keys
}

// inBackground starts do, and returns a function that waits for its error.
func inBackground(do func() error) func() error {
	done := make(chan error, 1)
	go func() { done <- do() }()
	return func() error { return <-done }
}

// command matches requests that have all the words as whole arguments, or
// ending an argument if they start with a colon.
func command(words ...string) func([]byte) bool {
	return func(request []byte) bool {
		for _, word := range words {
			if word[0] != ':' {
				word = "\n" + word
			}
			if !bytes.Contains(request, []byte(word+"\r\n")) {
				return false
			}
		}
		return true
	}
}

// nth matches the nth request that match does.
func nth(n int, match func([]byte) bool) func([]byte) bool {
	return func(request []byte) bool {
		if match(request) {
			n--
		}
		return n == 0
	}
}

var (
	appending  = command(":log", ":revisions")
	committing = command("evalsha", "SET")
)
