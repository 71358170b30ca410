package blocklistapi

import (
	"context"
	"sync"
	"time"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/blocklist/bancopy"
	"github.com/redoubt/redoubt/internal/blocklist/banindex"
	"github.com/redoubt/redoubt/internal/front/gate"
)

// SavedChecks returns the checks of the lists that mirrors have left on disk, for a gate
// that has no mirrors yet. Each list is read when it is first asked for. One that is
// unreadable or too old has no check, and is left for its mirror to report.
func SavedChecks(options blocklist.MirrorOptions, prefix string) func(list string) gate.Check {
	names, _ := bancopy.Names(options.Dir, prefix)
	checks := map[string]func() gate.Check{}
	for _, name := range names {
		checks[name] = sync.OnceValue(func() gate.Check { return savedCheck(bancopy.Open(options.Dir, prefix, name), options.MaxAge) })
	}
	return func(list string) gate.Check {
		if load := checks[list]; load != nil {
			return load()
		}
		return nil
	}
}

func savedCheck(folder *bancopy.Folder, maxAge time.Duration) gate.Check {
	own, _ := folder.Load()
	if own == nil || maxAge != 0 && time.Since(own.Confirmed) >= maxAge {
		return nil
	}
	successor, _ := folder.Successor().Load()
	return func(_ context.Context, v gate.Visitor) bool {
		return blocks(own.Index, v) || successor != nil && blocks(successor.Index, v)
	}
}

// blocks takes a Bloom filter's word, as a mirror does while SQL is not to be had.
func blocks(index *banindex.Index, v gate.Visitor) bool {
	now := time.Now().UnixMilli()
	banned := func(a banindex.Answer) bool { return a.Blocks(now) || a.InFilter && a.AllowUntil <= now }
	return v.IP.IsValid() && banned(index.Address(v.IP)) || v.User != "" && banned(index.User(v.User)) || v.Device != "" && banned(index.Device(v.Device))
}
