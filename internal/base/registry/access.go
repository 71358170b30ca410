package registry

import (
	"context"
	"time"

	"github.com/redoubt/redoubt/internal/base/redisx"
)

// Tracer tells the watcher what has become of the stores of one kind. It changes nothing.
type Tracer interface {
	// Trace returns the fate of the store that had a name and an identity.
	Trace(ctx context.Context, name, identity string) (Fate, error)
}

// ListTracer is the Tracer of the blocklists.
type ListTracer interface {
	Tracer
	// Refreshes returns when an import last replaced each source of a list.
	Refreshes(ctx context.Context, list string) (map[string]time.Time, error)
	// SourceHits returns the hits of a list's most hit sources.
	SourceHits(ctx context.Context, list string) (map[string]int64, error)
}

// Access is embedded by each kind's DB. Its method is unexported, which lets the DB be
// given to [TracerOf] and keeps the watcher's questions out of the public API.
type Access[T Tracer] func(*redisx.Client) T

func (a Access[T]) tracer(client *redisx.Client) T { return a(client) }

// TracerOf returns the Tracer of a DB. It asks through the given client, so that its
// caller decides how long to wait.
func TracerOf[T Tracer](db interface{ tracer(*redisx.Client) T }, client *redisx.Client) T {
	return db.tracer(client)
}
