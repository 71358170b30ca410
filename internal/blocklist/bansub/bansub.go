// Package bansub is the seam through which subscriptions are kept with their list. A list has
// one record for each source that is subscribed, in its authority. Only package feeds knows
// what a record says.
package bansub

import (
	"context"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
)

// Together, these keep a list's records under 1 MiB.
const (
	MaxRecords     = 100
	MaxRecordBytes = 8 << 10
)

// ErrTooMany is the error of a swap that would add a record past MaxRecords.
var ErrTooMany = fault.Newf(fault.ErrTooLarge, "a list takes up to %d subscriptions; end one, or use another list", MaxRecords)

// Store is the records of all lists.
type Store interface {
	// Load returns a list's records by source.
	Load(ctx context.Context, list string) (map[string]string, error)
	// Swap replaces a source's record if that is old, and reports whether it is now next. The
	// empty record is none.
	Swap(ctx context.Context, list, source, old, next string) (bool, error)
	// Remove takes away a source's record, whatever it says, and reports whether there was one.
	Remove(ctx context.Context, list, source string) (bool, error)
	// Checksum is that of the source's bans that last beyond a time. It is the Checksum in the
	// report of an import that has the same values.
	Checksum(ctx context.Context, list, source string, beyond time.Time) (uint64, error)
	// NoteRefresh records that a source is as new as if an import had just replaced it.
	NoteRefresh(ctx context.Context, list, source string)
	// Now goes by Redis's clock.
	Now() time.Time
}

// Access is embedded by the blocklists' DB. Its method is unexported, which lets the DB be
// given to [StoreOf] and keeps the records out of the public API.
type Access func() Store

func (a Access) subscriptions() Store { return a() }

// StoreOf returns the Store of a DB.
func StoreOf(db interface{ subscriptions() Store }) Store { return db.subscriptions() }
