package banledger

import (
	"context"
	"encoding/binary"
	"iter"
	"strings"
	"unicode/utf8"

	"github.com/redoubt/redoubt/internal/base/budget"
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
	// sourceless is set if the bans are a mirror's. They are then less their allowances already.
	sourceless bool

	// size is about how much memory the draft takes, with the revision that it makes.
	size  int64
	meter *budget.Meter
}

// These allow for slices and maps that have just grown.
const (
	copiesOfKey   = 4
	bytesPerTerms = 384
	bytesPerRange = 256
)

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

// Add takes an unexpired entry. It leaves out an id that is not text.
func (d *Draft) Add(e ban.Entry) {
	switch {
	case e.Action == ban.Allow:
		d.size += bytesPerRange
		d.allowances, d.allowanceEnds = append(d.allowances, e.Key), min(d.allowanceEnds, e.Expires)
	case e.Key.IsRange():
		d.size += bytesPerRange
		d.ranges = append(d.ranges, e)
	case isText(e.Key):
		d.put(e.Key, e.Note)
	}
}

// AddMirrored takes the verdicts of a mirror's lists, newest first, in place of any entries.
// An allowance applies to its own list, and to those that are older.
func (d *Draft) AddMirrored(ctx context.Context, now int64, lists ...iter.Seq2[ban.Key, ban.Verdict]) error {
	d.sourceless = true
	for _, list := range lists {
		for key, v := range list {
			if v.AllowUntil > now {
				d.Add(ban.Entry{Key: key, Note: &ban.Note{Action: ban.Allow, Expires: v.AllowUntil}})
			}
		}
		allowed := ban.NewSet(d.allowances)
		for key, v := range list {
			note := ban.Note{Action: ban.Ban, Expires: v.BanUntil}
			switch {
			case v.BanUntil <= now:
			case key.IsRange():
				for _, piece := range allowed.Outside(key) {
					d.put(piece, &note)
				}
			case !allowed.Overlaps(key) && isText(key):
				d.put(key, &note)
			}
			if err := d.Charge(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// Charge holds the draft's memory in the account of ctx, which must be the same each time.
func (d *Draft) Charge(ctx context.Context) error {
	if d.meter == nil {
		d.meter = budget.Of(ctx).Meter()
	}
	if d.meter.Reach(d.size) == nil {
		return nil
	}
	return d.meter.Await(ctx, d.size)
}

// isText is false of an id that JSON would turn into another.
func isText(key ban.Key) bool { return key.Kind() == ban.IP || utf8.ValidString(string(key[1:])) }

func (d *Draft) put(key ban.Key, note *ban.Note) {
	terms := Terms{Source: note.Source, Reason: note.Reason, Until: note.Expires}
	number, known := d.numbers[terms]
	if !known {
		// The texts may be parts of a page of the list, which would stay in memory.
		kept := &Terms{Source: strings.Clone(note.Source), Reason: strings.Clone(note.Reason), Until: note.Expires}
		number = uint32(len(d.terms))
		d.numbers[*kept], d.terms = number, append(d.terms, kept)
		d.size += int64(bytesPerTerms + copiesOfKey*(len(note.Source)+len(note.Reason)))
	}
	d.size += int64(copiesOfKey * (len(key) + 2))
	page := &d.pages[pageOf(key)]
	*page = appendKey(binary.BigEndian.AppendUint32(*page, number), key)
}

// finish cuts the ranges into CIDRs, and returns what is yet to be subtracted.
func (d *Draft) finish() ban.Set {
	if d.sourceless {
		return ban.Set{}
	}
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
