package api_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/front/api"
	"github.com/redoubt/redoubt/internal/front/api/blocklistapi"
	"github.com/redoubt/redoubt/internal/front/api/graphapi"
	"github.com/redoubt/redoubt/internal/front/api/seriesapi"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/internal/testkit/sqltest"
	"github.com/redoubt/redoubt/internal/testkit/testproc"
	"github.com/redoubt/redoubt/series"
)

// process has the services behind both the commands and the routes.
type process struct {
	client redis.UniversalClient
	stores *series.DB
	series *seriesapi.Service
	block  *blocklistapi.Service
	graph  *graphapi.Service
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func errOf[T any](_ T, err error) error { return err }

func present() time.Time { return time.Date(2026, 1, 10, 0, 0, 0, 0, time.UTC) }

// open gives a process the service for one kind of store. It starts no upkeep, so nothing needs closing.
func open(ctx context.Context, kind string, client redis.UniversalClient, database *sql.DB, prefix string) process {
	p := process{client: client}
	quiet, patience := slog.New(slog.DiscardHandler), time.Nanosecond
	switch kind {
	case "series":
		p.stores = must(series.Open(ctx, client, series.Options{Prefix: prefix, NoUpkeep: true, Patience: patience, Clock: present, Logger: quiet}))
		p.series = seriesapi.New(p.stores, present)
	case "block":
		lists := must(blocklist.Open(ctx, client, blocklist.Options{Prefix: prefix, NoUpkeep: true, Patience: patience, Clock: present, Logger: quiet, SQL: database}))
		p.block = blocklistapi.New(lists, nil, nil)
	case "graph":
		graphs := must(graph.Open(ctx, client, graph.Options{Prefix: prefix, NoUpkeep: true, Patience: patience, Clock: present, Logger: quiet, SQL: database}))
		p.graph = graphapi.New(graphs, client, present)
	}
	return p
}

// contents describes all that a user can see of one kind of store.
func (p process) contents(ctx context.Context, kind string) string {
	var text strings.Builder
	switch kind {
	case "series":
		for _, name := range must(p.series.Stores(ctx)).Stores {
			settings, _ := p.stores.Store(name).Settings(ctx) // It is missing while it is dropped.
			points, _ := p.stores.Store(name).Count(ctx, series.Selector{}, series.AllTime())
			groups, _ := p.stores.Store(name).Groups(ctx)
			fmt.Fprintf(&text, "%s: %d points, retention %v, %d groups; ", name, points, settings.Retention, len(groups))
		}
	case "block":
		for _, name := range must(p.block.Lists(ctx)).Lists {
			fmt.Fprintf(&text, "%s: ", name)
			_, err := p.block.Export(ctx, name, blocklistapi.Export{}, &text)
			fmt.Fprint(&text, errors.Is(err, fault.ErrNotFound))
		}
	case "graph":
		for _, name := range must(p.graph.Graphs(ctx)).Graphs {
			info, _ := p.graph.Info(ctx, name, false)
			var export strings.Builder
			missing := errors.Is(p.graph.Export(ctx, name, graphapi.Export{}, &export), fault.ErrNotFound)
			fmt.Fprintf(&text, "%s: removing %v, missing %v, %q", name, info.Removing, missing, slices.Sorted(strings.Lines(export.String())))
		}
	}
	return text.String()
}

type request func(ctx context.Context, p process) error

func file(text string) api.File {
	return api.File{Name: "file", Open: func() io.ReadCloser { return io.NopCloser(strings.NewReader(text)) }}
}

func lines(n int, format string) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format+"\n", i)
	}
	return text.String()
}

func createStore(ctx context.Context, p process) error {
	return errOf(p.series.Create(ctx, "s", seriesapi.Changes{Shards: 2, Rollups: []string{"1h:forever"}}))
}

func importPoints(store string) request {
	return func(ctx context.Context, p process) error {
		source := file("series,time,value\n" + lines(4, "m%d,2026-01-01T00:00:00Z,1"))
		return errOf(p.series.Import(ctx, store, seriesapi.ImportOptions{}, source))
	}
}

func alterStore(store string) request {
	return func(ctx context.Context, p process) error {
		return errOf(p.series.Alter(ctx, store, seriesapi.Changes{Retention: "1d"}, series.AlterOptions{Force: true}))
	}
}

func joinGroup(ctx context.Context, p process) error {
	return errOf(p.series.Receive(ctx, "s", "g", seriesapi.Receive{Wait: "0s"}))
}

func createList(authority blocklist.Authority) request {
	return func(ctx context.Context, p process) error {
		return errOf(p.block.Create(ctx, "l", blocklist.Settings{Authority: authority}))
	}
}

func changeList(list string, action blocklist.Action) request {
	return func(ctx context.Context, p process) error {
		return errOf(p.block.Change(ctx, list, action, "", blocklistapi.Change{Kind: "ip", Value: "192.0.2.1"}))
	}
}

func importBans(list string, n int) request {
	return func(ctx context.Context, p process) error {
		return errOf(p.block.Import(ctx, list, blocklistapi.Import{FileOptions: blocklist.FileOptions{Kind: "user"}}, file(lines(n, "u%d"))))
	}
}

func dropList(ctx context.Context, p process) error {
	return errOf(p.block.Drop(ctx, "l", blocklistapi.Dropping{}))
}

func createGraph(authority string) request {
	return func(ctx context.Context, p process) error {
		return errOf(p.graph.Create(ctx, "g", graphapi.Settings{Authority: authority, Shards: 2}))
	}
}

func importFollows(name string) request {
	return func(ctx context.Context, p process) error {
		return errOf(p.graph.Import(ctx, name, graphapi.Import{}, file("follower,followee\n"+lines(4, "u%d,star"))))
	}
}

func dropGraph(ctx context.Context, p process) error { return errOf(p.graph.Drop(ctx, "g")) }

func removeUser(ctx context.Context, p process) error {
	return errOf(p.graph.Remove(ctx, "g", "star", nil))
}

func addToSet(key string) request {
	return func(ctx context.Context, p process) error { return p.client.SAdd(ctx, key, "u1").Err() }
}

var filledStore = []request{createStore, importPoints("s")}

// changes has every request that changes a store. Its name starts with the kind of store.
var changes = map[string]struct {
	given []request
	do    request
	// freesMemory is set if it must succeed at maxmemory, and waits if it waits for room.
	freesMemory, waits bool
	// says is how an error tells what it has changed, unless that is unknown.
	says string
}{
	"series create": {do: createStore, says: `store s was created`},
	"series alter":  {given: filledStore, do: alterStore("s"), freesMemory: true},
	"series alter of a default that does not exist": {do: alterStore("default")},
	"series drop": {given: filledStore, freesMemory: true, says: `store s is dropped`, do: func(ctx context.Context, p process) error {
		return errOf(p.series.Drop(ctx, "s"))
	}},
	"series delete": {given: filledStore, freesMemory: true, says: `deleted [1-9]`, do: func(ctx context.Context, p process) error {
		return errOf(p.series.Delete(ctx, "s", seriesapi.Delete{Scope: seriesapi.Scope{Selector: "{}", From: "2026-01-01", To: "now"}}))
	}},
	"series write that creates default": {says: `store default was created|[1-9] of 1 points stored`, do: func(ctx context.Context, p process) error {
		return p.stores.Store("default").Write(ctx, []series.Sample{{Series: must(series.NewID("m", nil)), Time: series.At(present())}})
	}},
	"series import":                      {given: filledStore[:1], do: importPoints("s"), says: `[1-9] points? stored in all`},
	"series import that creates default": {do: importPoints("default"), says: `store default was created|[1-9] points? stored in all`},
	"series group joined":                {given: filledStore, do: joinGroup, freesMemory: true},
	"series group removed": {given: []request{createStore, joinGroup}, freesMemory: true, do: func(ctx context.Context, p process) error {
		return errOf(p.series.RemoveGroup(ctx, "s", "g"))
	}},
	"series migrate": {given: filledStore, waits: true, says: `store new (was created|has)`, do: func(ctx context.Context, p process) error {
		return errOf(p.series.Migrate(ctx, "s", seriesapi.Migrate{To: "new", MigrateOptions: series.MigrateOptions{Layout: "zset"}}))
	}},
	"series adopt": {
		given: []request{func(ctx context.Context, p process) error {
			return p.client.ZAdd(ctx, "old:m", redis.Z{Score: 1767225600, Member: "1767225600:1"}).Err()
		}},
		waits: true, says: `store default (was created|has)`,
		do: func(ctx context.Context, p process) error {
			return errOf(p.series.Adopt(ctx, "default", seriesapi.Adopt{Pattern: "old:{name}"}, nil))
		},
	},

	"block create":                      {do: createList(blocklist.Redis), says: `list l was created`},
	"block create in SQL":               {do: createList(blocklist.SQL), says: `list l was created`},
	"block add that creates default":    {do: changeList("default", blocklist.Ban), says: `list default was created`},
	"block add in SQL":                  {given: []request{createList(blocklist.SQL)}, do: changeList("l", blocklist.Ban), freesMemory: true},
	"block remove":                      {given: []request{changeList("default", blocklist.Ban)}, do: changeList("default", blocklist.Remove), freesMemory: true},
	"block import that creates default": {do: importBans("default", 3), says: `list default was created`},
	"block import, staged":              {given: []request{createList(blocklist.Redis)}, do: importBans("l", 600)},
	"block adopt": {
		given: []request{createList(blocklist.Redis), addToSet("a:user"), addToSet("b:user")}, says: `its account has 1 added`,
		do: func(ctx context.Context, p process) error {
			return errOf(p.block.AdoptSets(ctx, "l", blocklistapi.Batch{}, p.client, "", []string{"a:user", "b:user"}))
		},
	},
	"block drop":        {given: []request{createList(blocklist.Redis), importBans("l", 3)}, do: dropList, freesMemory: true, says: `list l is dropped`},
	"block drop in SQL": {given: []request{createList(blocklist.SQL), importBans("l", 3)}, do: dropList, freesMemory: true, says: `list l is dropped`},

	"graph create":        {do: createGraph("redis"), says: `graph g was created`},
	"graph create in SQL": {do: createGraph("sql"), says: `graph g was created`},
	"graph follow that creates default": {says: `graph default was created`, do: func(ctx context.Context, p process) error {
		return errOf(p.graph.Follow(ctx, "default", "", graphapi.Change{Follower: "a", Followee: "b"}))
	}},
	"graph import":        {given: []request{createGraph("redis")}, do: importFollows("g"), says: `[1-9] of 4 changes are stored|the import is stored`},
	"graph import in SQL": {given: []request{createGraph("sql")}, do: importFollows("g"), says: `the import is stored`},
	"graph adopt": {
		given: []request{createGraph("redis"), addToSet("following:a")}, says: `the import is stored`,
		do: func(ctx context.Context, p process) error {
			return errOf(p.graph.Adopt(ctx, "g", graphapi.Adopt{Patterns: []string{"following:{id}"}}, nil))
		},
	},
	"graph remove":      {given: []request{createGraph("redis"), importFollows("g")}, do: removeUser, freesMemory: true, says: `removal of user star has begun`},
	"graph drop":        {given: []request{createGraph("redis"), importFollows("g")}, do: dropGraph, freesMemory: true, says: `graph g is dropped`},
	"graph drop in SQL": {given: []request{createGraph("sql"), importFollows("g")}, do: dropGraph, freesMemory: true, says: `graph g is dropped`},
}

// Each request meets each failure at each of its round trips. It must succeed, change nothing, or say
// what it changed.
func TestAFailureHasChangedNothingOrSaysWhat(t *testing.T) {
	var all sync.WaitGroup
	for name := range changes {
		all.Go(func() { t.Run(name, func(t *testing.T) { failEachStep(t, name) }) })
	}
	all.Wait()
}

// describe returns an error's message, and the account that a command prints before it.
func describe(err error) string {
	if partial, ok := errors.AsType[*api.ReportError[blocklistapi.Loaded]](err); ok {
		return fmt.Sprintf("%v; its account has %d added", err, partial.Report.Added)
	}
	return err.Error()
}

func failEachStep(t *testing.T, name string) {
	change, server := changes[name], redistest.Start(t)
	kind, _, _ := strings.Cut(name, " ")
	direct, hooked, s := server.Client(), server.Client(), new(injector)
	hooked.AddHook(s)
	setMaxmemory := func(bytes string) { must(direct.ConfigSet(t.Context(), "maxmemory", bytes).Result()) }

	runs := 0
	// try returns what a new process sees after a request.
	try := func(do request, u failure, at int) (after string, err error) {
		runs++
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		prefix := fmt.Sprint("run", runs)
		var database *sql.DB
		if strings.HasSuffix(name, "SQL") {
			// Not shared: SQLite reads every prefix's schema again for each table that a migration renames.
			database = sqltest.New(t, sqlx.SQLite).Open()
			defer database.Close()
		}
		s.arm(0)
		s.failure, s.fill, s.cancel, s.refused = u, func() { setMaxmemory("1") }, cancel, func() {}
		if change.waits {
			s.refused = func() { time.AfterFunc(10*time.Millisecond, cancel) }
		}
		if change.given != nil {
			setup := open(ctx, kind, direct, database, prefix)
			for _, step := range change.given {
				must(0, step(ctx, setup))
			}
		}
		p := open(ctx, kind, hooked, database, prefix)
		s.arm(at)
		err = do(ctx, p)
		setMaxmemory("0")
		return open(t.Context(), kind, direct, database, prefix).contents(t.Context(), kind), err
	}

	before := must(try(func(context.Context, process) error { return nil }, down, 0))
	says := regexp.MustCompile(change.says)
	done, err := try(change.do, down, 0)
	if err != nil || done == before {
		t.Fatalf("with no failure it gave %v, and went from %q to %q", err, before, done)
	}
	for _, u := range []failure{full, down, unanswered, interrupted} {
		// A long request's later steps are sampled.
		for at, reached := 1, true; reached; at += (1 + at/16) * testproc.Stride() {
			after, err := try(change.do, u, at)
			reached = s.reached()
			said := errors.Is(err, fault.ErrOutcomeUnknown) && u != full ||
				err != nil && change.says != "" && says.MatchString(describe(err))
			switch {
			case err == nil && after != done:
				t.Errorf("%s at step %d: it succeeded, and left %.200q", u, at, after)
			case err == nil:
			case u == full && change.freesMemory:
				t.Errorf("%s at step %d: it must work then, and gave %v", u, at, err)
			case u == full && at == 1 && after != before:
				t.Errorf("at maxmemory it gave %q, and left %.200q", err, after)
			case after != before && !said:
				t.Errorf("%s at step %d: it gave %q, and left %.200q", u, at, err, after)
			case after == before && said && !errors.Is(err, fault.ErrOutcomeUnknown):
				t.Errorf("%s at step %d: it gave %q, but changed nothing", u, at, err)
			}
		}
	}
}
