package blocklist

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/redoubt/redoubt/internal/base/dump"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/blocklist/bansql"
	"github.com/redoubt/redoubt/internal/blocklist/bansub"
)

// subscriptionStore is the bansub.Store of a DB.
type subscriptionStore struct{ db *DB }

func (s subscriptionStore) Load(ctx context.Context, list string) (records map[string]string, err error) {
	err = s.db.List(list).use(ctx, emptyIfAbsent, func(in *instance) error {
		authority, err := in.authority()
		if err == nil {
			records, err = authority.Subscriptions(ctx)
		}
		return err
	})
	return records, err
}

func (s subscriptionStore) Swap(ctx context.Context, list, source, old, next string) (swapped bool, err error) {
	if len(next) > bansub.MaxRecordBytes {
		return false, fault.Newf(fault.ErrTooLarge, "the subscription takes over %d bytes; shorten its URL or its reason", bansub.MaxRecordBytes)
	}
	absent := emptyIfAbsent
	if old == "" {
		absent = createIfAbsent
	}
	err = s.db.List(list).use(ctx, absent, func(in *instance) error {
		authority, err := in.authority()
		if err == nil {
			swapped, err = authority.SwapSubscription(ctx, source, old, next)
		}
		return err
	})
	return swapped, err
}

func (s subscriptionStore) Remove(ctx context.Context, list, source string) (bool, error) {
	for {
		records, err := s.Load(ctx, list)
		if err != nil || records[source] == "" {
			return false, err
		}
		removed, err := s.Swap(ctx, list, source, records[source], "")
		if err != nil {
			return false, fault.IfUnknown(err, "the subscription of source %q may have ended", source)
		} else if removed {
			s.db.failFast.ForgetRefresh(ctx, list, source)
			return true, nil
		}
	}
}

// checksum is of a set of keys, in any order.
type checksum uint64

func (c *checksum) add(key ban.Key) { *c += checksum(xxhash.Sum64String(string(key))) }

func (s subscriptionStore) Checksum(ctx context.Context, list, source string, beyond time.Time) (uint64, error) {
	var sum checksum
	err := s.db.List(list).each(ctx, Filter{Source: source, Action: Ban}, 0, func() { sum = 0 }, func(e ban.Hashed) error {
		if e.Expires > beyond.UnixMilli() {
			sum.add(e.Key)
		}
		return nil
	})
	return uint64(sum), err
}

func (s subscriptionStore) NoteRefresh(ctx context.Context, list, source string) {
	s.db.failFast.NoteRefresh(ctx, list, source, s.db.now())
}

func (s subscriptionStore) Now() time.Time { return timeOf(s.db.now()) }

// subscriptionRecord starts a subscription in the backup of a list, under either authority.
const subscriptionRecord = 0x82

func isSubscription(record []byte) bool { return len(record) > 0 && record[0] == subscriptionRecord }

func saveSubscriptions(ctx context.Context, from authority, sink dump.Sink) error {
	records, err := from.Subscriptions(ctx)
	if errors.Is(err, bansql.ErrNoList) {
		return dump.ErrGone
	}
	sources := slices.Sorted(maps.Keys(records))
	for i := 0; i < len(sources) && err == nil; i++ {
		err = sink.Write(append(wire.AppendBytes([]byte{subscriptionRecord}, sources[i]), records[sources[i]]...))
	}
	return err
}

// setSubscriptionsAside returns the other records. Visiting them puts the subscriptions in a map, by source.
func (in *instance) setSubscriptionsAside(records dump.Records) (others dump.Records, subscriptions map[string]string) {
	subscriptions = map[string]string{}
	return func(visit func([]byte) error) error {
		return records(func(record []byte) error {
			if !isSubscription(record) {
				return visit(record)
			}
			r := wire.NewReader(record[1:])
			source := string(r.Bytes())
			subscriptions[source] = string(r.Rest())
			if r.Err() != nil {
				return dump.Unreadable("list", in.name, r.Err())
			}
			return nil
		})
	}, subscriptions
}
