package graph

import (
	"context"
	"sync"
	"time"

	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/base/wait"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// watch keeps an import open in its store, so that what users do meanwhile overrules it. It does
// not refer to its Import, whose collection as garbage can therefore end it.
type watch struct {
	follow.Importer
	// identity is that of the graph in which it is open.
	identity string
	stop     context.CancelFunc
	renewing sync.WaitGroup
}

// renewEvery is far below the term, since Redis holds each note until a renewal has taken it.
const renewEvery = time.Second

func openWatch(ctx context.Context, in *instance) (*watch, error) {
	importer, err := in.OpenImport(ctx)
	if err != nil {
		return nil, err
	}
	held, stop := context.WithCancel(in.db.peer.Lifetime)
	w := &watch{Importer: importer, identity: in.Identity, stop: stop}
	w.renewing.Go(func() {
		for wait.For(held, renewEvery) {
			_ = importer.Renew(held) // If it lapses, its next write says so.
		}
		quick, cancel := peer.Hurry(context.WithoutCancel(held))
		defer cancel()
		_ = importer.Close(quick) // The upkeep does that otherwise.
	})
	in.db.peer.Go(w.renewing.Wait) // The caller closes the client once the DB's Close has returned.
	return w, nil
}

func (w *watch) close() {
	w.stop()
	w.renewing.Wait()
}
