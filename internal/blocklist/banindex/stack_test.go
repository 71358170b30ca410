package banindex

import (
	"slices"
	"testing"

	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/blocklist/banpage"
)

// decide returns the first verdict that is in force at a time.
func decide(now int64, verdicts ...ban.Verdict) (banned, allowed bool) {
	for _, v := range verdicts {
		if v.AllowUntil > now || v.BanUntil > now {
			return v.Blocks(now), !v.Blocks(now)
		}
	}
	return false, false
}

func (s Stack) verdicts(key ban.Key) (verdicts []ban.Verdict) {
	for _, x := range s {
		a := x.own(key)
		if key.Kind() == ban.IP {
			addr, _ := key.Bounds()
			a = x.Address(addr)
		}
		if a.InFilter {
			a.BanUntil = ban.Never
		}
		verdicts = append(verdicts, a.Verdict)
	}
	return verdicts
}

func TestAStackAnswersAsItsListsWouldOneByOne(t *testing.T) {
	const now = 100
	terms := []ban.Verdict{
		forever, forever, {BanUntil: now}, {BanUntil: now + 1},
		{AllowUntil: now}, {AllowUntil: ban.Never}, {BanUntil: ban.Never, AllowUntil: now + 1},
	}
	for seed := range uint64(10) {
		u := newUniverse(t, seed)
		values := slices.Clone(u.ids)
		for _, addr := range slices.Concat(u.families[:]...) {
			values = append(values, ban.RangeKey(addr, addr))
		}
		var stack Stack
		var models []model
		for _, name := range []string{"set", "bitmap", "set", "bitmap", "filter", "set", "bitmap"} {
			m := model{}
			for range 12 {
				m[u.key()] = terms[u.IntN(len(terms))]
			}
			x := m.load(t, formats[name])
			for range 4 {
				change := banpage.KeyVerdict{Key: u.key(), Verdict: []ban.Verdict{{}, forever}[u.IntN(2)]}
				m[change.Key] = change.Verdict
				x.Update([]banpage.KeyVerdict{change})
			}
			stack, models = stack.Push(x, now), slices.Insert(models, 0, m)
			for _, key := range values {
				var verdicts []ban.Verdict
				for _, m := range models {
					verdicts = append(verdicts, m.verdict(key))
				}
				banned, allowed := decide(now, stack.verdicts(key)...)
				if wantBanned, wantAllowed := decide(now, verdicts...); banned != wantBanned || allowed != wantAllowed {
					t.Fatalf("seed %d, after %d lists: %s is banned %t and allowed %t by %v", seed, len(models), key.Value(), banned, allowed, verdicts)
				}
			}
		}
		if len(stack) != 3 {
			t.Fatalf("the lists on either side of a filter make %d indexes", len(stack))
		}
		if again := stack.Push(model{}.load(t, formats["filter"]), now); len(again) != 2 {
			t.Fatalf("a filter that came twice leaves %d indexes", len(again))
		}
	}
}
