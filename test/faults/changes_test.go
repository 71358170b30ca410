package faults

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

// library is a process that has opened all three kinds of store with no options but its patience.
type library struct {
	series *series.DB
	lists  *blocklist.DB
	graphs *graph.DB
}

func openLibrary(t *testing.T, server *redistest.Server, patience time.Duration) library {
	ctx, client := t.Context(), server.Client()
	l := library{
		must(series.Open(ctx, client, series.Options{Patience: patience, NoUpkeep: true})),
		must(blocklist.Open(ctx, client, blocklist.Options{Patience: patience, NoUpkeep: true})),
		must(graph.Open(ctx, client, graph.Options{Patience: patience, NoUpkeep: true})),
	}
	t.Cleanup(func() { l.series.Close(); l.lists.Close(); l.graphs.Close() })
	return l
}

func errorOf[T any](_ T, err error) error { return err }

func TestNoKindOfChangeIsAcknowledgedWithoutTheReplica(t *testing.T) {
	t.Parallel()
	primary := redistest.Start(t)
	replica := redistest.StartReplica(t, primary.Addr)
	ctx, admin := t.Context(), primary.Client()
	redistest.Eventually(t, "the replica to report", func() bool {
		return redisx.ParseReplication(admin.Info(ctx, "replication").Val()).Live == 1
	})
	id := must(series.NewID("m", nil))
	points, ban := []series.Sample{{Series: id, Time: series.At(time.Now()), Value: 1}}, blocklist.Change{Kind: blocklist.IP, Value: "11.0.0.1"}

	before := openLibrary(t, primary, 30*time.Second)
	for _, name := range []string{"kept", "dropped"} {
		must(before.series.Create(ctx, name, series.Settings{}))
		must(before.lists.Create(ctx, name, blocklist.Settings{}))
		must(before.graphs.Create(ctx, name, graph.Settings{}))
	}
	consumer := before.series.Store("kept").Consumer("old", 0)
	must(consumer.Receive(ctx, 0))
	must(0, before.series.Store("kept").Write(ctx, points))
	receipt := must(consumer.Receive(ctx, 0)).Receipt

	changes := []struct {
		name string
		make func(context.Context, library) error
	}{
		{"a new store", func(ctx context.Context, l library) error {
			return errorOf(l.series.Create(ctx, "new", series.Settings{}))
		}},
		{"a write", func(ctx context.Context, l library) error { return l.series.Store("kept").Write(ctx, points) }},
		{"a new group", func(ctx context.Context, l library) error {
			return errorOf(l.series.Store("kept").Consumer("new", 0).Receive(ctx, 0))
		}},
		{"an acknowledgement", func(ctx context.Context, l library) error {
			return l.series.Store("kept").Consumer("old", 0).Acknowledge(ctx, receipt)
		}},
		{"a group's removal", func(ctx context.Context, l library) error { return l.series.Store("kept").RemoveGroup(ctx, "old") }},
		{"a delete", func(ctx context.Context, l library) error {
			return errorOf(l.series.Store("kept").Delete(ctx, id.Selector(), series.AllTime()))
		}},
		{"an alter", func(ctx context.Context, l library) error {
			return errorOf(l.series.Store("kept").Alter(ctx, func(s *series.Settings) { s.Retention = 24 * time.Hour }))
		}},
		{"a store's drop", func(ctx context.Context, l library) error { return l.series.Drop(ctx, "dropped") }},
		{"a new list", func(ctx context.Context, l library) error {
			return errorOf(l.lists.Create(ctx, "new", blocklist.Settings{}))
		}},
		{"a ban", func(ctx context.Context, l library) error { return errorOf(l.lists.List("kept").Ban(ctx, ban)) }},
		{"a ban's removal", func(ctx context.Context, l library) error { return errorOf(l.lists.List("kept").Remove(ctx, ban)) }},
		{"a list's drop", func(ctx context.Context, l library) error { return l.lists.Drop(ctx, "dropped") }},
		{"a new graph", func(ctx context.Context, l library) error {
			return errorOf(l.graphs.Create(ctx, "new", graph.Settings{}))
		}},
		{"a follow", func(ctx context.Context, l library) error {
			return errorOf(l.graphs.Graph("kept").Follow(ctx, "a", "b"))
		}},
		{"an unfollow", func(ctx context.Context, l library) error {
			return errorOf(l.graphs.Graph("kept").Unfollow(ctx, "a", "b"))
		}},
		{"a graph's drop", func(ctx context.Context, l library) error { return l.graphs.Drop(ctx, "dropped") }},
	}
	// The replica still reports, but applies nothing. So each new process waits for it.
	must(replica.Client().Do(ctx, "client", "pause", 600_000, "write").Result())
	for _, change := range changes {
		if err := change.make(ctx, openLibrary(t, primary, 20*time.Millisecond)); !errors.Is(err, series.ErrTryAgain) {
			t.Errorf("%s, which no replica has, gave %v", change.name, err)
		}
	}
}
