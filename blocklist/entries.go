package blocklist

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

// Filter picks entries. Empty fields pick all.
type Filter struct {
	Kind   Kind   `query:"kind" value:"kind" doc:"Only entries of this kind: ip, user or device"`
	Action Action `query:"action" value:"action" doc:"Only entries with this action: ban or allow"`
	Source string `query:"source" value:"name" doc:"Only entries of this source"`
	Search string `query:"search" value:"text" doc:"Text in the value, source, reason or operator, in any letter case; or an address or range that entries overlap"`
}

func (f Filter) matcher() (func(ban.Hashed) bool, error) {
	if err := ban.Kind(cmp.Or(f.Kind, IP)).Check(); err != nil {
		return nil, err
	}
	if f.Action != "" && f.Action != Ban && f.Action != Allow {
		return nil, fault.Invalidf("%.40q is not an action; use ban or allow", f.Action)
	}
	sought := strings.ToLower(f.Search)
	has := func(text string) bool { return strings.Contains(strings.ToLower(text), sought) }
	addresses, err := ban.ParseKey(ban.IP, f.Search) // It is empty for other text.
	// As text it would find nothing, which reads as if nothing there were banned.
	if err != nil && cmp.Or(f.Kind, IP) == IP && ban.MeantAsAddresses(f.Search) {
		return nil, err
	}
	return func(e ban.Hashed) bool {
		switch {
		case f.Kind != "" && Kind(e.Key.Kind()) != f.Kind, f.Action != "" && Action(e.Action) != f.Action, f.Source != "" && e.Source != f.Source:
			return false
		case addresses != "" && e.Key.Kind() == ban.IP:
			return e.Key.Overlaps(addresses)
		}
		return sought == "" || has(e.Source) || has(e.Reason) || has(e.Operator) || has(e.Key.Value())
	}, nil
}

var errEnough = errors.New("the page is full")

// each visits the entries that a filter picks, from a hash on. If an import is
// published meanwhile, it calls restart and begins again.
func (l *List) each(ctx context.Context, f Filter, from ban.Hash, restart func(), visit func(ban.Hashed) error) error {
	matches, err := f.matcher()
	if err != nil {
		return err
	}
	return l.use(ctx, emptyIfAbsent, func(in *instance) error {
		authority, err := in.authority()
		for tries := 0; authority != nil && (tries == 0 || tries < 5 && errors.Is(err, ban.ErrImportedMeanwhile)); tries++ {
			restart()
			err = authority.Scan(ctx, from, func(entries []ban.Hashed) error {
				for _, e := range entries {
					if !matches(e) {
						continue
					}
					if err := visit(e); err != nil {
						return err
					}
				}
				return nil
			})
		}
		if errors.Is(err, errEnough) {
			return nil
		}
		return err
	})
}

// MaxPage is the most entries or events in a page.
const MaxPage = 10_000

func pageSize(limit int) (int, error) {
	if limit < 0 || limit > MaxPage {
		return 0, fault.Invalidf("a page cannot have %d items; use a limit from 1 to %d", limit, MaxPage)
	}
	return cmp.Or(limit, 100), nil
}

// Query asks for a page of entries.
type Query struct {
	Filter
	// Limit is the most entries in the page. The default is 100.
	Limit int
	// Cursor is the previous page's Next. Paging gives once each entry that is
	// there throughout.
	Cursor string
}

// Page is some entries, in order of value. The pages themselves are in no order.
type Page struct {
	Entries []Entry
	// Next continues the listing. It is empty on the last page.
	Next string
	// Range is how the search was read, if it is a range of addresses.
	Range *Range
}

// Range is several addresses.
type Range struct {
	Value string `json:"value" doc:"As an entry spells it: 192.0.2.7/24 is 192.0.2.0/24"`
	First string `json:"first"`
	Last  string `json:"last"`
}

func rangeOf(text string) *Range {
	key, err := ban.ParseKey(ban.IP, text)
	if err != nil || !key.IsRange() {
		return nil
	}
	first, last := key.Bounds()
	return &Range{key.Value(), first.String(), last.String()}
}

// Entries returns a page of the unexpired entries.
func (l *List) Entries(ctx context.Context, q Query) (page Page, err error) {
	limit, err := pageSize(q.Limit)
	if err != nil {
		return page, err
	}
	from := ban.Hashed{Entry: ban.Entry{Note: &ban.Note{}}}
	err = wire.ParseCursor(q.Cursor, wire.BlockEntriesCursor, func(r *wire.Reader) {
		from.Hash, from.Key, from.Source = ban.Hash(r.Uvarint()%uint64(ban.End)), ban.Key(r.Bytes()), string(r.Bytes())
	})
	if err != nil {
		return page, err
	}
	var found []ban.Hashed
	err = l.each(ctx, q.Filter, from.Hash, func() { found = nil }, func(e ban.Hashed) error {
		if ban.Compare(e, from) < 0 {
			return nil
		}
		if len(found) < limit {
			found = append(found, e)
			return nil
		}
		page.Next = wire.FormatCursor(wire.BlockEntriesCursor, wire.AppendBytes(wire.AppendBytes(binary.AppendUvarint(nil, uint64(e.Hash)), string(e.Key)), e.Source))
		return errEnough
	})
	if err != nil {
		return Page{}, err
	}
	slices.SortFunc(found, byValue)
	page.Entries, page.Range = entriesOf(found), rangeOf(q.Search)
	return page, nil
}

// Count is how many entries of one kind a source has. A range is one entry.
type Count struct {
	Source     string `json:"source"`
	Kind       Kind   `json:"kind"`
	Bans       int    `json:"bans"`
	Allowances int    `json:"allowances"`
}

// Count counts the unexpired entries that a filter picks, by source and kind. It
// reads the whole list.
func (l *List) Count(ctx context.Context, f Filter) ([]Count, error) {
	counts := map[Count]Count{}
	err := l.each(ctx, f, 0, func() { clear(counts) }, func(e ban.Hashed) error {
		group := Count{Source: e.Source, Kind: Kind(e.Key.Kind())}
		count := cmp.Or(counts[group], group)
		if e.Action == ban.Ban {
			count.Bans++
		} else {
			count.Allowances++
		}
		counts[group] = count
		return nil
	})
	if err != nil {
		return nil, err
	}
	return slices.SortedFunc(maps.Values(counts), func(a, b Count) int { return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.Kind, b.Kind)) }), nil
}
