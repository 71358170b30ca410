package banredis

import (
	"context"

	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

// History is what the feed has of a list's past. Its size is bounded as the feed's is.
type History struct {
	// Revisions are newest first.
	Revisions []ban.Revision
	// Forgotten is the newest revision that the feed lacks, or zero if it has them all.
	Forgotten int64
	// Restored is set if the feed reaches back to a restore, whose backup lacked older changes.
	Restored bool
}

// History reads the whole feed of a list whose authority is Redis.
func (l *List) History(ctx context.Context) (History, error) {
	m, err := l.Marker(ctx)
	if err != nil {
		return History{}, err
	}
	h, seq := History{Forgotten: m.Revision}, m.Seq
	for seq > 0 {
		items, err := l.itemsBack(ctx, seq, MaxItems)
		if err != nil {
			return History{}, err
		}
		if len(items) == 0 {
			break
		}
		for _, item := range items {
			seq = item.Seq - 1
			if len(item.Changes) > 0 || item.Import != nil {
				h.Revisions, h.Forgotten = append(h.Revisions, item.Revision), item.Number-1
			}
		}
	}
	h.Restored = m.RestoredFrom != "" && seq == 0 && h.Forgotten > 0
	return h, nil
}
