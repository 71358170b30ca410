package banredis

import (
	"context"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/blocklist/banpage"
)

// Cover is the unexpired entries that cover a key.
type Cover struct {
	Entries []ban.Entry
	// InFilter is set if the key may also have a permanent ban that only SQL lists.
	InFilter bool
}

func (l *List) coveringPages(keys []ban.Key) func(Marker) []banpage.ID {
	return pagesOf(func(m Marker) (hashes []ban.Hash) {
		for _, key := range keys {
			hashes = l.Format.Covering(hashes, key, ban.Depths(m.Depths))
		}
		return hashes
	})
}

// Covers returns each key's cover, in one round trip.
func (l *List) Covers(ctx context.Context, keys []ban.Key) ([]Cover, Marker, error) {
	v, seen := l.glance(ctx, keys)
	var err error
	if !seen {
		if v, err = l.readWhole(ctx, l.coveringPages(keys)); err != nil {
			return nil, Marker{}, err
		}
		l.unanswered.Store(false)
	}
	covers := make([]Cover, len(keys))
	for i, key := range keys {
		if covers[i], err = l.cover(&v, key); err != nil {
			return nil, Marker{}, err
		}
	}
	return covers, v.Marker, nil
}

// readWhole is read for those who need every page to be there.
func (l *List) readWhole(ctx context.Context, want func(Marker) []banpage.ID) (view, error) {
	v, err := l.read(ctx, want)
	if err == nil && v.State == Loading {
		err = fault.TryAgainf("list %s is being rebuilt from SQL; try again shortly", l.Name)
	}
	return v, err
}

// mostCovering is how many hashes an IPv6 address may be covered from.
const mostCovering = 17

func (l *List) cover(v *view, key ban.Key) (cover Cover, err error) {
	hashes := l.Format.Covering(make([]ban.Hash, 0, mostCovering), key, ban.Depths(v.Depths))
	own, now := hashes[0], l.now()
	for _, id := range appendPages(make([]banpage.ID, 0, mostCovering), v.shape(), hashes) {
		page, err := l.decode(v.pageAt(id.Start()), key)
		if err != nil {
			return cover, err
		}
		for _, e := range ban.Unexpired(page.Entries, now) {
			cover.Entries = append(cover.Entries, e.Entry)
		}
		cover.InFilter = cover.InFilter || id == v.shape().PageAt(own) && page.Filter.Has(own)
	}
	return cover, nil
}

// At implements ban.Reader, for a list whose authority is Redis.
func (l *List) At(ctx context.Context, hashes []ban.Hash) (entries []ban.Hashed, err error) {
	v, err := l.readWhole(ctx, pagesOf(func(Marker) []ban.Hash { return hashes }))
	for _, p := range v.pages {
		page, err := l.decode(p, "")
		if err != nil {
			return nil, err
		}
		entries = append(entries, ban.Unexpired(page.Entries, l.now())...)
	}
	return entries, err
}

// Scan implements ban.Reader, for a list whose authority is Redis.
func (l *List) Scan(ctx context.Context, from ban.Hash, visit func([]ban.Hashed) error) error {
	return l.ScanPages(ctx, from, func(_ ban.Hash, page banpage.Page) error {
		_, entries := ban.Before(page.Entries, from)
		return visit(entries)
	})
}

// ScanPages visits each page, less its expired entries, and says where it starts.
func (l *List) ScanPages(ctx context.Context, from ban.Hash, visit func(ban.Hash, banpage.Page) error) error {
	var first Marker
	for at := from; at < ban.End; {
		count := l.pagesPerCall()
		v, err := l.readWhole(ctx, func(m Marker) []banpage.ID { return m.shape().PagesFrom(at, count) })
		switch {
		case err != nil:
			return err
		case at == from:
			first = v.Marker
		case v.Imported != first.Imported || v.Epoch != first.Epoch || v.pages[0].id.Start() != at:
			return ban.ErrImportedMeanwhile
		}
		for _, p := range v.pages {
			page, err := l.decode(p, "")
			if err != nil {
				return err
			}
			page.Entries = ban.Unexpired(page.Entries, l.now())
			if err := visit(p.id.Start(), page); err != nil {
				return err
			}
			at = p.id.End()
		}
	}
	return nil
}
