package banindex

import (
	"slices"
	"sync"

	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/blocklist/banpage"
)

// Stack is lists that have had one name, newest first. The first that bans or allows a
// value decides about it.
type Stack []*Index

// Push returns the stack with a newer list on top, and changes neither.
//
// Neighbours are merged, so a stack grows with its distinct keys and not with the number
// of lists. A Bloom filter cannot be merged, so each list that has one stays apart, once.
func (s Stack) Push(newer *Index, now int64) (pushed Stack) {
	older := slices.DeleteFunc(slices.Clone(s), func(x *Index) bool { return x.filters != nil && x.hasher == newer.hasher })
	pushed = Stack{newer}
	for _, x := range older {
		if last := &pushed[len(pushed)-1]; x.filters == nil && (*last).filters == nil {
			*last = merge(*last, x, now)
		} else {
			pushed = append(pushed, x)
		}
	}
	return pushed
}

// merge returns one index that has the unexpired bans and allowances of two. Within an
// index an allowance beats a ban, so the older allowances lose what the newer list bans.
func merge(newer, older *Index, now int64) *Index {
	b := NewBuilder(banpage.Format{})
	for _, x := range []*Index{newer, older} {
		for high := range x.blocks {
			b.x.blocks[high] = block{ids: new(bitmap)}
		}
	}
	allowedUntil := remainingAllowances(newer, older, now)
	add := func(key ban.Key, v ban.Verdict) {
		v.AllowUntil = max(v.AllowUntil, allowedUntil[key])
		delete(allowedUntil, key)
		v = unexpired(v, now)
		if v != (ban.Verdict{}) {
			b.add(key, terms{Verdict: v})
		}
	}
	for key, v := range newer.All() {
		if v != (ban.Verdict{}) {
			add(key, v.And(ban.Verdict{BanUntil: older.own(key).BanUntil}))
		}
	}
	for key, v := range older.All() {
		if newer.own(key) == (Answer{}) {
			add(key, ban.Verdict{BanUntil: v.BanUntil})
		}
	}
	for key := range allowedUntil {
		add(key, ban.Verdict{})
	}
	return b.Index()
}

// remainingAllowances returns until when older allows the keys of which newer bans no part.
// A range with a ban inside it is cut into the pieces around that.
func remainingAllowances(newer, older *Index, now int64) map[ban.Key]int64 {
	bannedAddresses := sync.OnceValue(func() ban.Set {
		var keys []ban.Key
		for key, v := range newer.All() {
			if key.Kind() == ban.IP && v.BanUntil > now {
				keys = append(keys, key)
			}
		}
		return ban.NewSet(keys)
	})
	allowedUntil := map[ban.Key]int64{}
	for key, v := range older.All() {
		if v.AllowUntil <= now || newer.bans(key, now) {
			continue
		}
		pieces := []ban.Key{key}
		if key.Kind() == ban.IP {
			if rest, cut := bannedAddresses().Subtract(key); cut {
				pieces = rest
			}
		}
		for _, piece := range pieces {
			allowedUntil[piece] = max(allowedUntil[piece], v.AllowUntil)
		}
	}
	return allowedUntil
}

func unexpired(v ban.Verdict, now int64) ban.Verdict {
	if v.BanUntil <= now {
		v.BanUntil = 0
	}
	if v.AllowUntil <= now {
		v.AllowUntil = 0
	}
	return v
}
