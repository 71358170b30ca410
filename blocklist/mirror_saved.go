package blocklist

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/redoubt/redoubt/internal/blocklist/bandisk"
)

// SavedLists returns the names of the lists that mirrors have kept in a [MirrorOptions.Dir].
// It needs neither Redis nor SQL.
func (db *DB) SavedLists(dir string) ([]string, error) { return bandisk.Names(dir, db.peer.Prefix) }

// SavedChecks answers from the lists that mirrors of a key prefix have kept in
// [MirrorOptions.Dir], for a process that has yet to open its DB. The function that it
// returns reads a list when it is first asked for, and gives what stands in for
// [Mirror.Blocked]. It gives nil for a list that is absent, unreadable or too old.
func SavedChecks(options MirrorOptions, prefix string) func(list string) func(context.Context, Visitor) bool {
	names, _ := bandisk.Names(options.Dir, prefix) // A mirror reports a folder that fails.
	checks := map[string]func() check{}
	for _, name := range names {
		checks[name] = sync.OnceValue(func() check { return savedCheck(bandisk.Open(options.Dir, prefix, name), options.MaxAge) })
	}
	return func(list string) check {
		if load := checks[list]; load != nil {
			return load()
		}
		return nil
	}
}

type check = func(context.Context, Visitor) bool

func savedCheck(folder *bandisk.Folder, maxAge time.Duration) check {
	own, _ := folder.Load()
	saved, _ := folder.Successor().Load()
	own = cmp.Or(own, standIn(saved))
	if own == nil || maxAge != 0 && time.Since(own.Confirmed) >= maxAge {
		return nil
	}
	first, successor := offline(own), offline(saved)
	return func(ctx context.Context, v Visitor) bool {
		rest, blocked := successor.screen(ctx, v, nil)
		return blocked || first.blocked(ctx, &rest, nil)
	}
}

// offline returns a list that needs no DB. It goes by this machine's clock, and takes a
// Bloom filter's word.
func offline(saved *bandisk.List) *loadedList {
	if saved == nil {
		return nil
	}
	return &loadedList{Index: saved.Index, lost: saved.Lost, now: func() int64 { return time.Now().UnixMilli() }}
}
