package backup_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/blocklist/bansub"
	"github.com/redoubt/redoubt/internal/connect/objects"
	"github.com/redoubt/redoubt/internal/ops/backup"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

var epoch = time.Date(2026, 4, 1, 12, 0, 0, 0, time.UTC)

// site is a Redis with the three stores open on it, as in a running server.
type site struct {
	*testing.T
	backup.Config
	server *redistest.Server
	// shelf is the folder of the backups.
	shelf   string
	elapsed *atomic.Int64

	series *series.DB
	lists  *blocklist.DB
	graphs *graph.DB
}

func start(t *testing.T, adjust ...func(*site)) *site {
	t.Parallel()
	s := &site{T: t, server: redistest.Start(t), shelf: t.TempDir(), elapsed: new(atomic.Int64)}
	s.Config = backup.Config{
		Redis: s.server.Client(), Shelf: must(backup.OpenShelf(s.shelf)), Objects: must(objects.Open(t.TempDir())),
		Clock:  func() time.Time { return epoch.Add(time.Duration(s.elapsed.Load())) },
		Logger: slog.New(slog.NewTextHandler(t.Output(), nil)),
	}
	return s.open(adjust...)
}

// elsewhere returns a site with the same backups and clock, and another Redis and cold tier.
func (s *site) elsewhere(client redis.UniversalClient, adjust ...func(*site)) *site {
	other := *s
	other.Redis, other.server, other.Objects = client, nil, must(objects.Open(s.TempDir()))
	return other.open(adjust...)
}

func (s *site) open(adjust ...func(*site)) *site {
	for _, change := range adjust {
		change(s)
	}
	ctx := s.Context()
	s.series = must(series.Open(ctx, s.Redis, series.Options{Prefix: s.Prefix, Objects: s.Objects, NoUpkeep: true, Clock: s.Clock, Logger: s.Logger}))
	s.lists = must(blocklist.Open(ctx, s.Redis, blocklist.Options{Prefix: s.Prefix, SQL: s.SQL, NoUpkeep: true, Clock: s.Clock, Logger: s.Logger}))
	s.graphs = must(graph.Open(ctx, s.Redis, graph.Options{Prefix: s.Prefix, SQL: s.SQL, NoUpkeep: true, Clock: s.Clock, Logger: s.Logger}))
	s.Cleanup(func() { s.check(errors.Join(s.series.Close(), s.lists.Close(), s.graphs.Close())) })
	return s
}

// must is for what the test only builds on.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (s *site) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) refused(err, kind error, want string) {
	s.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), want) {
		s.Fatalf("got %v, want %v with %q", err, kind, want)
	}
}

func equal[T any](s *site, got, want T) {
	s.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		s.Fatalf("(-want +got)\n%.3000s", diff)
	}
}

func (s *site) wait(d time.Duration) { s.elapsed.Add(int64(d)) }

func (s *site) service() *backup.Service { return must(backup.New(s.Config)) }

func (s *site) take(keep int) backup.Taken {
	s.Helper()
	s.wait(time.Millisecond)
	taken, err := s.service().Take(s.Context(), keep)
	s.check(err)
	return taken
}

func (s *site) restore(request backup.Request) backup.Restored {
	s.Helper()
	restored, err := s.service().Restore(s.Context(), request)
	s.check(err)
	return restored
}

func (s *site) flushAll() { s.check(s.Redis.FlushAll(s.Context()).Err()) }

// ids returns the shelf's, newest first.
func (s *site) ids() (ids []string) {
	for _, b := range must(s.Shelf.List(s.Context())).Backups {
		ids = append(ids, b.ID)
	}
	return ids
}

// states returns the shelf's, newest first.
func (s *site) states() string {
	var states []string
	for _, b := range must(s.Shelf.List(s.Context())).Backups {
		states = append(states, string(b.State))
	}
	return strings.Join(states, " ")
}

// spy is a hook that sees each command as text before it is sent, and may fail it.
type spy func(command string) error

func (spy) DialHook(next redis.DialHook) redis.DialHook { return next }

func (see spy) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if err := see(textOf(cmd)); err != nil {
			return err
		}
		return next(ctx, cmd)
	}
}

func (see spy) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		for _, cmd := range cmds {
			if err := see(textOf(cmd)); err != nil {
				return err
			}
		}
		return next(ctx, cmds)
	}
}

func textOf(cmd redis.Cmder) string {
	var words []string
	for _, arg := range cmd.Args() {
		switch arg := arg.(type) {
		case *string:
			words = append(words, *arg)
		case []byte:
			words = append(words, string(arg))
		case string:
			words = append(words, arg)
		}
	}
	return strings.Join(words, " ")
}

// spied returns a service whose commands see sees.
func (s *site) spied(see spy) *backup.Service {
	config := s.Config
	config.Redis = s.server.Client()
	config.Redis.AddHook(see)
	return must(backup.New(config))
}

// takeAround takes a backup, and calls meddle before its first command that has all the parts.
func (s *site) takeAround(meddle func(), parts ...string) (backup.Taken, error) {
	s.Helper()
	var meddled atomic.Bool
	var once sync.Once
	taken, err := s.spied(func(command string) error {
		if !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(command, part) }) {
			once.Do(func() { meddled.Store(true); meddle() })
		}
		return nil
	}).Take(s.Context(), 0)
	if !meddled.Load() {
		s.Fatalf("no command had %q", parts)
	}
	return taken, err
}

func sensor(n int) series.ID {
	return must(series.NewID("temp", map[string]string{"sensor": fmt.Sprint(n)}))
}

// write gives some series a point at each step of the last while.
func (s *site) write(store *series.Store, sensors int, while, step time.Duration) {
	s.Helper()
	var samples []series.Sample
	for age := while; age > 0; age -= step {
		for n := range sensors {
			samples = append(samples, series.Sample{Series: sensor(n), Time: series.At(s.Clock().Add(-age)), Value: float64(n) + float64(age/step%17)/4})
		}
	}
	s.check(store.Write(s.Context(), samples))
}

func (s *site) importBans(list *blocklist.List, source string, first, count int) {
	s.Helper()
	im := list.Import(blocklist.ImportOptions{Source: source, Reason: "listed by " + source, Operator: "cron", Replace: true})
	for i := first; i < first+count; i++ {
		s.check(im.Add(blocklist.Entry{Kind: blocklist.User, Value: fmt.Sprint(i)}))
	}
	must(im.Commit(s.Context()))
}

// longID is one of which a few hundred fill a head, and go on in pieces.
func longID(n int) string { return fmt.Sprintf("%060d", n) }

// importStar makes hub follow some users, and be followed by them.
func (s *site) importStar(g *graph.Graph, hub string, count int) {
	s.Helper()
	im := g.Import(graph.ImportOptions{})
	for n := range count {
		at := epoch.Add(-time.Duration(n*7919%count) * time.Minute)
		s.check(im.Add(graph.Change{Follower: hub, Followee: longID(n), At: at}))
		s.check(im.Add(graph.Change{Follower: longID(n), Followee: hub, At: at}))
	}
	must(im.Commit(s.Context()))
}

// addOtherKinds gives a graph one edge of each kind that is no follow.
func (s *site) addOtherKinds(g *graph.Graph) {
	must(g.ApplyEach(s.Context(), graph.NewChange(graph.Private, "shy", ""), graph.NewChange(graph.Follow, "hub", "shy"),
		graph.NewChange(graph.Block, "shy", "pest"), graph.NewChange(graph.Mute, "hub", "pest")))
}

// fillSmall creates one of each kind, called one.
func (s *site) fillSmall() {
	s.write(must(s.series.Create(s.Context(), "one", series.Settings{Duplicates: series.KeepSum})), 2, time.Minute, time.Second)
	s.importBans(must(s.lists.Create(s.Context(), "one", blocklist.Settings{})), "feed", 0, 20)
	s.subscribe("one")
	s.importStar(must(s.graphs.Create(s.Context(), "one", graph.Settings{})), "hub", 5)
}

func (s *site) subscribe(list string) {
	must(bansub.StoreOf(s.lists).Swap(s.Context(), list, "feed", "", `{"of":"`+list+`"}`))
}

// content is all that the stores' readers can tell, by store.
type content map[string][]string

func (s *site) content() content {
	s.Helper()
	all := content{}
	for _, name := range must(s.series.Stores(s.Context())) {
		all["store "+name] = must(s.readStore(name))
	}
	for _, name := range must(s.lists.Lists(s.Context())) {
		all["list "+name] = must(s.readList(name))
	}
	for _, name := range must(s.graphs.Graphs(s.Context())) {
		all["graph "+name] = must(s.readGraph(name))
	}
	return all
}

func (s *site) readStore(name string) ([]string, error) {
	ctx, store := s.Context(), s.series.Store(name)
	page, err := store.Range(ctx, series.RangeQuery{Span: series.AllTime()})
	if err != nil {
		return nil, err
	}
	settings := must(store.Settings(ctx))
	settings.Shards = 0
	lines := []string{fmt.Sprintf("%+v", settings)}
	for _, one := range page.Series {
		for _, p := range one.Points {
			lines = append(lines, fmt.Sprint(one.Series, " ", int64(p.Time), " ", math.Float64bits(p.Value)))
		}
	}
	// The test's values add up exactly in any order.
	for _, tier := range settings.Rollups {
		span := series.AllTime()
		if tier.Keep > 0 {
			span.From = series.At(s.Clock().Add(-tier.Keep))
		}
		answer := must(store.Aggregate(ctx, series.BucketQuery{
			Span: span, Step: series.Every(tier.Step), Aggregations: []series.Aggregation{series.Count, series.Sum, series.Min, series.Last},
		}))
		for _, b := range answer.Series {
			for i, at := range b.Starts {
				lines = append(lines, fmt.Sprint(tier.Step, b.Series, at, b.Values[0][i], b.Values[1][i], b.Values[2][i], b.Values[3][i]))
			}
		}
	}
	return lines, nil
}

func (s *site) readList(name string) ([]string, error) {
	var csv strings.Builder
	list := s.lists.List(name)
	if _, _, err := list.Export(s.Context(), &csv, blocklist.CSV, blocklist.Filter{}); err != nil {
		return nil, err
	}
	info := must(list.Info(s.Context()))
	lines := append(strings.Split(csv.String(), "\n"), fmt.Sprint(info.Settings, info.Revision, must(bansub.StoreOf(s.lists).Load(s.Context(), name))))
	for kind, key := range info.PlainSets {
		for _, member := range must(s.Redis.SMembers(s.Context(), key).Result()) {
			lines = append(lines, fmt.Sprint("member ", kind, member))
		}
	}
	slices.Sort(lines)
	return lines, nil
}

func (s *site) readGraph(name string) (lines []string, _ error) {
	g := s.graphs.Graph(name)
	err := g.AllEdges(s.Context(), func(e graph.Edge) error {
		lines = append(lines, fmt.Sprint(e))
		return nil
	})
	if err != nil {
		return nil, err
	}
	slices.Sort(lines)
	settings := must(g.Info(s.Context())).Settings
	settings.Shards = 0
	hub := must(g.Followers(s.Context(), "hub", graph.Query{Limit: 1000}))
	return append(lines, fmt.Sprint(settings, must(g.Counts(s.Context(), "hub")), hub.Links)), nil
}

func (s *site) history(list string) (lines []string) {
	for _, event := range must(s.lists.List(list).History(s.Context(), blocklist.HistoryQuery{})).Events {
		lines = append(lines, fmt.Sprintf("%+v", event))
	}
	return lines
}
