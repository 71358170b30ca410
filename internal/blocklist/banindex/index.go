// Package banindex is a blocklist in memory, shaped for checks that take no lock
// and allocate nothing.
//
// What was loaded never changes. Later changes to exact values go in small
// copy-on-write maps in front of it, and a change to a range rebuilds the sections
// of the address space that it touches. Checks see all of an update or none.
package banindex

import (
	"encoding/binary"
	"hash/maphash"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/blocklist/banhits"
	"github.com/redoubt/redoubt/internal/blocklist/banpage"
)

// Index is safe for concurrent use.
type Index struct {
	// prefilter alone answers most checks.
	prefilter prefilter

	// The tables of exact values hold the numbers of terms, which index verdicts and sources.
	verdicts       []ban.Verdict
	sources        []source
	sourceNames    []*banhits.Source
	ipv4           *addresses
	ipv6           table
	users, devices ids
	// blocks is the permanent bans of numeric ids, where those are dense.
	blocks map[uint64]block

	hasher       ban.Hasher
	filterStarts []ban.Hash
	filters      []banpage.Filter

	current atomic.Pointer[version]

	// mu guards what checks do not read.
	mu           sync.Mutex
	ranges       []*addressRange
	recentRanges map[ban.Key]ban.Verdict
	recentCount  int
	updates      int
}

// version is what updates change. Each makes a copy, and shares what it leaves alone.
type version struct {
	recent [256]map[exact]ban.Verdict
	spans  [sections]*spans
}

// source indexes sourceNames. Only a load from Redis or SQL tells an Index of sources.
type source uint16

const unknown source = 0

// block has a source if all its ids share one.
type block struct {
	ids    *bitmap
	source source
}

type bitmap [1 << ban.BlockBits / 64]uint64

// exact is a key in two parts, which a check need not join.
type exact struct {
	tag  ban.Tag
	rest string
}

func (e exact) joined() ban.Key { return ban.Key(string(rune(e.tag)) + e.rest) }

// Answer is what an Index knows of a value. It is small enough to stay in registers.
type Answer struct {
	ban.Verdict
	// InFilter is set if the value may have a permanent ban that Verdict lacks.
	InFilter bool

	// The ban that lasts longest is that of a range, if within is set, and else the value's own, of this source.
	source source
	within *addressRange
}

// Cause names the ban that an answer's BanUntil is of, as a direct check would. The key is
// empty for the value's own ban. The source may be [banhits.Unknown].
func (x *Index) Cause(a Answer) (within ban.Key, source *banhits.Source) {
	if a.within != nil {
		return a.within.key, x.sourceNames[a.within.source]
	}
	return "", x.sourceNames[a.source]
}

func (x *Index) answer(terms uint32, inFilter bool) Answer {
	return Answer{Verdict: x.verdicts[terms], InFilter: inFilter, source: x.sources[terms]}
}

// and adds the ranges around an address to what it has of its own.
func (a Answer) and(s *span) Answer {
	if s.BanUntil > a.BanUntil {
		a.within = s.longestBan
	}
	a.Verdict = a.And(s.Verdict)
	return a
}

// Address looks up an address. Its reads of the prefilter and the loaded addresses are close together,
// and neither needs the other's result, so that the processor waits for both at once.
func (x *Index) Address(addr netip.Addr) (a Answer) {
	if !addr.Is4() {
		return x.otherAddress(addr)
	}
	v, n := x.current.Load(), number(addr)
	word, hash := x.prefilter.single(n)
	inRange := x.prefilter.maybeInRange(n)
	switch mask := maskOf(hash); {
	case x.filters == nil && word.Load()&mask != mask:
	case x.filters == nil && !x.prefilter.maybeChanged(n):
		a = x.answer(x.ipv4.find(n), false)
	default:
		a = x.ownIPv4(v, n)
	}
	if inRange {
		a = a.and(v.spans[n>>24].at4(n))
	}
	return a
}

func (x *Index) otherAddress(addr netip.Addr) Answer {
	if addr.Is4In6() {
		return x.Address(addr.Unmap())
	} else if !addr.IsValid() {
		return Answer{}
	}
	v, bits := x.current.Load(), addr.As16()
	return x.ownIPv6(v, bits).and(v.spans[sections4+int(bits[0])].at6(netip.AddrFrom16(bits)))
}

func (x *Index) ownIPv4(v *version, addr uint32) Answer {
	a, changed := x.lookUpRecent(v, exact{ban.TagIPv4, string(binary.BigEndian.AppendUint32(make([]byte, 0, 4), addr))})
	if changed {
		return a
	}
	return x.answer(x.ipv4.find(addr), a.InFilter)
}

func (x *Index) ownIPv6(v *version, bits [16]byte) Answer {
	a, changed := x.lookUpRecent(v, exact{ban.TagIPv6, string(bits[:])})
	if changed {
		return a
	}
	return x.answer(x.ipv6.slotOf(bits).terms, a.InFilter)
}

// User looks up a user.
func (x *Index) User(id string) Answer {
	a, changed := x.lookUpRecent(x.current.Load(), exact{ban.TagUser, id})
	if changed {
		return a
	}
	if n, ok := ban.ParseNumber(id); ok {
		if b := x.blocks[n>>ban.BlockBits]; b.ids != nil && b.ids[n/64%uint64(len(b.ids))]&(1<<(n%64)) != 0 {
			a.BanUntil, a.source = ban.Never, b.source
			return a
		}
	}
	return x.answer(x.users.find(id), a.InFilter)
}

// Device looks up a device.
func (x *Index) Device(id string) Answer {
	a, changed := x.lookUpRecent(x.current.Load(), exact{ban.TagDevice, id})
	if changed {
		return a
	}
	return x.answer(x.devices.find(id), a.InFilter)
}

var seed = maphash.MakeSeed()

func (e exact) shard() byte { return byte(maphash.String(seed, e.rest)) }

// lookUpRecent reports whether the key has changed since the load, and then gives
// its verdict. Otherwise it asks the filters.
func (x *Index) lookUpRecent(v *version, key exact) (a Answer, found bool) {
	a.Verdict, found = v.recent[key.shard()][key]
	if !found && x.filters != nil {
		at := x.hasher.Sum(key.tag, key.rest)
		next, _ := slices.BinarySearch(x.filterStarts, at+1)
		a.InFilter = x.filters[next-1].Has(at)
	}
	return a, found
}

// Update gives keys their new verdicts, all at one moment.
func (x *Index) Update(verdicts []banpage.KeyVerdict) {
	if len(verdicts) == 0 {
		return
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.updates++
	next := *x.current.Load()
	var copied [len(next.recent)]bool
	for _, v := range verdicts {
		if v.Key.IsRange() {
			r := newRange(v.Key, terms{Verdict: v.Verdict})
			x.prefilter.addRange(r.key.Bounds())
			x.setRange(&r)
			x.recentRanges[r.key] = v.Verdict
			clear(next.spans[r.firstSection : r.lastSection+1])
			continue
		}
		if v.Key.Tag() == ban.TagIPv4 {
			x.prefilter.addChanged(v.Key.IPv4())
		}
		key := exact{v.Key.Tag(), strings.Clone(string(v.Key[1:]))}
		shard := key.shard()
		if !copied[shard] {
			own := make(map[exact]ban.Verdict, len(next.recent[shard])+1)
			maps.Copy(own, next.recent[shard])
			next.recent[shard], copied[shard] = own, true
		}
		if _, again := next.recent[shard][key]; !again {
			x.recentCount++
		}
		next.recent[shard][key] = v.Verdict
	}
	next.fillSpans(x.ranges)
	x.current.Store(&next)
}

// maxRecent bounds the maps that an update copies.
const maxRecent = 1 << 15

// NeedsReload reports whether so much has changed that the list should be loaded anew.
func (x *Index) NeedsReload() bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.recentCount+len(x.recentRanges) > maxRecent
}

func number(addr netip.Addr) uint32 {
	bits := addr.As4()
	return binary.BigEndian.Uint32(bits[:])
}
