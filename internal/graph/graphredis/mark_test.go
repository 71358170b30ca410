package graphredis

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newCopies(t *testing.T, client redis.UniversalClient, shards int) *Graph {
	p, err := peer.New(t.Context(), client, peer.Config{Patience: time.Minute})
	check(t, err)
	t.Cleanup(p.Close)
	return New(Config{Peer: p, Client: p.Client, Name: "g", Identity: "id", Tags: redisx.SpreadTags(shards), HotFollowers: 1})
}

func TestAFailoverDuringMarkStartsAnEpoch(t *testing.T) {
	t.Parallel()
	ctx, primary := t.Context(), redistest.Start(t)
	front := redistest.StartProxy(t, primary.Addr)
	g := newCopies(t, front.Client(), 1)
	marker := g.shards[0].marker
	check(t, g.Mark(ctx))
	first := primary.Client().Get(ctx, marker).Val()
	check(t, g.Mark(ctx))
	if again := primary.Client().Get(ctx, marker).Val(); again != first {
		t.Fatalf("on one server, the marker went from %q to %q", first, again)
	}

	// The old server gives its name, and the script then runs on the new one.
	successor := redistest.Start(t)
	check(t, successor.Client().Set(ctx, marker, first, 0).Err())
	held, release := front.Hold(func(request []byte) bool { return bytes.Contains(request, []byte("evalsha")) })
	defer release()
	done := make(chan error)
	go func() { done <- g.Mark(ctx) }()
	<-held
	front.Retarget(successor.Addr)
	check(t, <-done)
	if now := successor.Client().Get(ctx, marker).Val(); strings.Fields(now)[2] == strings.Fields(first)[2] {
		t.Errorf("the marker %q kept its epoch", now)
	}
}

func TestEachMarkerNamesItsOwnPrimary(t *testing.T) {
	t.Parallel()
	ctx, client := t.Context(), redistest.StartCluster(t, 3, 0).Client()
	g := newCopies(t, client, 6)
	check(t, g.Mark(ctx))
	for _, s := range g.shards {
		node, err := client.MasterForKey(ctx, s.marker)
		check(t, err)
		info, err := redisx.Info(ctx, node, "server")
		check(t, err)
		if marker := client.Get(ctx, s.marker).Val(); strings.Fields(marker)[3] != info["run_id"] {
			t.Errorf("the marker %q is on the server %s", marker, info["run_id"])
		}
	}
}
