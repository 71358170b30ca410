package bansql

import (
	"context"
	"errors"
	"slices"

	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

// A Redis that goes back to before a list's move takes itself for the authority again, and may
// acknowledge changes. Its log then forks from the one that the move has copied.

// AfterFork returns the end of such a log that the move did not copy. It reports false if the log
// does not reach back to the fork.
func (l *List) AfterFork(ctx context.Context, log []ban.Logged) (later []ban.Logged, found bool, err error) {
	if len(log) == 0 {
		return nil, false, nil
	}
	var oldest, oldestMade int64
	err = l.DB.Query(ctx, "SELECT revision, made FROM {revisions} WHERE list = ? ORDER BY revision LIMIT 1", []any{l.Identity},
		func(scan scanner) error { return scan(&oldest, &oldestMade) })
	if err != nil {
		return nil, false, err
	}
	copied := map[ban.Head]bool{}
	err = l.DB.Query(ctx, "SELECT revision, token FROM {revisions} WHERE list = ? AND revision BETWEEN ? AND ?",
		[]any{l.Identity, log[0].Number, log[len(log)-1].Number}, func(scan scanner) error {
			var h ban.Head
			err := scan(&h.Revision, &h.Token)
			copied[h] = true
			return err
		})
	if err != nil {
		return nil, false, err
	}
	for i, r := range slices.Backward(log) {
		switch {
		case copied[ban.Head{Revision: r.Number, Token: r.Token}]:
			return log[i+1:], true, nil
		case r.RequestID == "": // It was restored from a backup, and did not go back by accident.
			return nil, false, nil
		case r.Number < oldest && r.Time < oldestMade: // The feed had dropped it by the time of the move.
			return log[i+1:], true, nil
		}
	}
	return log, log[0].Number == 1, nil
}

// Merge makes, once, the single changes of a revision from after the fork. It leaves out those
// of entries that have been changed here since.
func (l *List) Merge(ctx context.Context, r ban.Logged) error {
	request := ban.Request{ID: r.RequestID, Digest: r.Digest, Caller: r.Caller, Time: r.Time}
	err := l.merge(ctx, request, r.Changes)
	if errors.Is(err, ban.ErrReusedID) {
		request.ID = r.Token
		return l.merge(ctx, request, r.Changes)
	}
	return err
}

func (l *List) merge(ctx context.Context, request ban.Request, changes []ban.Hashed) error {
	return l.locked(ctx, func(tx *sqlx.Tx, s state) error {
		revision, err := l.revisionOf(ctx, tx, request)
		if err != nil || revision > 0 {
			return err
		}
		current, err := l.withoutOutdated(ctx, tx, changes, request.Time)
		var receipt ban.Receipt
		if err == nil && len(current) > 0 {
			receipt, err = l.apply(ctx, tx, s, ban.Write{Request: request, Changes: current})
		}
		if err != nil || receipt.Revision > 0 {
			return err
		}
		// What has no effect now must have none later.
		return addRevision(ctx, tx, l.Identity, newRevision(s.revision+1, request, 0, ban.Import{}))
	})
}

// withoutOutdated returns the changes whose entries have not been made or removed after a time.
func (l *List) withoutOutdated(ctx context.Context, tx *sqlx.Tx, changes []ban.Hashed, made int64) ([]ban.Hashed, error) {
	current, theirs := slices.Clone(changes), among(ban.HashesOf(changes))
	outdate := func(known ban.Hashed) {
		current = slices.DeleteFunc(current, func(c ban.Hashed) bool { return known.Created > made && ban.Compare(known, c) == 0 })
	}
	held, err := l.read(ctx, tx, new(notes), theirs)
	if err != nil {
		return nil, err
	}
	for _, v := range held.entries {
		outdate(v.Hashed)
	}
	from, args := l.where("{changes}", theirs)
	err = l.eachEntry(ctx, tx, "SELECT revision, "+entryColumns+" FROM "+from, args, func(_ int64, change ban.Hashed) error {
		outdate(change)
		return nil
	})
	return current, err
}
