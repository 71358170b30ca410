package blocklist_test

import (
	"cmp"
	"flag"
	"maps"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/testkit/testproc"
)

var seed = flag.Uint64("seed", 1, "the seed of the model test")

type entryID struct {
	kind          blocklist.Kind
	value, source string
}

// model is the obvious blocklist, beside the real one.
type model struct {
	*site
	*rand.Rand
	variant
	entries map[entryID]blocklist.Entry
	// lists is the same list in two processes.
	lists  [2]*blocklist.List
	mirror *blocklist.Mirror
}

func TestRandomChangesMatchAModel(t *testing.T) {
	forEachVariant(t, func(t *testing.T, s *site, v variant, list *blocklist.List) {
		m := &model{site: s, Rand: rand.New(rand.NewPCG(*seed, 0)), variant: v, entries: map[entryID]blocklist.Entry{}}
		m.lists = [2]*blocklist.List{list, s.open().List("bans")}
		m.mirror = must(s.open().List("bans").Mirror(t.Context(), blocklist.MirrorOptions{}))
		for step := range 90 / testproc.Stride() {
			switch n := m.IntN(30); {
			case n < 24:
				m.change()
			case n < 27:
				m.load()
			case n < 29:
				m.clock.pass(time.Duration(m.IntN(40)) * time.Minute)
				maps.DeleteFunc(m.entries, func(_ entryID, e blocklist.Entry) bool { return !e.Expires.IsZero() && !e.Expires.After(m.clock.now()) })
			default:
				m.verify()
			}
			if step%15 == 14 {
				m.compareChecks()
			}
		}
		m.verify()
		s.wantQuietLog()
	})
}

func pick[T any](m *model, from ...T) T { return from[m.IntN(len(from))] }

func (m *model) list() *blocklist.List { return pick(m, m.lists[:]...) }

func (m *model) address() netip.Addr {
	if m.IntN(4) == 0 {
		return netip.AddrFrom16([16]byte{0x20, 1, 0xd, 0xb8, 7: byte(m.IntN(3)), 15: byte(m.IntN(40))})
	}
	return netip.AddrFrom4([4]byte{198, 18 + byte(m.IntN(2)), byte(m.IntN(4)), byte(m.IntN(100))})
}

func (m *model) single() (blocklist.Kind, string) {
	switch m.IntN(6) {
	case 0, 1:
		return blocklist.User, strconv.Itoa(3900 + m.IntN(400))
	case 2:
		return pick(m, blocklist.User, blocklist.Device), pick(m, "DevA", "deva", "DevA ", "007", "7", "18446744073709551615", "\xff\x00'")
	}
	return blocklist.IP, m.address().String()
}

func (m *model) value() (blocklist.Kind, string) {
	switch addr := m.address(); m.IntN(40) {
	case 0:
		return blocklist.IP, netip.PrefixFrom(addr, addr.BitLen()-pick(m, 2, 5, 8, 9, 16)).Masked().String()
	case 1:
		last := addr
		for range pick(m, 2, 6, 300) {
			last = last.Next()
		}
		return blocklist.IP, addr.String() + "-" + last.String()
	}
	return m.single()
}

func (m *model) entry(action blocklist.Action, source string, term time.Duration) blocklist.Entry {
	e := blocklist.Entry{Action: action, Source: source}
	e.Kind, e.Value = m.value()
	if term > 0 {
		e.Expires = m.clock.now().Add(term)
	}
	return e
}

func (m *model) term() time.Duration { return pick(m, 0, 0, 10*time.Minute, time.Hour) }

func (m *model) change() {
	ctx, term := m.t.Context(), m.term()
	e := m.entry(pick(m, blocklist.Ban, blocklist.Ban, blocklist.Allow, blocklist.Remove), pick(m, "a", "b"), term)
	c := blocklist.Change{Kind: e.Kind, Value: e.Value, Source: e.Source, For: term}
	var outcome blocklist.Outcome
	before := len(m.entries)
	switch e.Action {
	case blocklist.Remove:
		if ids := m.sortedIDs(); len(ids) > 0 {
			id := pick(m, ids...)
			c.Kind, c.Value = id.kind, id.value
		}
		c.For, c.Source = 0, pick(m, "", "a", "b")
		maps.DeleteFunc(m.entries, func(id entryID, _ blocklist.Entry) bool {
			return id == entryID{c.Kind, c.Value, cmp.Or(c.Source, id.source)}
		})
		outcome = must(m.list().Remove(ctx, c))
	case blocklist.Allow:
		m.entries[entryID{e.Kind, e.Value, e.Source}], outcome, before = e, must(m.list().Allow(ctx, c)), before+1
	default:
		m.entries[entryID{e.Kind, e.Value, e.Source}], outcome, before = e, must(m.list().Ban(ctx, c)), before+1
	}
	if len(outcome.Replaced) != before-len(m.entries) || outcome.Blocked != m.blocked(c.Kind, c.Value) || outcome.Unpublished != nil {
		m.t.Fatalf("%s %+v gave %+v", e.Action, c, outcome)
	}
}

func (m *model) sortedIDs() []entryID {
	return slices.SortedFunc(maps.Keys(m.entries), func(a, b entryID) int {
		return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.value, b.value), cmp.Compare(a.source, b.source))
	})
}

func (m *model) load() {
	source, replace, term := pick(m, "a", "b", "feed"), m.IntN(2) == 0, m.term()
	im := m.list().Import(blocklist.ImportOptions{Source: source, Replace: replace, Force: true})
	loaded := map[entryID]blocklist.Entry{}
	for range pick(m, 3, 60, 700) {
		e := m.entry(blocklist.Ban, source, term)
		loaded[entryID{e.Kind, e.Value, source}] = e
		if err := im.Add(e); err != nil {
			m.t.Fatal(err)
		}
	}
	before, kinds := len(m.entries), map[blocklist.Kind]bool{}
	for id := range loaded {
		kinds[id.kind] = true
	}
	maps.DeleteFunc(loaded, func(id entryID, _ blocklist.Entry) bool { return m.entries[id].Action == blocklist.Allow })
	maps.DeleteFunc(m.entries, func(id entryID, e blocklist.Entry) bool {
		return replace && id.source == source && kinds[id.kind] && e.Action == blocklist.Ban
	})
	maps.Copy(m.entries, loaded)
	r := must(im.Commit(m.t.Context()))
	if r.Added-r.Removed != len(m.entries)-before || r.Added+r.Changed+r.Renewed+r.Unchanged != len(loaded) || r.Unpublished != nil {
		m.t.Fatalf("an import of %d took the list from %d to %d, and reported %+v", len(loaded), before, len(m.entries), r)
	}
}

func bounds(value string) (first, last netip.Addr) {
	if prefix, err := netip.ParsePrefix(value); err == nil {
		bits := prefix.Addr().AsSlice()
		for i := prefix.Bits(); i < 8*len(bits); i++ {
			bits[i/8] |= 0x80 >> (i % 8)
		}
		last, _ = netip.AddrFromSlice(bits)
		return prefix.Addr(), last
	}
	from, to, _ := strings.Cut(value, "-")
	return netip.MustParseAddr(from), netip.MustParseAddr(cmp.Or(to, from))
}

func (m *model) blocked(kind blocklist.Kind, value string) (banned bool) {
	for id, e := range m.entries {
		covers := id.kind == kind && id.value == value
		if id.kind == blocklist.IP && kind == blocklist.IP && strings.ContainsAny(id.value, "/-") {
			first, last := bounds(id.value)
			from, to := bounds(value)
			covers = !from.Less(first) && !last.Less(to)
		}
		if covers && e.Action == blocklist.Allow {
			return false
		}
		banned = banned || covers
	}
	return banned
}

func visitorOf(kind blocklist.Kind, value string) blocklist.Visitor {
	switch kind {
	case blocklist.User:
		return blocklist.Visitor{User: value}
	case blocklist.Device:
		return blocklist.Visitor{Device: value}
	}
	return blocklist.Visitor{IP: netip.MustParseAddr(value)}
}

func (m *model) compareChecks() {
	ctx := m.t.Context()
	awaitRevision(m.t, m.mirror, m.list())
	for range 40 {
		kind, value := m.single()
		want, direct := m.blocked(kind, value), must(m.list().Check(ctx, kind, value))[0]
		if mirrored := m.mirror.Blocked(ctx, visitorOf(kind, value)); direct.Blocked != want || mirrored != want {
			m.t.Fatalf("%s %q: the model says %v, the mirror %v, and a check %+v", kind, value, want, mirrored, direct)
		}
	}
}

func (m *model) verify() {
	ctx := m.t.Context()
	wantSound(m.t, m.list(), len(m.entries))
	listed := map[entryID]blocklist.Entry{}
	for q, more := (blocklist.Query{Limit: 97}), true; more; more = q.Cursor != "" {
		page := must(m.list().Entries(ctx, q))
		for _, e := range page.Entries {
			id := entryID{e.Kind, e.Value, e.Source}
			if _, again := listed[id]; again {
				m.t.Fatalf("%+v is listed twice", e)
			}
			e.Created = time.Time{}
			listed[id] = e
		}
		q.Cursor = page.Next
	}
	if !maps.Equal(listed, m.entries) {
		m.t.Fatalf("the list has %d entries and the model %d, or they differ", len(listed), len(m.entries))
	}
	for kind, key := range must(m.list().Info(ctx)).PlainSets {
		want := map[string]struct{}{}
		for id := range m.entries {
			if id.kind == kind && !strings.ContainsAny(id.value, "/-") && m.blocked(kind, id.value) {
				want[id.value] = struct{}{}
			}
		}
		if got := must(m.client.SMembersMap(ctx, key).Result()); !maps.Equal(got, want) {
			m.t.Fatalf("the plain set of %s has %d members, and should have %d", kind, len(got), len(want))
		}
	}
}
