package banledger

import (
	"cmp"
	"encoding/binary"
	"iter"
	"slices"
	"sort"

	"github.com/cespare/xxhash/v2"

	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

// PageCount is fixed: a page of the largest import has about 200 KiB.
const PageCount = 512

func pageOf(key ban.Key) int { return int(xxhash.Sum64String(string(key)) % PageCount) }

// Page is the records of some values, still encoded. A nil Page is empty.
type Page struct {
	data string
	sum  uint64
	// groups are newest first, so a reader of recent changes skips the rest.
	groups    []*group
	hasRanges bool
	// nextEnd, oldestLong and oldestLifted are the earliest end of a live record, stamp of
	// one that outlasts LongestTerm, and lifting.
	nextEnd, oldestLong, oldestLifted int64
}

// group is the records that have the same terms.
type group struct {
	Terms
	count int
	keys  string
}

// appendKey writes a length only for a key whose tag does not give it.
func appendKey(buf []byte, key ban.Key) []byte {
	if key.Tag().Width() > 0 {
		return append(buf, key...)
	}
	return append(append(buf, key[0], byte(len(key)-2)), key[1:]...)
}

// cutKey returns no key if keys does not start with one.
func cutKey(keys string) (key ban.Key, rest string) {
	if width := ban.Tag(keys[0]).Width(); width > 0 && len(keys) > width {
		return ban.Key(keys[:1+width]), keys[1+width:]
	}
	if len(keys) < 2 || len(keys) < 3+int(keys[1]) {
		return "", ""
	}
	end := 3 + int(keys[1])
	return ban.Key(keys[:1] + keys[2:end]), keys[end:]
}

func (g *group) each(yield func(ban.Key) bool) {
	for rest := g.keys; rest != ""; {
		var key ban.Key
		key, rest = cutKey(rest)
		if !yield(key) {
			return
		}
	}
}

// Data returns what [DecodePage] reads.
func (p *Page) Data() string {
	if p == nil {
		return ""
	}
	return p.data
}

// Sum returns the checksum of the data, which is zero for none.
func (p *Page) Sum() uint64 {
	if p == nil {
		return 0
	}
	return p.sum
}

// after returns the groups that have a later stamp.
func (p *Page) after(stamp int64) []*group {
	if p == nil {
		return nil
	}
	return p.groups[:sort.Search(len(p.groups), func(i int) bool { return p.groups[i].Stamp <= stamp })]
}

func (p *Page) records(yield func(Record) bool) { p.recordsAfter(0)(yield) }

func (p *Page) recordsAfter(stamp int64) iter.Seq[Record] {
	return func(yield func(Record) bool) {
		for _, g := range p.after(stamp) {
			for key := range g.each {
				if !yield(Record{key, &g.Terms}) {
					return
				}
			}
		}
	}
}

func newPage(records []Record) *Page {
	keys := map[Terms]*[]byte{}
	var order []Terms
	var last *Terms
	var into *[]byte
	for _, r := range records {
		if r.Terms != last {
			last, into = r.Terms, keys[*r.Terms]
		}
		if into == nil {
			into = new([]byte)
			keys[*last], order = into, append(order, *last)
		}
		*into = appendKey(*into, r.Key)
	}
	slices.SortStableFunc(order, func(a, b Terms) int { return cmp.Compare(b.Stamp, a.Stamp) })
	var buf []byte
	for _, t := range order {
		buf = binary.AppendVarint(binary.AppendVarint(buf, t.Stamp), t.signedUntil())
		buf = wire.AppendBytes(wire.AppendBytes(wire.AppendBytes(buf, t.Source), t.Reason), *keys[t])
	}
	page, _ := DecodePage(string(buf)) // It has just been encoded.
	return page
}

// signedUntil is negative for a lifting, and zero for never.
func (t *Terms) signedUntil() int64 {
	if t.Lifted {
		return -t.Until
	}
	return t.Until % ban.Never
}

// DecodePage reads a stored page. Its version and its checksum are in the head.
func DecodePage(data string) (*Page, error) {
	if data == "" {
		return nil, nil
	}
	p := &Page{data: data, sum: xxhash.Sum64String(data), nextEnd: ban.Never, oldestLong: ban.Never, oldestLifted: ban.Never}
	r := wire.NewReader([]byte(data))
	text := func() string {
		size, end := len(r.Bytes()), len(data)-len(r.Rest())
		return data[end-size : end]
	}
	for len(r.Rest()) > 0 {
		stamp, until := r.Varint(), r.Varint()
		g := &group{Terms: Terms{Source: text(), Reason: text(), Until: cmp.Or(max(until, -until), ban.Never), Lifted: until < 0, Stamp: stamp}, keys: text()}
		for key := range g.each {
			if !key.Valid() {
				return nil, wire.ErrMalformed
			}
			g.count, p.hasRanges = g.count+1, p.hasRanges || key.IsRange()
		}
		p.groups = append(p.groups, g)
		if g.Lifted {
			p.oldestLifted = min(p.oldestLifted, g.Until)
			continue
		}
		p.nextEnd = min(p.nextEnd, g.Until)
		if g.isLong() {
			p.oldestLong = min(p.oldestLong, g.Stamp)
		}
	}
	return p, r.Err()
}

func (t *Terms) isLong() bool { return t.Until-t.Stamp > LongestTerm }

// renewBefore returns the stamp before which a page's long records are renewed. The pages
// take turns over a week, so that no reader gets the whole list at once.
func renewBefore(page int, now int64) int64 { return now - 7*day - 7*day*int64(page)/PageCount }

// isDue reports whether time alone has changed a page. Liftings are forgotten a day's worth at a time.
func (p *Page) isDue(number int, now int64) bool {
	return p != nil && (p.nextEnd <= now || p.oldestLong < renewBefore(number, now) || p.oldestLifted < now-Retention-day)
}
