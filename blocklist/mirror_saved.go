package blocklist

import (
	"context"
	"sync"
	"time"

	"github.com/redoubt/redoubt/internal/blocklist/bandisk"
	"github.com/redoubt/redoubt/internal/blocklist/banindex"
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
	if own == nil || maxAge != 0 && time.Since(own.Confirmed) >= maxAge {
		return nil
	}
	successor, _ := folder.Successor().Load()
	return func(_ context.Context, v Visitor) bool {
		return blocks(own.Index, v) || successor != nil && blocks(successor.Index, v)
	}
}

// blocks takes a Bloom filter's word, as a mirror does while SQL is not to be had.
func blocks(index *banindex.Index, v Visitor) bool {
	now := time.Now().UnixMilli()
	banned := func(a banindex.Answer) bool { return a.Blocks(now) || a.InFilter && a.AllowUntil <= now }
	return v.IP.IsValid() && banned(index.Address(v.IP)) || v.User != "" && banned(index.User(v.User)) || v.Device != "" && banned(index.Device(v.Device))
}
