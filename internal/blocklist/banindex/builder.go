package banindex

import (
	"math"
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/blocklist/banhits"
	"github.com/redoubt/redoubt/internal/blocklist/banpage"
)

// Builder makes an Index of all of a list's pages.
type Builder struct {
	x        *Index
	filtered bool
	numbers  map[terms]uint32
	sources  map[string]source
	ipv4     []address
	ipv6     []slot
	ranges   []addressRange
}

// terms is what values share: a verdict, and the source of the ban that lasts longest.
type terms struct {
	ban.Verdict
	source source
}

// NewBuilder starts an Index of a list with the given format.
func NewBuilder(format banpage.Format) *Builder {
	return &Builder{
		x: &Index{
			hasher: format.Hasher, verdicts: []ban.Verdict{{}}, sources: []source{unknown}, sourceNames: []*banhits.Source{banhits.Unknown},
			blocks: map[uint64]block{}, recentRanges: map[ban.Key]ban.Verdict{},
		},
		filtered: format.ErrorRate > 0,
		numbers:  map[terms]uint32{{}: 0},
		sources:  map[string]source{"": unknown},
	}
}

// Add takes the next page, which starts at the given hash.
func (b *Builder) Add(start ban.Hash, page banpage.Page) {
	x := b.x
	if b.filtered {
		x.filterStarts, x.filters = append(x.filterStarts, start), append(x.filters, page.Filter)
	}
	var t terms
	// A key's entries are in the order of their sources, which also settles a tie in a direct check.
	for i, e := range page.Entries {
		if e.Action == ban.Ban && e.Expires > t.BanUntil {
			t.source = b.sourceCalled(e.Source)
		}
		t.Verdict = t.And(e.Verdict())
		if i+1 == len(page.Entries) || page.Entries[i+1].Key != e.Key {
			b.add(e.Key, t)
			t = terms{}
		}
	}
}

func (b *Builder) sourceCalled(name string) source {
	s, known := b.sources[name]
	if !known && len(b.x.sourceNames) <= math.MaxUint16 {
		s, name = source(len(b.x.sourceNames)), strings.Clone(name)
		b.sources[name], b.x.sourceNames = s, append(b.x.sourceNames, banhits.NewSource(name))
	}
	return s
}

// add takes each key once.
func (b *Builder) add(key ban.Key, t terms) {
	switch key.Tag() {
	case ban.TagIPv4:
		b.ipv4 = append(b.ipv4, address{key.IPv4(), b.number(t)})
	case ban.TagIPv6:
		b.ipv6 = append(b.ipv6, slot{[16]byte([]byte(key[1:])), b.number(t)})
	case ban.TagUser:
		b.addUser(key, t)
	case ban.TagDevice:
		b.x.devices.add(string(key[1:]), b.number(t))
	default:
		b.ranges = append(b.ranges, newRange(key, t))
	}
}

// addUser puts a permanent ban of a numeric id in a block, if the list is a bitmap or has that block.
func (b *Builder) addUser(key ban.Key, t terms) {
	n, numeric := key.Number()
	held, exists := b.x.blocks[n>>ban.BlockBits]
	if !numeric || t.Verdict != (ban.Verdict{BanUntil: ban.Never}) || !exists && !b.x.hasher.Blocks {
		b.x.users.add(string(key[1:]), b.number(t))
		return
	}
	if !exists {
		held = block{new(bitmap), t.source}
	} else if held.source != t.source {
		held.source = unknown
	}
	held.ids[n/64%uint64(len(held.ids))] |= 1 << (n % 64)
	b.x.blocks[n>>ban.BlockBits] = held
}

func (b *Builder) number(t terms) uint32 {
	x := b.x
	if last := len(x.verdicts) - 1; t == (terms{x.verdicts[last], x.sources[last]}) {
		return uint32(last)
	}
	n, known := b.numbers[t]
	if !known {
		n = uint32(len(x.verdicts))
		b.numbers[t], x.verdicts, x.sources = n, append(x.verdicts, t.Verdict), append(x.sources, t.source)
	}
	return n
}

// Index ends the Builder's use.
func (b *Builder) Index() *Index {
	x := b.x
	// A copy has none of the room that append has left.
	x.verdicts, x.sources = slices.Clone(x.verdicts), slices.Clone(x.sources)
	x.users.seal()
	x.devices.seal()
	x.prefilter = newPrefilter(len(b.ipv4), len(b.ranges))
	for _, a := range b.ipv4 {
		x.prefilter.addSingle(a.addr)
	}
	x.ipv4, x.ipv6 = newAddresses(b.ipv4), newTable(b.ipv6)

	x.ranges = inOrder(b.ranges)
	for _, r := range x.ranges {
		x.prefilter.addRange(r.key.Bounds())
	}
	first := new(version)
	first.fillSpans(x.ranges)
	x.current.Store(first)
	return x
}
