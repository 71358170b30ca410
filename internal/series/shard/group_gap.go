package shard

import (
	"context"
	"encoding/json"

	"github.com/redoubt/redoubt/internal/base/redisx"
)

// MarkMissed makes the next delivery to a new group report so many entries as missed. They
// are numbered up to zero, before any that the log has.
func (set *Set) MarkMissed(ctx context.Context, group string, entries int64) error {
	s := set.shards[0]
	fields, err := set.readHash(ctx, s.keys.groups())
	if err != nil {
		return err
	}
	var place struct {
		Next    int64                       `json:"next"`
		Pending map[string]map[string]int64 `json:"pending"`
	}
	if err := json.Unmarshal([]byte(fields[group]), &place); err != nil {
		return s.damaged(s.keys.groups(), err)
	}
	place.Pending = map[string]map[string]int64{redisx.NewToken(): {"first": 1 - entries, "last": 0, "due": 0}}
	stored, _ := json.Marshal(place) // It has only strings and numbers.
	return set.Client.Retry(ctx, func() error { return set.Client.Redis.HSet(ctx, s.keys.groups(), group, stored).Err() })
}
