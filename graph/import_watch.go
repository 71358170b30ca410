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

// open does nothing if it is open in that graph already.
func (w *watch) open(ctx context.Context, in *instance) error {
	if w.identity == in.Identity {
		return nil
	}
	w.close()
	importer, err := in.OpenImport(ctx)
	if err != nil {
		return err
	}
	held, stop := context.WithCancel(in.db.peer.Lifetime)
	w.Importer, w.identity, w.stop = importer, in.Identity, stop
	w.renewing.Go(func() {
		for wait.For(held, renewEvery) {
			_ = importer.Renew(held) // If it lapses, its next write says so.
		}
		quick, cancel := peer.Hurry(context.WithoutCancel(held))
		defer cancel()
		_ = importer.Close(quick) // The upkeep does that otherwise.
	})
	return nil
}

// abandon has it closed soon.
func (w *watch) abandon() {
	if w.stop != nil {
		w.stop()
	}
}

func (w *watch) close() {
	w.abandon()
	w.renewing.Wait()
	w.identity = ""
}
