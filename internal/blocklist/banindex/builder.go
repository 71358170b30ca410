package banindex

import (
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/blocklist/banpage"
)

// Builder makes an Index of all of a list's pages.
type Builder struct {
	x        *Index
	filtered bool
	numbers  map[ban.Verdict]uint32
	ipv4     []slot[uint32]
	ipv6     []slot[[16]byte]
}

// NewBuilder starts an Index of a list with the given format.
func NewBuilder(format banpage.Format) *Builder {
	return &Builder{
		x: &Index{
			hasher: format.Hasher, verdicts: []ban.Verdict{{}}, blocks: map[uint64]*block{},
			users: map[string]uint32{}, devices: map[string]uint32{}, recentRanges: map[ban.Key]ban.Verdict{},
		},
		filtered: format.ErrorRate > 0,
		numbers:  map[ban.Verdict]uint32{{}: 0},
	}
}

// Add takes the next page, which starts at the given hash.
func (b *Builder) Add(start ban.Hash, page banpage.Page) {
	x := b.x
	if b.filtered {
		x.filterStarts, x.filters = append(x.filterStarts, start), append(x.filters, page.Filter)
	}
	for key, verdict := range ban.Verdicts(page.Entries) {
		b.add(key, verdict)
	}
}

// add takes each key once.
func (b *Builder) add(key ban.Key, verdict ban.Verdict) {
	switch key.Tag() {
	case ban.TagIPv4:
		b.ipv4 = append(b.ipv4, slot[uint32]{key.IPv4(), b.number(verdict)})
	case ban.TagIPv6:
		b.ipv6 = append(b.ipv6, slot[[16]byte]{[16]byte([]byte(key[1:])), b.number(verdict)})
	case ban.TagUser:
		b.addUser(key, verdict)
	case ban.TagDevice:
		b.x.devices[strings.Clone(string(key[1:]))] = b.number(verdict)
	default:
		b.x.ranges = append(b.x.ranges, newRange(key, verdict))
	}
}

// addUser puts a permanent ban of a numeric id in a block, if the list is a bitmap or has that block.
func (b *Builder) addUser(key ban.Key, verdict ban.Verdict) {
	n, numeric := key.Number()
	ids := b.x.blocks[n>>ban.BlockBits]
	if !numeric || verdict != (ban.Verdict{BanUntil: ban.Never}) || ids == nil && !b.x.hasher.Blocks {
		b.x.users[strings.Clone(string(key[1:]))] = b.number(verdict)
		return
	}
	if ids == nil {
		ids = new(block)
		b.x.blocks[n>>ban.BlockBits] = ids
	}
	ids[n/64%uint64(len(ids))] |= 1 << (n % 64)
}

func (b *Builder) number(verdict ban.Verdict) uint32 {
	if last := len(b.x.verdicts) - 1; b.x.verdicts[last] == verdict {
		return uint32(last)
	}
	n, known := b.numbers[verdict]
	if !known {
		n = uint32(len(b.x.verdicts))
		b.numbers[verdict], b.x.verdicts = n, append(b.x.verdicts, verdict)
	}
	return n
}

// Index ends the Builder's use.
func (b *Builder) Index() *Index {
	x := b.x
	x.prefilter = newPrefilter(len(b.ipv4), len(x.ranges))
	x.ipv4, x.ipv6 = newTable(b.ipv4), newTable(b.ipv6)
	for _, s := range b.ipv4 {
		x.prefilter.addSingle(s.key)
	}

	slices.SortFunc(x.ranges, compareRanges)
	for _, r := range x.ranges {
		x.prefilter.addRange(r)
	}
	first := new(version)
	first.fillSpans(x.ranges)
	x.current.Store(first)
	return x
}
