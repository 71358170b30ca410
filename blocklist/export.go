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
	// HAProxy is the addresses and CIDRs of an ACL.
	HAProxy Format = "haproxy"
	// Nft is a table for nft -f, which drops what the banned addresses send.
	Nft Format = "nft"
	// IPSet is a set for each family of addresses, for ipset restore.
	IPSet Format = "ipset"
)

// Export writes the entries that a filter picks, allowances first and then in order
// of value. It writes nothing until it has read them all, and returns how many it
// wrote and how many it left out. The list must exist, even if it is [DefaultList].
//
// Only a [CSV] file bans what the list lets in. In the others, each allowance that the
// file does not state, picked or not, is subtracted from its bans, and what remains of
// a range is written as CIDRs.
func (l *List) Export(ctx context.Context, w io.Writer, format Format, f Filter) (written, left int, err error) {
	done, err := l.ExportIfChanged(ctx, w, format, f)
	return done.Written, done.Left, err
}

// exported is what came of an export. It holds until the first expiry of the entries that were read.
type exported struct {
	written, left int
	until         int64
}

func (l *List) export(ctx context.Context, w io.Writer, format Format, f Filter) (done exported, err error) {
	picks, err := f.matcher()
	if err != nil {
		return done, err
	}
	if listfile.IsFirewall(string(format)) {
		return l.exportFirewall(ctx, w, format, f.Kind, picks)
	}
	file, err := listfile.NewWriter(w, string(format))
	if err != nil {
		return done, err
	}
	var entries []ban.Hashed
	var unstated []ban.Key
	memory := budget.Of(ctx).Meter()
	done.until = ban.Never
	err = l.each(ctx, Filter{Kind: f.Kind}, 0, func() { entries, unstated, done.left = nil, nil, 0 }, func(e ban.Hashed) error {
		picked := picks(e)
		if picked || e.Action == ban.Allow {
			done.until = min(done.until, e.Expires)
		}
		if e.Action == ban.Allow && format != CSV && (!picked || !file.CanAllow(e.Key)) {
			unstated = append(unstated, e.Key)
		}
		if picked && format == Plain && f.Kind == "" && passesForAddress(e.Key) {
			done.left++
		} else if picked {
			entries = append(entries, e)
		}
		return memory.Reach(entryBytes * int64(len(entries)+len(unstated)))
	})
	if err != nil {
		return exported{}, err
	}
	entries, covered := subtract(entries, ban.NewSet(unstated))
	slices.SortFunc(entries, func(a, b ban.Hashed) int { return cmp.Or(cmp.Compare(a.Action, b.Action), byValue(a, b)) })
	for _, e := range entries {
		if err := file.Write(e.Entry); err != nil {
			return exported{}, err
		}
	}
	unwritten, err := file.Close()
	return exported{len(entries) - unwritten, done.left + covered + unwritten, done.until}, err
}

// exportFirewall counts as left out the users and devices that are picked.
func (l *List) exportFirewall(ctx context.Context, w io.Writer, format Format, kind Kind, picks func(ban.Hashed) bool) (done exported, err error) {
	const spanBytes = 80
	var bans []ban.Span
	var allowed []ban.Key
	memory := budget.Of(ctx).Meter()
	done.until = ban.Never
	err = l.each(ctx, Filter{Kind: kind}, 0, func() { bans, allowed, done.left = nil, nil, 0 }, func(e ban.Hashed) error {
		isAddress := e.Key.Kind() == ban.IP
		switch {
		case isAddress && e.Action == ban.Allow:
			allowed, done.until = append(allowed, e.Key), min(done.until, e.Expires)
		case !picks(e):
		case isAddress:
			bans, done.until = append(bans, ban.Span{Key: e.Key, Until: e.Expires}), min(done.until, e.Expires)
		default:
			done.left++
		}
		return memory.Reach(spanBytes * int64(len(bans)+len(allowed)))
	})
	if err != nil {
		return exported{}, err
	}
	file := listfile.Firewall{List: l.name, Now: l.db.now(), Bans: ban.Flatten(bans, allowed)}
	done.written = len(file.Bans)
	return done, file.Write(w, string(format))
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
