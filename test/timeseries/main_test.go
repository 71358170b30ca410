package timeseries

import (
	"context"
	"flag"
	"net"
	"testing"

	"github.com/redoubt/redoubt/internal/front/tsapi"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/internal/testkit/testproc"
	"github.com/redoubt/redoubt/series"
)

var (
	firstSeed     = flag.Uint64("seed", 1, "seed of the first conversation; the next has the next number")
	conversations = flag.Uint64("conversations", 8, "how many conversations to hold")
	turns         = flag.Int("turns", 40, "how many pipelines a conversation has")
	maxFailures   = flag.Int("failures", 1, "how many differences to report")
)

// serve starts a server that shares nothing with others but Redis.
func serve(t *testing.T, redis *redistest.Server) (address string, store *series.Store) {
	ctx, stop := context.WithCancel(context.Background())
	db := must(series.Open(t.Context(), redis.Client(), series.Options{}))
	listener := must(net.Listen("tcp", net.JoinHostPort(testproc.Loopback, "0")))
	ended := make(chan error)
	go func() { ended <- tsapi.New(tsapi.Config{DB: func() *series.DB { return db }}).Serve(ctx, listener) }()
	t.Cleanup(func() {
		stop()
		must(0, <-ended)
		must(0, db.Close())
	})
	return listener.Addr().String(), db.Store(tsapi.DefaultStore)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
