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
	"github.com/redoubt/redoubt/internal/blocklist/banpage"
)

// Index is safe for concurrent use.
type Index struct {
	// prefilter alone answers most checks.
	prefilter prefilter

	// The tables of exact values hold indexes into verdicts.
	verdicts []ban.Verdict
	ipv4     table[uint32]
	ipv6     table[[16]byte]
	users    map[string]uint32
	devices  map[string]uint32
	// blocks is the permanent bans of numeric ids, where those are dense.
	blocks map[uint64]*block

	hasher       ban.Hasher
	filterStarts []ban.Hash
	filters      []banpage.Filter

	current atomic.Pointer[version]

	// mu guards what checks do not read.
	mu           sync.Mutex
	ranges       []addressRange
	recentRanges map[ban.Key]ban.Verdict
	recentCount  int
	updates      int
}

// version is what updates change. Each makes a copy, and shares what it leaves alone.
type version struct {
	recent [256]map[exact]ban.Verdict
	spans  [sections]*spans
}

type block [1 << ban.BlockBits / 64]uint64

// exact is a key in two parts, which a check need not join.
type exact struct {
	tag  ban.Tag
	rest string
}

func (e exact) joined() ban.Key { return ban.Key(string(rune(e.tag)) + e.rest) }

// Answer is what an Index knows of a value.
type Answer struct {
	ban.Verdict
	// InFilter is set if the value may have a permanent ban that Verdict lacks.
	InFilter bool
}

// RulesOut reports, very quickly, that no entry covers a valid address. False tells nothing.
func (x *Index) RulesOut(addr netip.Addr) bool {
	if !addr.Is4() || x.filters != nil {
		return false
	}
	n := number(addr)
	return !x.prefilter.maybeSingle(n) && !x.prefilter.maybeInRange(n)
}

// Address looks up a valid address.
func (x *Index) Address(addr netip.Addr) (a Answer) {
	v, bits := x.current.Load(), addr.As16()
	if addr.Is4() || addr.Is4In6() {
		n := binary.BigEndian.Uint32(bits[12:])
		own := x.prefilter.maybeSingle(n) || x.filters != nil
		if own && !x.lookUpRecent(v, exact{ban.TagIPv4, string(bits[12:])}, &a) {
			a.Verdict = x.verdicts[x.ipv4.find(n).verdict]
		}
		if x.prefilter.maybeInRange(n) {
			a.Verdict = a.And(v.spans[bits[12]].at4(n))
		}
		return a
	}
	if !x.lookUpRecent(v, exact{ban.TagIPv6, string(bits[:])}, &a) {
		a.Verdict = x.verdicts[x.ipv6.find(bits).verdict]
	}
	a.Verdict = a.And(v.spans[sectionOf(addr)].at6(netip.AddrFrom16(bits)))
	return a
}

// User looks up a user.
func (x *Index) User(id string) (a Answer) {
	if x.lookUpRecent(x.current.Load(), exact{ban.TagUser, id}, &a) {
		return a
	}
	a.Verdict = x.verdicts[x.users[id]]
	if n, ok := ban.ParseNumber(id); ok {
		if b := x.blocks[n>>ban.BlockBits]; b != nil && b[n/64%uint64(len(b))]&(1<<(n%64)) != 0 {
			a.BanUntil = ban.Never
		}
	}
	return a
}

// Device looks up a device.
func (x *Index) Device(id string) (a Answer) {
	if !x.lookUpRecent(x.current.Load(), exact{ban.TagDevice, id}, &a) {
		a.Verdict = x.verdicts[x.devices[id]]
	}
	return a
}

var seed = maphash.MakeSeed()

func (e exact) shard() byte { return byte(maphash.String(seed, e.rest)) }

// lookUpRecent reports whether the key has changed since the load, and then sets
// its verdict. Otherwise it asks the filters.
func (x *Index) lookUpRecent(v *version, key exact, a *Answer) (found bool) {
	a.Verdict, found = v.recent[key.shard()][key]
	if !found && x.filters != nil {
		at := x.hasher.Sum(key.tag, key.rest)
		next, _ := slices.BinarySearch(x.filterStarts, at+1)
		a.InFilter = x.filters[next-1].Has(at)
	}
	return found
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
			r := newRange(v.Key, v.Verdict)
			x.prefilter.addRange(r)
			x.setRange(r)
			x.recentRanges[ban.Key(strings.Clone(string(v.Key)))] = v.Verdict
			clear(next.spans[sectionOf(r.first) : sectionOf(r.last)+1])
			continue
		}
		if v.Key.Tag() == ban.TagIPv4 {
			x.prefilter.addSingle(v.Key.IPv4())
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
