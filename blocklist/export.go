package blocklist

import (
	"cmp"
	"context"
	"io"
	"slices"

	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/files/listfile"
)

// Format is a form in which a list is exported.
type Format string

const (
	// Plain is one banned value a line.
	Plain Format = "plain"
	// CSV has every field, imports back whole, and is safe to open in a spreadsheet.
	CSV Format = "csv"
	// Nginx is allow and deny lines, of addresses only.
	Nginx Format = "nginx"
)

// Export writes the entries that a filter picks, allowances first and then in order
// of value. It writes nothing until it has read them all, and returns how many it
// wrote and how many it left out.
//
// A [Plain] or [Nginx] file bans nothing that the list lets in. Each allowance that
// it does not state, picked or not, is subtracted from its bans, and what remains of
// a range is written as CIDRs.
func (l *List) Export(ctx context.Context, w io.Writer, format Format, f Filter) (written, left int, err error) {
	file, err := listfile.NewWriter(w, string(format))
	if err != nil {
		return 0, 0, err
	}
	picks, err := f.matcher()
	if err != nil {
		return 0, 0, err
	}
	var entries []ban.Hashed
	var unstated []ban.Key
	memory := budget.Of(ctx).Meter()
	err = l.each(ctx, Filter{Kind: f.Kind}, 0, func() { entries, unstated, left = nil, nil, 0 }, func(e ban.Hashed) error {
		picked := picks(e)
		if e.Action == ban.Allow && format != CSV && (!picked || !file.CanAllow(e.Key)) {
			unstated = append(unstated, e.Key)
		}
		if picked && format == Plain && f.Kind == "" && passesForAddress(e.Key) {
			left++
		} else if picked {
			entries = append(entries, e)
		}
		return memory.Reach(entryBytes * int64(len(entries)+len(unstated)))
	})
	if err != nil {
		return 0, 0, err
	}
	entries, covered := subtract(entries, ban.NewSet(unstated))
	slices.SortFunc(entries, func(a, b ban.Hashed) int { return cmp.Or(cmp.Compare(a.Action, b.Action), byValue(a, b)) })
	for _, e := range entries {
		if err := file.Write(e.Entry); err != nil {
			return 0, 0, err
		}
	}
	unwritten, err := file.Close()
	return len(entries) - unwritten, left + covered + unwritten, err
}

// passesForAddress reports whether a proxy would take an id for an address or a
// range. A visitor may choose an id such as 0.0.0.0/0.
func passesForAddress(key ban.Key) bool {
	if key.Kind() == ban.IP {
		return false
	}
	_, err := ban.ParseKey(ban.IP, key.Value())
	return err == nil
}

// subtract takes what is allowed out of the bans, in place, and counts those of which nothing remains.
func subtract(entries []ban.Hashed, allowed ban.Set) (rest []ban.Hashed, covered int) {
	var pieces []ban.Hashed
	rest = slices.DeleteFunc(entries, func(e ban.Hashed) bool {
		if e.Action != ban.Ban {
			return false
		}
		keys, cut := allowed.Subtract(e.Key)
		if cut && len(keys) == 0 {
			covered++
		}
		for _, key := range keys {
			pieces = append(pieces, ban.Hashed{Entry: ban.Entry{Key: key, Note: e.Note}})
		}
		return cut
	})
	return append(rest, pieces...), covered
}
