package banredis

import (
	"context"
	"maps"
	"slices"

	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

// Imported is an import that SQL has just committed. With it, a reconciliation lays the
// differences over the pages, and asks SQL only about what single changes have touched
// since the import began. That keeps the invariants of publishing: a page is read before
// SQL is asked what has changed, and any later change rewrites the page or makes it stale.
type Imported struct {
	// Revision is the import's, and Previous that of the one before.
	Revision, Previous int64
	Differences        []ban.Hashed
	// Began is the last revision before the import looked at the list.
	Began ban.Head

	// touched has the hashes of the single changes from Began up to heard.
	touched map[ban.Hash]bool
	heard   ban.Head
	// overtaken is set once there is a later import.
	overtaken bool
}

// entriesAfter returns what the pages of a view should hold, unless only SQL can tell.
func (p *pass) entriesAfter(ctx context.Context, i *Imported, v view) (entries []ban.Hashed, known bool, err error) {
	if i == nil || v.State != Ready || !v.Behind() || v.Imported != i.Revision || v.Copied < i.Previous {
		return nil, false, nil
	}
	for _, stored := range v.pages {
		page, damage := p.Format.Decode(stored.data, "")
		if whole := damage == nil && page.Filter.Count == 0; !whole {
			return nil, false, nil
		}
		entries = append(entries, page.Entries...)
	}
	if err := i.listen(ctx, p.SQL); err != nil || i.overtaken {
		return nil, false, err
	}
	start, end := v.pages[0].id.Start(), v.pages[len(v.pages)-1].id.End()
	_, differences := ban.Before(i.Differences, start)
	differences, _ = ban.Before(differences, end)
	entries = ban.Overlay(entries, differences)

	touched := slices.DeleteFunc(slices.Collect(maps.Keys(i.touched)), func(at ban.Hash) bool { return at < start || at >= end })
	if len(touched) > 0 {
		present, err := p.SQL.At(ctx, touched)
		if err != nil {
			return nil, false, err
		}
		entries = ban.Overlay(slices.DeleteFunc(entries, func(e ban.Hashed) bool { return i.touched[e.Hash] }), present)
	}
	return ban.Unexpired(entries, p.now()), true, nil
}

// listen catches up with SQL's revisions.
func (i *Imported) listen(ctx context.Context, db ban.Database) error {
	if i.touched == nil {
		i.touched, i.heard = map[ban.Hash]bool{}, i.Began
	}
	for more := true; more && !i.overtaken; {
		backlog, err := db.Since(ctx, i.heard)
		if err != nil {
			return err
		}
		for _, change := range backlog.Changes {
			i.touched[change.Hash] = true
		}
		i.heard, i.overtaken, more = backlog.Head, backlog.Imported > i.Revision, backlog.More
	}
	return nil
}
