package series_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/series/keyspace"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/shard"
	"github.com/redoubt/redoubt/series"
)

var keyedSettings = series.Settings{Keyed: true}

// keyedStore is a keyed store as one process has it, with a transactor for each shard.
type keyedStore struct {
	*series.Store
	t           *testing.T
	set         *shard.Set
	transactors []*shard.Transactor
	// tx is the first of those.
	tx *shard.Transactor
}

func newKeyedStore(t *testing.T, store *series.Store) keyedStore {
	t.Helper()
	set, err := store.Shards(t.Context())
	check(t, err)
	k := keyedStore{Store: store, t: t, set: set}
	for i := range set.Len() {
		k.transactors = append(k.transactors, set.NewTransactor(i))
		_, err := k.transactors[i].CatchUp(t.Context())
		check(t, err)
	}
	k.tx = k.transactors[0]
	return k
}

func startKeyed(t *testing.T, client redis.UniversalClient, tweaks ...tweak) keyedStore {
	t.Helper()
	return newKeyedStore(t, start(t, client, tweaks...).create(t, keyedSettings))
}

func engineID(text string) labels.ID { return labels.ID(id(text)) }

// retaining returns the attributes of a key with some retention.
func retaining(millis int) string {
	_, stored, _ := (&keyspace.Attributes{Settings: keyspace.Settings{Retention: int64(millis)}}).Encode("k")
	return stored
}

// transact commits edits to the shard of a name, and makes them again after a conflict.
func (k keyedStore) transact(name string, edit func(tx *shard.Transactor) error) error {
	tx := k.transactors[k.set.ShardOfName(name)]
	for {
		if err := edit(tx); err != nil {
			tx.Rollback()
			return err
		}
		if err := tx.Commit(k.t.Context()); !errors.Is(err, shard.ErrBehind) {
			return err
		}
		if _, err := tx.CatchUp(k.t.Context()); err != nil {
			return err
		}
	}
}

func (k keyedStore) create(text, attributes string, points ...series.Point) (key shard.Key) {
	k.t.Helper()
	check(k.t, k.transact(engineID(text).Name(), func(tx *shard.Transactor) (err error) {
		key, err = tx.Create(engineID(text), attributes)
		for _, p := range points {
			tx.Add(key.Ref, int64(p.Time), p.Value)
		}
		return err
	}))
	return key
}

func (k keyedStore) replace(key shard.Key, text, attributes string) {
	k.t.Helper()
	check(k.t, k.transact(key.ID.Name(), func(tx *shard.Transactor) error { return tx.Replace(key.Ref, engineID(text), attributes) }))
}

func (k keyedStore) remove(key shard.Key) {
	k.t.Helper()
	check(k.t, k.transact(key.ID.Name(), func(tx *shard.Transactor) error { tx.Remove(key.Ref); return nil }))
}

func (k keyedStore) catchUp() shard.Changes {
	k.t.Helper()
	changes, err := k.tx.CatchUp(k.t.Context())
	check(k.t, err)
	return changes
}

// keysIn returns each key's attributes and points, by its series.
func keysIn(t *testing.T, store *series.Store) map[string]string {
	t.Helper()
	set, err := store.Shards(t.Context())
	check(t, err)
	check(t, set.RefreshKeys(t.Context()))
	page, err := store.Range(t.Context(), series.RangeQuery{Span: series.AllTime()})
	check(t, err)
	points := map[string][]series.Point{}
	for _, s := range page.Series {
		points[s.Series.String()] = s.Points
	}
	all := map[string]string{}
	for i := range set.Len() {
		for key := range set.Keys(i, 0) {
			all[key.ID.String()] = holding(key.Attributes, points[key.ID.String()]...)
		}
	}
	equal(t, set.KeyCount(), len(all))
	return all
}

func holding(attributes string, points ...series.Point) string {
	return fmt.Sprintf("%q %v", attributes, points)
}

// checkpoint returns a function that takes Redis back to this moment, as a failover can.
func checkpoint(t *testing.T, client *redis.Client) (rollBack func()) {
	dumps := map[string]string{}
	for _, key := range keys(t, client, "*") {
		dumps[key] = client.Dump(t.Context(), key).Val()
	}
	return func() {
		check(t, client.FlushAll(t.Context()).Err())
		for key, dump := range dumps {
			check(t, client.Restore(t.Context(), key, 0, dump).Err())
		}
	}
}
