package shard

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/redisx"
)

var databasesScript = script(redisx.Grows, "databases")

// ClaimDatabases records the Influx database names whose points have no label, unless
// some are recorded, and returns those in force. They are in the first shard's marker.
func (set *Set) ClaimDatabases(ctx context.Context, names []string) ([]string, error) {
	wanted, _ := json.Marshal(names) // It has only strings.
	s := set.shards[0]
	r, err := s.runAcked(ctx, s.call(databasesScript, nil, wanted))
	if err != nil {
		return nil, err
	}
	return set.parseDatabases(r.text())
}

// Databases returns the names that ClaimDatabases has recorded, if any. It only reads.
func (set *Set) Databases(ctx context.Context) ([]string, error) {
	fields, err := set.readHash(ctx, set.shards[0].keys.marker())
	switch {
	case err != nil:
		return nil, err
	case strings.TrimPrefix(fields["identity"], identityPrefix) != set.Identity:
		return nil, ErrGone
	case fields["databases"] == "":
		return nil, nil
	}
	return set.parseDatabases(fields["databases"])
}

func (set *Set) parseDatabases(stored string) (names []string, _ error) {
	if json.Unmarshal([]byte(stored), &names) != nil {
		return nil, fault.Damagedf("store %s has Influx database names that cannot be read (%.100q); correct the field \"databases\" of %s",
			set.Store, stored, set.shards[0].keys.marker())
	}
	return names, nil
}
