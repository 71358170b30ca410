package blocklist

import (
	"context"
	"sync/atomic"
	"time"
)

// sqlNames remembers which lists the database has, so that the upkeep, the gate and the
// mirrors need not each ask. It is safe for concurrent use.
type sqlNames struct {
	last atomic.Pointer[namesReading]
}

type namesReading struct {
	names []string
	began time.Time
}

// recent returns the names if the last reading worked, and is no older than maxAge. They
// must not be changed.
func (n *sqlNames) recent(maxAge time.Duration) (names []string, ok bool) {
	last := n.last.Load()
	if last == nil || time.Since(last.began) >= maxAge {
		return nil, false
	}
	return last.names, true
}

// get returns the recent names, or else those that read gives.
func (n *sqlNames) get(ctx context.Context, maxAge time.Duration, read func(context.Context) ([]string, error)) ([]string, error) {
	if names, ok := n.recent(maxAge); ok {
		return names, nil
	}
	began := time.Now()
	names, err := read(ctx)
	if err != nil {
		n.last.Store(nil)
		return names, err
	}
	n.last.Store(&namesReading{names, began})
	return names, nil
}
