package watch

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/redoubt/redoubt/internal/base/peer"
)

// renewal is the last change seen in a process's note of a failing chore.
type renewal struct {
	// At is the note's own time.
	At    int64     `json:"at"`
	Round int64     `json:"round"`
	Seen  time.Time `json:"seen"`
}

// A process renews its note six times in this long, however short the rounds are.
const leastSilence = time.Minute

// lookAtUpkeep reads what all processes have noted, since any of them may do a chore.
// The note of one that has stopped stands for a window, in which its successor takes it up.
// That goes by rounds, so that neither an outage nor a restart ends an alert.
func (r *round) lookAtUpkeep(ctx context.Context, s *scope) error {
	board := peer.Failures(r.ledger.client, r.Prefix)
	notes, err := board.Read(ctx)
	if err != nil {
		return err
	}
	renewals := map[string]renewal{}
	for _, field := range slices.Sorted(maps.Keys(notes)) {
		var note peer.Failing
		_ = json.Unmarshal([]byte(notes[field]), &note) // One that cannot be read is in time removed.
		last, known := s.Renewals[field]
		if !known || last.At != note.At {
			last = renewal{note.At, r.state.Round, r.At}
		}
		if r.state.Round-last.Round > window && r.At.Sub(last.Seen) > leastSilence {
			if err := board.Set(ctx, field, ""); err != nil {
				return err
			}
			continue
		}
		renewals[field] = last
		for name, cause := range note.Errors {
			r.judgeChore(s, note, name, cause)
		}
	}
	s.Renewals = renewals
	return nil
}

func (r *round) judgeChore(s *scope, note peer.Failing, name, cause string) {
	subject := note.Noun + " " + name
	if name == peer.AllStores {
		subject = "every " + note.Noun
	}
	// One cause, one alert: no chore works on a store that is lost.
	if of := r.Scopes[subject]; of == nil || !of.Found.has(Damage) {
		s.Found.raise(Upkeep, subject+", chore "+note.Chore, "this background work keeps failing: %s", cause)
	}
}
