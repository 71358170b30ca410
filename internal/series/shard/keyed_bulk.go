package shard

import (
	"context"
	"errors"

	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/series/labels"
)

// KeysOf returns the keys of those selected series that still are. A store that is not keyed has none.
func (set *Set) KeysOf(ids []labels.ID) (keys []Key) {
	if !set.Keyed {
		return nil
	}
	for _, id := range set.inStorageOrder(ids) {
		if key, found := set.Key(id.Name()); found && key.ID == id {
			keys = append(keys, key)
		}
	}
	return keys
}

// CreateKeys creates those of some keys whose names are free. It ignores their refs.
func (set *Set) CreateKeys(ctx context.Context, keys []Key) error {
	return set.editEach(ctx, keys, func(t *Transactor, key Key) (err error) {
		if _, taken := t.Key(key.ID.Name()); !taken {
			_, err = t.Create(key.ID, key.Attributes)
		}
		return err
	})
}

// RemoveKeys removes those of some keys that still have their IDs. After an error it may have removed some.
func (set *Set) RemoveKeys(ctx context.Context, keys []Key) error {
	return set.editEach(ctx, keys, func(t *Transactor, key Key) error {
		if present, _ := t.Key(key.ID.Name()); present.ID == key.ID {
			t.Remove(present.Ref)
		}
		return nil
	})
}

// editEach takes as many transactions as it needs, and may repeat an edit that was not stored.
func (set *Set) editEach(ctx context.Context, keys []Key, edit func(*Transactor, Key) error) error {
	byShard := make([][]Key, set.Len())
	for _, key := range keys {
		byShard[set.ShardOf(key.ID)] = append(byShard[set.ShardOf(key.ID)], key)
	}
	return set.eachInTurn(func(s *Shard) error {
		t := set.NewTransactor(s.index)
		for rest, behind := byShard[s.index], true; len(rest) > 0; {
			if behind {
				if err := t.skipToPresent(ctx); err != nil {
					return err
				}
			}
			n := 0
			for ; n < len(rest) && !t.Full(); n++ {
				if err := edit(t, rest[n]); err != nil {
					return err
				}
			}
			err := t.Commit(ctx)
			behind = errors.Is(err, ErrBehind)
			switch {
			case err == nil:
				rest = rest[n:]
			case !behind:
				return err
			case ctx.Err() != nil:
				return redisx.Interrupted(ctx)
			}
		}
		return nil
	})
}

// skipToPresent is CatchUp for a user that caches nothing, so it does not read the log.
func (t *Transactor) skipToPresent(ctx context.Context) error {
	t.view.token = ""
	_, err := t.CatchUp(ctx)
	return err
}

// saveKeys writes a record for each key among some series, and returns how many.
func (set *Set) saveKeys(ids []labels.ID, write func(record []byte) error) (int, error) {
	keys := set.KeysOf(ids)
	for _, key := range keys {
		if err := write(record{kind: keyRecord, id: key.ID, attributes: key.Attributes}.encode()); err != nil {
			return 0, err
		}
	}
	return len(keys), nil
}
