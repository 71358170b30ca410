package banredis

import (
	"context"
	"math/rand/v2"
	"strconv"

	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/blocklist/banpage"
)

// MakeRoom leaves the list with nothing staged, and pages enough for more weight.
func (j *Job) MakeRoom(ctx context.Context, weight int64) error {
	if err := j.look(ctx); err != nil {
		return err
	}
	m := j.marker
	level := banpage.LevelFor(m.Weight + weight)
	if m.Batch == 0 && m.Level == m.Next && level <= m.Level {
		return nil
	}
	// Reconciling runs at maxmemory too, but growing for an import that cannot fit should not.
	probe := j.newStep()
	probe.grows = level > m.Level
	if _, err := j.step(ctx, probe); err != nil {
		return err
	}
	_, err := j.Reconcile(ctx, ReconcileOptions{level: level})
	return err
}

// Publish stages differences beside the pages of a list whose authority is
// Redis, and makes them all count with one revision. Whether or not it
// succeeds, a reconciliation should follow.
func (j *Job) Publish(ctx context.Context, request ban.Request, summary ban.Import, differences []ban.Hashed, weight int64) (revision int64, err error) {
	if err := j.MakeRoom(ctx, weight); err != nil {
		return 0, err
	}
	batch := rand.Uint64() | 1
	last := j.newStep()

	for shape := j.marker.shape(); len(differences) > 0; {
		c := j.newStep()
		c.Set["batch"] = strconv.FormatUint(batch, 10)
		for len(differences) > 0 && c.size < bytesPerCall && len(c.pageKeys) < 2*mostPagesPerCall {
			id := shape.PageAt(differences[0].Hash)
			var here []ban.Hashed
			here, differences = ban.Before(differences, id.End())
			c.put(j.keys.staged(id), anyHead, j.stagedFormat().Encode(batch, here))
			last.admit(here)
		}
		c.grows = summary.Added+summary.Changed+summary.Renewed > 0
		if _, err := j.step(ctx, c); err != nil {
			return 0, err
		}
	}

	last.acked, last.Revise, last.Import, last.Request, last.Digest = true, true, true, request.ID, request.Digest
	last.set("published", 1)
	last.event = banpage.EncodeEvent(banpage.Event{Reload: true, Revision: ban.Revision{Time: request.Time, Caller: request.Caller, Import: &summary}})
	done, err := j.step(ctx, last)
	if err == nil {
		j.remember(done)
	}
	return done.revision, err
}
