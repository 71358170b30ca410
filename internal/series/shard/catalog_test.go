package shard

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/series/catalog"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

// catalogHarness is a store of one shard, of which only the catalog is used.
type catalogHarness struct {
	*testing.T
	server *redistest.Server
	redis  *redis.Client
	keys   keys
}

func newCatalogHarness(t *testing.T) catalogHarness {
	t.Parallel()
	server := redistest.Start(t)
	h := catalogHarness{T: t, server: server, redis: server.Client()}
	s := h.process()
	h.keys = s.keys
	h.check(s.set.Create(t.Context(), "{}"))
	return h
}

// process returns the shard as a new process has it.
func (h catalogHarness) process() *Shard { return h.processOn(h.redis) }

func (h catalogHarness) processOn(client *redis.Client) *Shard {
	return NewSet(Config{
		Client:   &redisx.Client{Redis: client, Ack: redisx.Ack{Primary: true}, Patience: time.Minute},
		Keyspace: "rd", Store: "s", Identity: "0123456789abcdef", Tuning: DefaultTuning, Logger: slog.New(slog.DiscardHandler),
		Rules: func() Rules { return Rules{} }, Now: func() int64 { return 0 },
		UpgradeRecord: func(context.Context) (string, error) { return "{}", nil },
	}, []string{"t"}).shards[0]
}

func (h catalogHarness) check(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

// hosts returns the 40 series of each of some hosts.
func (h catalogHarness) hosts(first, count int) (ids []labels.ID) {
	for n := 40 * first; n < 40*(first+count); n++ {
		id, err := labels.Parse(fmt.Sprintf(`m%d{host="h%d",zone="z%d"}`, n%40, n/40, n/40%3))
		h.check(err)
		ids = append(ids, id)
	}
	return ids
}

func (h catalogHarness) register(s *Shard, ids []labels.ID) {
	h.Helper()
	h.check(s.register(h.Context(), ids, redisx.Grows))
}

func (h catalogHarness) edit(s *Shard, ids []labels.ID, change func(*catalog.Slot)) {
	h.Helper()
	h.check(s.withLease(h.Context(), func(c *compactor) error {
		var refs []uint32
		for _, id := range ids {
			if ref, listed := c.catalog.lookup(id); listed {
				refs = append(refs, ref)
			}
		}
		return c.editSlots(h.Context(), refs, func(_ uint32, slot *catalog.Slot) { change(slot) })
	}))
}

func freeSlot(slot *catalog.Slot) { *slot = catalog.Slot{} }

// expect checks that a process selects those of all that the selector picks.
func (h catalogHarness) expect(s *Shard, text string, all []labels.ID) {
	h.Helper()
	selector, err := labels.ParseSelector(text)
	h.check(err)
	got, err := s.set.Select(h.Context(), selector)
	h.check(err)
	want := slices.DeleteFunc(slices.Clone(all), func(id labels.ID) bool { return !selector.Matches(h.Context(), id) })
	slices.SortFunc(want, labels.Compare)
	if !slices.Equal(got, want) {
		h.Fatalf("%s picks %d series, want %d:\n%.500v", text, len(got), len(want), fmt.Sprint(got))
	}
}

// save returns a function that takes Redis back to this moment, as a failover can.
func (h catalogHarness) save() (rollBack func()) {
	ctx, dumps := h.Context(), map[string]string{}
	for _, key := range h.redis.Keys(ctx, "*").Val() {
		dumps[key] = h.redis.Dump(ctx, key).Val()
	}
	return func() {
		h.check(h.redis.FlushAll(ctx).Err())
		for key, dump := range dumps {
			h.check(h.redis.Restore(ctx, key, 0, dump).Err())
		}
	}
}

func TestMirrorsAgreeWithASetOfSeries(t *testing.T) {
	h, ctx, random := newCatalogHarness(t), t.Context(), rand.New(rand.NewPCG(1, 1))
	const hosts = 260
	model := map[labels.ID]bool{}
	note := func(ids []labels.ID) {
		for _, id := range ids {
			model[id] = true
		}
	}
	retirer := h.process()
	h.register(retirer, h.hosts(0, hosts-60))
	note(h.hosts(0, hosts-60))
	rollBack, saved := h.save(), maps.Clone(model)
	processes, narrowSteps := []*Shard{h.process(), h.process(), h.process(), h.process()}, 0
	for range 600 {
		i, host := random.IntN(len(processes)), random.IntN(hosts)
		s, ids := processes[i], h.hosts(host, 1)
		few := ids[random.IntN(3):][:1+random.IntN(3)]
		switch step := random.IntN(40); {
		case step < 10:
			batch := s.set.NewBatch()
			for _, id := range slices.Concat(few, few[:1], few) {
				batch.Add(id, 0, 0)
			}
			h.check(errors.Join(batch.Append(ctx)...))
			note(few)
		case step < 12:
			ids = h.hosts(host, 1+random.IntN(8))
			h.register(s, ids)
			note(ids)
		case step < 14:
			h.edit(retirer, ids, func(slot *catalog.Slot) { slot.Retiring = true })
		case step < 19:
			ids = ids[random.IntN(2)*30:]
			h.edit(retirer, ids, freeSlot)
			for _, id := range ids {
				delete(model, id)
			}
		case step < 30:
			h.expect(s, fmt.Sprintf(`{host="h%d",__name__!="m7"}`, host), slices.Collect(maps.Keys(model)))
		case step < 31:
			h.expect(s, `m1{zone!~"z1"}`, slices.Collect(maps.Keys(model)))
		case step < 32:
			rollBack, saved = h.save(), maps.Clone(model)
		case step < 34:
			rollBack()
			model = maps.Clone(saved)
		default:
			processes[i] = h.process()
		}
		// Whatever a current mirror says of a series must be what a complete one says.
		h.check(errors.Join(s.updateCatalog(ctx), retirer.refreshCatalog(ctx)))
		if n := retirer.catalog.len(); n != len(model) {
			t.Fatalf("the catalog has %d series, want %d", n, len(model))
		}
		for _, id := range h.hosts(host, 1) {
			want, _ := retirer.catalog.lookup(id)
			if ref, listed := s.catalog.lookup(id); listed && ref != want || listed != model[id] && s.catalog.coversSeries(id) {
				t.Fatalf("%s is listed %t at %d, want %t at %d", id, listed, ref, model[id], want)
			}
		}
		if !s.catalog.complete {
			narrowSteps++
		}
	}
	h.expect(h.process(), "{}", slices.Collect(maps.Keys(model)))
	if narrowSteps < 200 {
		t.Errorf("only %d steps had an incomplete mirror", narrowSteps)
	}
}

func TestAMirrorBecomesCompleteAfterAFewNarrowCalls(t *testing.T) {
	h := newCatalogHarness(t)
	all := h.hosts(0, 1000) // Their filters are in two groups.
	h.register(h.process(), all)
	s := h.process()
	for n := range maxScans + 1 {
		for range 2 {
			h.expect(s, fmt.Sprintf(`{host="h%d"}`, 240*n), all)
		}
		if s.catalog.complete != (n == maxScans) {
			t.Fatalf("after %d selectors, complete is %t", n+1, s.catalog.complete)
		}
	}
}

func TestLostOrDamagedFiltersRuleNothingOut(t *testing.T) {
	h, ctx := newCatalogHarness(t), t.Context()
	all, key := h.hosts(0, 100), h.keys.filters(0)
	h.register(h.process(), all)
	damaged := h.redis.HGet(ctx, key, "2").Val()
	damaged = damaged[:4] + strings.Repeat("\x00", len(damaged)-8) + damaged[len(damaged)-4:]
	for i, damage := range [][]any{{"hset", key, "2", damaged}, {"hdel", key, "2"}, {"del", key}, {"set", key, "text"}} {
		h.check(h.redis.Do(ctx, damage...).Err())
		all = append(all, h.hosts(100+i, 1)[0])
		h.register(h.process(), all[len(all)-1:])
		h.expect(h.process(), `{host="h7"}`, all)
	}
}

func TestARetiredSeriesIsInNoPageOrFilterAndItsRoomIsReused(t *testing.T) {
	h, ctx := newCatalogHarness(t), t.Context()
	s, gone := h.process(), h.hosts(4, 1)
	h.register(s, h.hosts(0, 100))
	h.edit(s, gone, freeSlot)
	stored, err := catalog.Decode([]byte(h.redis.Get(ctx, h.keys.page(1)).Val()))
	h.check(err)
	filter := slices.Collect(catalog.Filters([]byte(h.redis.HGet(ctx, h.keys.filters(0), "1").Val())))[0]
	if text := fmt.Sprint(stored.Slots()); strings.Contains(text, `"h4"`) || !strings.Contains(text, `"h5"`) || filter.Passes(catalog.ProbeOfSeries(gone[0])) {
		t.Errorf("the page or its filter still has the host: %s", text)
	}
	brief, id := h.process(), h.hosts(100, 1)[0]
	h.register(brief, []labels.ID{id})
	if ref, _ := brief.catalog.lookup(id); pageOf(ref) != 1 || brief.catalog.complete {
		t.Errorf("the next series got ref %d, and complete is %t", ref, brief.catalog.complete)
	}
}

func TestAdmitCountsSeriesThatItsMirrorLacks(t *testing.T) {
	h := newCatalogHarness(t)
	all := h.hosts(0, 100)
	h.register(h.process(), all)
	for i, c := range []struct{ limit, refused int }{{4001, 1}, {4001, 2}, {100_000, 0}} {
		s := h.process()
		verdicts, err := s.set.Admit(t.Context(), slices.Values(append(h.hosts(100+i, 1)[:2], all[0])), c.limit)
		h.check(err)
		maps.DeleteFunc(verdicts, func(_ labels.ID, refused bool) bool { return !refused })
		if len(verdicts) != c.refused || verdicts[all[0]] || s.catalog.complete != (c.refused > 0) {
			t.Errorf("a limit of %d refused %v, and complete is %t", c.limit, verdicts, s.catalog.complete)
		}
	}
}

func TestOldPagesAreReadAndThenRewritten(t *testing.T) {
	h, ctx := newCatalogHarness(t), t.Context()
	all, pages := h.hosts(0, 224), 0
	for ids := range slices.Chunk(all, pageSize) {
		stored := []byte{1}
		for i, id := range ids {
			stored = wire.AppendBytes(append(stored, byte(i)), id.Key())
		}
		h.check(h.redis.Set(ctx, h.keys.page(pages), wire.Seal(stored, 0), 0).Err())
		pages++
	}
	h.check(h.redis.HSet(ctx, h.keys.marker(), "pages", pages).Err())
	h.expect(h.process(), `{host="h7"}`, all)

	// The first process is cut off before its second call.
	proxy := redistest.StartProxy(t, h.server.Addr)
	held, _ := proxy.Hold(func(request []byte) bool {
		return strings.Contains(string(request), h.keys.manifest(pages-1)+"\r\n")
	})
	first := &compactor{Shard: h.processOn(proxy.Client())}
	h.check(first.refreshCatalog(ctx))
	dying, die := context.WithCancel(ctx)
	go func() { <-held; die(); proxy.Cut() }()
	filters := func() int { return int(h.redis.HLen(ctx, h.keys.filters(0)).Val()) }
	if err := first.rewriteOldPages(dying); err == nil || filters() != pagesPerEdit {
		t.Fatalf("the first process rewrote %d pages, with error %v", filters(), err)
	}
	h.expect(h.process(), `{host="h223"}`, all)

	h.check(h.process().withLease(ctx, func(*compactor) error { return nil }))
	s := h.process()
	h.expect(s, "{}", all)
	if s.catalog.table.HasOld() || filters() != pages {
		t.Errorf("%d of %d pages were rewritten", filters(), pages)
	}
}

// overtaken is a hook that has another process revise the catalog before each call.
type overtaken struct{ overtake func() }

func (overtaken) DialHook(next redis.DialHook) redis.DialHook          { return next }
func (overtaken) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }

func (o overtaken) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, commands []redis.Cmder) error {
		o.overtake()
		return next(ctx, commands)
	}
}

func TestAProcessThatLosesEveryRaceGetsATurn(t *testing.T) {
	for name, sameSeries := range map[string]bool{"and takes it": false, "and gives it up": true} {
		t.Run(name, func(t *testing.T) {
			h, ctx := newCatalogHarness(t), t.Context()
			quick, client, wanted := h.process(), h.server.Client(), h.hosts(0, 1)
			slow := h.processOn(client)
			h.check(slow.refreshCatalog(ctx))
			hasTurn := func() bool { return h.redis.HExists(ctx, h.keys.marker(), "turn").Val() }
			var races, turns atomic.Int64
			client.AddHook(overtaken{func() {
				if hasTurn() {
					turns.Add(1)
					return
				}
				if races.Add(1) > 20 {
					t.Fatal("the slow process is starving")
				}
				h.register(quick, h.hosts(int(races.Load()), 1))
				if sameSeries && slow.catalog.len() > 0 {
					h.register(quick, wanted)
				}
			}})
			h.check(slow.registerOptimistically(ctx, wanted, redisx.Grows))
			if turns.Load() == 0 || hasTurn() {
				t.Errorf("%d calls were made in turn, and the turn is still held: %t", turns.Load(), hasTurn())
			}
			h.expect(quick, `{host="h0"}`, wanted)
		})
	}
}

func TestOthersWaitForATurnOnlyUntilItEnds(t *testing.T) {
	h, ctx := newCatalogHarness(t), t.Context()
	ends := h.redis.Time(ctx).Val().Add(turnTerm / 2).UnixMilli()
	h.check(h.redis.HSet(ctx, h.keys.marker(), "turn", "dead", "turn_until", ends).Err())
	h.register(h.process(), h.hosts(0, 1))
	if now := h.redis.Time(ctx).Val().UnixMilli(); now < ends || h.redis.HExists(ctx, h.keys.marker(), "turn").Val() {
		t.Errorf("the series were added at %d, and the turn lasted until %d", now, ends)
	}
}

func TestProcessesThatRegisterAtOnceListEachSeriesOnce(t *testing.T) {
	h := newCatalogHarness(t)
	const hosts = 60
	all := h.hosts(0, hosts)
	h.check(concurrently([]int{1, 7, 11, 13, 17, 19}, func(stride int) (err error) {
		s := h.process()
		for n := 0; n < hosts && err == nil; n++ {
			err = s.registerOptimistically(t.Context(), all[n*stride%hosts*40:][:40], redisx.Grows)
		}
		return err
	}))
	h.expect(h.process(), "{}", all)
}
