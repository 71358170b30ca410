package banindex

import (
	"encoding/binary"
	"iter"
	"math/bits"
	"slices"

	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

// own returns what the index has for a key itself, without the ranges that cover it.
func (x *Index) own(key ban.Key) (a Answer) {
	switch value := string(key[1:]); key.Tag() {
	case ban.TagUser:
		return x.User(value)
	case ban.TagDevice:
		return x.Device(value)
	case ban.TagIPv4:
		return x.ownIPv4(x.current.Load(), key.IPv4())
	case ban.TagIPv6:
		return x.ownIPv6(x.current.Load(), [16]byte([]byte(value)))
	default:
		x.mu.Lock()
		defer x.mu.Unlock()
		if i, found := x.findRange(key); found {
			a.Verdict = x.ranges[i].Verdict
		}
	}
	return a
}

// bans reports whether a key has a ban of its own at a time, even one that an allowance beats.
func (x *Index) bans(key ban.Key, now int64) bool {
	a := x.own(key)
	return a.BanUntil > now || a.InFilter
}

// All yields each key once with its verdict, which may be zero. It cannot list what a
// Bloom filter holds.
func (x *Index) All() iter.Seq2[ban.Key, ban.Verdict] {
	x.mu.Lock()
	v, ranges := x.current.Load(), slices.Clone(x.ranges)
	x.mu.Unlock()
	return func(yield func(ban.Key, ban.Verdict) bool) {
		more := true
		visit := func(key ban.Key, verdict ban.Verdict) { more = more && yield(key, verdict) }
		x.eachLoaded(func(key exact, verdict ban.Verdict) {
			if _, changed := v.recent[key.shard()][key]; !changed {
				visit(key.joined(), verdict)
			}
		})
		for _, shard := range v.recent {
			for key, verdict := range shard {
				visit(key.joined(), verdict)
			}
		}
		for _, r := range ranges {
			visit(r.key, r.Verdict)
		}
	}
}

// eachLoaded visits the exact values as they were loaded.
func (x *Index) eachLoaded(visit func(exact, ban.Verdict)) {
	for key, n := range x.ipv4.all {
		visit(exact{ban.TagIPv4, string(binary.BigEndian.AppendUint32(nil, key))}, x.verdicts[n])
	}
	for key, n := range x.ipv6.all {
		visit(exact{ban.TagIPv6, string(key[:])}, x.verdicts[n])
	}
	for id, n := range x.users.all {
		visit(exact{ban.TagUser, id}, x.verdicts[n])
	}
	for id, n := range x.devices.all {
		visit(exact{ban.TagDevice, id}, x.verdicts[n])
	}
	for high, block := range x.blocks {
		for i, word := range block.ids {
			for ; word != 0; word &= word - 1 {
				key := ban.NumberKey(high<<ban.BlockBits | uint64(i*64+bits.TrailingZeros64(word)))
				visit(exact{ban.TagUser, string(key[1:])}, ban.Verdict{BanUntil: ban.Never})
			}
		}
	}
}
