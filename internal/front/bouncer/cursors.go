package bouncer

import (
	"context"
	"encoding/binary"
	"sync"

	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/blocklist/banledger"
)

const (
	// cursorStep is the least time between two moves of a cursor, in milliseconds.
	cursorStep    = 30_000
	cursorVersion = 3
	mostCursors   = 10_000
)

// cursor is how far an audience has read. It lags two steps behind, so a change is repeated for
// at least a minute, and in at least three polls. The zero cursor has read nothing.
type cursor struct {
	moved int64
	// stamps are those of the replies that last moved it, oldest first. A poll starts from the oldest.
	stamps [3]int64
}

// advanced returns the cursor that follows a reply which was sent whole.
func (c cursor) advanced(stamp, now int64) cursor {
	if now-c.moved < cursorStep {
		return c
	}
	return cursor{now, [3]int64{c.stamps[1], c.stamps[2], stamp}}
}

func (c cursor) encode() string {
	buf := binary.AppendVarint([]byte{cursorVersion}, c.moved)
	for _, stamp := range c.stamps {
		buf = binary.AppendVarint(buf, stamp)
	}
	return string(wire.Seal(buf, 0))
}

// decodeCursor returns the zero cursor for what it cannot read.
func decodeCursor(stored string) cursor {
	r, err := wire.Open([]byte(stored), cursorVersion)
	c := cursor{r.Varint(), [3]int64{r.Varint(), r.Varint(), r.Varint()}}
	if err != nil || r.Close() != nil {
		return cursor{}
	}
	return c
}

// cursors are kept in Redis, but beside a provisional ledger each goes on in memory, from where
// this server last saw it. One that is lost, or overwritten by an older one, only makes replies longer.
type cursors struct {
	stored banledger.Keeper

	mu   sync.Mutex
	seen map[audience]cursor
}

func (cs *cursors) get(ctx context.Context, l *banledger.Ledger, a audience) (cursor, error) {
	if l.Provisional {
		cs.mu.Lock()
		defer cs.mu.Unlock()
		return cs.seen[a], nil
	}
	stored, err := cs.stored.Cursor(ctx, a.list, a.id())
	if err != nil {
		return cursor{}, err
	}
	c := decodeCursor(stored)
	cs.remember(a, c)
	return c, nil
}

func (cs *cursors) set(ctx context.Context, l *banledger.Ledger, a audience, c cursor) error {
	cs.remember(a, c)
	if l.Provisional {
		return nil
	}
	return cs.stored.SetCursor(ctx, a.list, a.id(), c.encode())
}

func (cs *cursors) remember(a audience, c cursor) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	delete(cs.seen, a)
	for other := range cs.seen {
		if len(cs.seen) < mostCursors {
			break
		}
		delete(cs.seen, other)
	}
	cs.seen[a] = c
}
