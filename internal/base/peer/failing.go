package peer

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/redoubt/redoubt/internal/base/redisx"
)

const (
	// A chore that has failed for this long is not waiting out a failover.
	keepsFailing = 15 * time.Second
	// A process renews its note this often, which shows that it still runs.
	renewEvery = 10 * time.Second
	// A note is written at maxmemory too, so it is bounded.
	mostFailuresNoted = 100

	// AllStores stands for a store's name when a chore cannot list them.
	AllStores = "*"
)

// Failing is one process's note of a chore that keeps failing.
type Failing struct {
	// Noun is store, list or graph.
	Noun  string `json:"noun"`
	Chore string `json:"chore"`
	// Errors is by the store's name.
	Errors map[string]string `json:"errors"`
	// At is when the note was last renewed, in Unix milliseconds.
	At int64 `json:"at"`
}

// failureLog follows one chore's failures. It logs each when it begins, changes and ends,
// and notes in Redis those that last.
type failureLog struct {
	chore  Chore
	peer   *Peer
	logger *slog.Logger
	board  Board
	field  string

	failures map[string]failure
	// noted is the stores in the note that Redis has, and triedAt the last attempt at it.
	noted   []string
	triedAt int64
	refused bool
}

type failure struct {
	message string
	// since and last are the first and the latest failure in a row, in Unix microseconds.
	since, last int64
}

func (p *Peer) newFailureLog(chore Chore) *failureLog {
	return &failureLog{
		chore: chore, peer: p, logger: p.Logger.With("chore", chore.Name), failures: map[string]failure{},
		board: Failures(&redisx.Client{Redis: p.Client.Redis}, p.Prefix), field: redisx.NewToken(),
	}
}

func (l *failureLog) record(store string, err error) {
	was, failing := l.failures[store]
	if err == nil {
		if failing {
			delete(l.failures, store)
			l.logger.Info(l.chore.Title+" works again", l.chore.Noun, store)
		}
		return
	}
	if err.Error() != was.message {
		l.logger.Error(l.chore.Title+" failed", l.chore.Noun, store, "error", err)
	}
	now := l.peer.Clock.Now()
	if !failing {
		was.since = now
	}
	l.failures[store] = failure{err.Error(), was.since, now}
}

// keepOnly forgets the stores that are gone.
func (l *failureLog) keepOnly(names []string) {
	maps.DeleteFunc(l.failures, func(store string, _ failure) bool { return !slices.Contains(names, store) })
}

// share brings the note in Redis up to date. While all is well it makes no call.
func (l *failureLog) share(ctx context.Context) {
	now := l.peer.Clock.Now()
	note := Failing{Noun: l.chore.Noun, Chore: l.chore.Name, Errors: map[string]string{}, At: now / 1000}
	var lasting []string
	for _, store := range slices.Sorted(maps.Keys(l.failures)) {
		if f := l.failures[store]; f.last-f.since >= keepsFailing.Microseconds() && len(lasting) < mostFailuresNoted {
			lasting, note.Errors[store] = append(lasting, store), fmt.Sprintf("%.500s", f.message)
		}
	}
	changed := !slices.Equal(lasting, l.noted)
	due := now-l.triedAt >= renewEvery.Microseconds()
	if len(lasting) == 0 && !changed || !due && (!changed || l.refused) {
		return
	}
	var value []byte
	if len(lasting) > 0 {
		value, _ = json.Marshal(note) // It has only strings and numbers.
	}
	ctx, cancel := Hurry(ctx)
	defer cancel()
	l.triedAt, l.refused = now, l.board.Set(ctx, l.field, string(value)) != nil
	if !l.refused {
		l.noted = lasting
	}
}
