package banledger

import (
	"encoding/binary"
	"strings"
	"unicode/utf8"

	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

// Draft gathers a list's entries, in a few bytes each, to revise a ledger with.
type Draft struct {
	// only is the keys that the draft speaks for, and is nil if it is of the whole list.
	only map[ban.Key]bool
	// pages has, for each ban of a single value, the number of its terms and its key.
	pages   [PageCount][]byte
	terms   []*Terms
	numbers map[Terms]uint32

	ranges        []ban.Entry
	allowances    []ban.Key
	allowanceEnds int64
}

// NewDraft starts a draft of the whole list.
func NewDraft() *Draft { return &Draft{numbers: map[Terms]uint32{}, allowanceEnds: ban.Never} }

// NewPatch starts a draft of only the keys that are given to [Draft.Set].
func NewPatch() *Draft {
	d := NewDraft()
	d.only = map[ban.Key]bool{}
	return d
}

// Set gives a patch the entries that cover a key which stands alone.
func (d *Draft) Set(key ban.Key, covering []ban.Entry) {
	d.only[key] = true
	for _, e := range covering {
		d.Add(e)
	}
}

// Add takes an unexpired entry. It leaves out an id that is not text, which JSON would
// turn into another.
func (d *Draft) Add(e ban.Entry) {
	switch {
	case e.Action == ban.Allow:
		d.allowances, d.allowanceEnds = append(d.allowances, e.Key), min(d.allowanceEnds, e.Expires)
	case e.Key.IsRange():
		d.ranges = append(d.ranges, e)
	case e.Key.Kind() == ban.IP || utf8.ValidString(string(e.Key[1:])):
		d.put(e.Key, e.Note)
	}
}

func (d *Draft) put(key ban.Key, note *ban.Note) {
	terms := Terms{Source: note.Source, Reason: note.Reason, Until: note.Expires}
	number, known := d.numbers[terms]
	if !known {
		// The texts may be parts of a page of the list, which would stay in memory.
		kept := &Terms{Source: strings.Clone(note.Source), Reason: strings.Clone(note.Reason), Until: note.Expires}
		number = uint32(len(d.terms))
		d.numbers[*kept], d.terms = number, append(d.terms, kept)
	}
	page := &d.pages[pageOf(key)]
	*page = appendKey(binary.BigEndian.AppendUint32(*page, number), key)
}

// finish cuts the ranges into CIDRs, and returns what is allowed.
func (d *Draft) finish() ban.Set {
	allowed := ban.NewSet(d.allowances)
	for _, e := range d.ranges {
		for _, piece := range allowed.Outside(e.Key) {
			d.put(piece, e.Note)
		}
	}
	d.ranges = nil
	return allowed
}

// records returns a page's bans that are not allowed.
func (d *Draft) records(page int, allowed ban.Set) (records []Record) {
	for rest := string(d.pages[page]); rest != ""; {
		r := Record{Terms: d.terms[binary.BigEndian.Uint32([]byte(rest[:4]))]}
		r.Key, rest = cutKey(rest[4:])
		if !allowed.Overlaps(r.Key) {
			records = append(records, r)
		}
	}
	return records
}

func (d *Draft) speaksFor(key ban.Key) bool { return d.only == nil || d.only[key] }
