package banindex

import (
	"encoding/binary"
	"iter"
	"math"
	"slices"

	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/blocklist/banpage"
)

// Hasher returns that of the list.
func (x *Index) Hasher() ban.Hasher { return x.hasher }

// Updates counts the calls of Update that have changed anything.
func (x *Index) Updates() int {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.updates
}

// Changes returns the present verdict of each key that has been updated since the load.
func (x *Index) Changes() []banpage.KeyVerdict {
	x.mu.Lock()
	v, changes := x.current.Load(), make([]banpage.KeyVerdict, 0, x.recentCount+len(x.recentRanges))
	for key, verdict := range x.recentRanges {
		changes = append(changes, banpage.KeyVerdict{Key: key, Verdict: verdict})
	}
	x.mu.Unlock()
	for _, shard := range v.recent {
		for key, verdict := range shard {
			changes = append(changes, banpage.KeyVerdict{Key: key.joined(), Verdict: verdict})
		}
	}
	return changes
}

// AppendLoaded appends what was loaded, as docs/internals/blocklists.md describes. Its
// ranges may be newer than that. [Decode] and an Update with any later Changes give
// an Index with the same answers, which knows no sources.
func (x *Index) AppendLoaded(buf []byte) []byte {
	buf = appendCount(buf, len(x.verdicts)-1)
	for _, v := range x.verdicts[1:] {
		buf = appendVerdict(buf, v)
	}
	buf = appendCount(buf, count(x.ipv4.all))
	for addr, verdict := range x.ipv4.all {
		buf = binary.AppendUvarint(binary.LittleEndian.AppendUint32(buf, addr), uint64(verdict))
	}
	buf = appendCount(buf, count(x.ipv6.all))
	for addr, verdict := range x.ipv6.all {
		buf = binary.AppendUvarint(append(buf, addr[:]...), uint64(verdict))
	}
	for _, ids := range []*ids{&x.users, &x.devices} {
		buf = appendCount(buf, ids.count())
		for id, verdict := range ids.all {
			buf = binary.AppendUvarint(wire.AppendBytes(buf, id), uint64(verdict))
		}
	}
	buf = appendCount(buf, len(x.blocks))
	for n, block := range x.blocks {
		buf = binary.AppendUvarint(buf, n)
		for _, word := range block.ids {
			buf = binary.LittleEndian.AppendUint64(buf, word)
		}
	}
	buf = appendCount(buf, len(x.filters))
	for i, filter := range x.filters {
		buf = filter.Append(binary.AppendUvarint(buf, uint64(x.filterStarts[i])))
	}

	x.mu.Lock()
	defer x.mu.Unlock()
	buf = appendCount(buf, len(x.ranges))
	for _, r := range x.ranges {
		buf = appendVerdict(wire.AppendBytes(buf, string(r.key)), r.Verdict)
	}
	return buf
}

func count[K any](all iter.Seq2[K, uint32]) (n int) {
	for range all {
		n++
	}
	return n
}

func appendCount(buf []byte, n int) []byte { return binary.AppendUvarint(buf, uint64(n)) }

func appendVerdict(buf []byte, v ban.Verdict) []byte {
	return binary.AppendUvarint(binary.AppendUvarint(buf, uint64(v.BanUntil)), uint64(v.AllowUntil))
}

// Decode reads what AppendLoaded wrote of a list with the given hasher.
func Decode(data []byte, hasher ban.Hasher) (*Index, error) {
	b := NewBuilder(banpage.Format{Hasher: hasher})
	x, r := b.x, wire.NewReader(data)
	// each reads a count, and then so many items.
	each := func(item func()) {
		for n := r.Count(len(r.Rest())); n > 0 && r.Err() == nil; n-- {
			item()
		}
	}
	number := func() uint32 { return uint32(r.Count(len(x.verdicts) - 1)) }
	verdict := func() ban.Verdict {
		return ban.Verdict{BanUntil: int64(r.Uvarint() & math.MaxInt64), AllowUntil: int64(r.Uvarint() & math.MaxInt64)}
	}
	each(func() { x.verdicts, x.sources = append(x.verdicts, verdict()), append(x.sources, unknown) })
	each(func() { b.ipv4 = append(b.ipv4, address{r.Uint32(), number()}) })
	each(func() {
		var key [16]byte
		copy(key[:], r.Take(len(key)))
		b.ipv6 = append(b.ipv6, slot{key, number()})
	})
	for _, ids := range []*ids{&x.users, &x.devices} {
		each(func() {
			if id := r.Bytes(); len(id) > 0 && len(id) <= ban.MaxValueBytes {
				ids.add(string(id), number())
			} else {
				r.Fail()
			}
		})
	}
	each(func() {
		ids := new(bitmap)
		x.blocks[r.Uvarint()] = block{ids: ids}
		for i := range ids {
			ids[i] = r.Uint64()
		}
	})
	each(func() {
		x.filterStarts = append(x.filterStarts, ban.Hash(r.Uvarint()))
		x.filters = append(x.filters, banpage.ReadFilter(&r))
	})
	if x.filters != nil && (x.filterStarts[0] != 0 || !slices.IsSorted(x.filterStarts)) {
		r.Fail()
	}
	each(func() {
		if key := ban.Key(r.Bytes()); key.Valid() && key.IsRange() {
			b.ranges = append(b.ranges, newRange(key, terms{Verdict: verdict()}))
		} else {
			r.Fail()
		}
	})
	if err := r.Close(); err != nil {
		return nil, err
	}
	return b.Index(), nil
}
