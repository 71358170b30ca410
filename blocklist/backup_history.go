package blocklist

import (
	"context"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/redoubt/redoubt/internal/base/dump"
	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/blocklist/banpage"
	"github.com/redoubt/redoubt/internal/blocklist/banredis"
)

// The first byte of a Redis list's record is one of these, or a page's version.
const eventRecord, refreshRecord = 0x80, 0x81

func isHistory(record []byte) bool { return len(record) > 0 && record[0] >= eventRecord }

// saveHistory writes the revisions that Redis still has, and when each source was last
// replaced. Pages that are read after it have every change that it tells of.
func (in *instance) saveHistory(ctx context.Context, sink dump.Sink) error {
	history, err := in.redis.History(ctx)
	for i := len(history.Revisions) - 1; i >= 0 && err == nil; i-- {
		r := history.Revisions[i]
		err = sink.Write(append(binary.AppendVarint([]byte{eventRecord}, r.Number), banpage.EncodeEvent(banpage.Event{Revision: r})...))
	}
	if err != nil {
		return err
	}
	refreshes, err := in.db.catalog.Refreshes(ctx, in.name)
	sources := slices.Sorted(maps.Keys(refreshes))
	for i := 0; i < len(sources) && err == nil; i++ {
		err = sink.Write(append(binary.AppendVarint([]byte{refreshRecord}, refreshes[sources[i]].UnixMilli()), sources[i]...))
	}
	return err
}

func (in *instance) restoreHistory(ctx context.Context, restore *banredis.Restore, records dump.Records) error {
	return records(func(record []byte) error {
		if !isHistory(record) {
			return nil
		}
		r := wire.NewReader(record[1:])
		number, rest := r.Varint(), string(r.Rest())
		if r.Err() != nil || record[0] > refreshRecord {
			return dump.Unreadable("list", in.name, wire.ErrMalformed)
		}
		if record[0] == refreshRecord {
			in.db.catalog.NoteRefresh(ctx, in.name, rest, number)
			return nil
		}
		event, err := banpage.DecodeEvent(rest)
		if err != nil {
			return dump.Unreadable("list", in.name, err)
		}
		event.Number = number
		return restore.AddRevision(ctx, event.Revision)
	})
}
