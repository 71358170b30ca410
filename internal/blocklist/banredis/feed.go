package banredis

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/blocklist/banpage"
)

// The feed tells mirrors what has changed. The commit script alone appends to it, which
// guards these invariants:
//
//  1. An item is appended in the same script as the pages that it describes. A change that
//     items do not spell out, such as a staged import or a repair, is told by a Reload item.
//  2. Each item has a random token, and names the one before. The first names the marker's
//     epoch. So a reader notices a trim, a rollback or another list, though Seq may repeat.
//  3. A verdict is a key's whole state and not a change to it. Replaying the items after a
//     position over a scan that began after that position gives the present list.
//  4. The feed is trimmed from its oldest end to a fixed size, and never loses its last
//     item. A request's receipt goes with its item.

// Position is a point in a feed. A failover may issue a Seq again, but never its Token.
type Position struct {
	Seq   int64
	Token string
}

// Item is an event in a feed.
type Item struct {
	Position
	// After is the token of the item before.
	After string
	// Request is the id of the one that made the change, if any.
	Request string
	banpage.Event
}

// MaxItems is the most that Follow returns.
const MaxItems = 500

// Follow returns the items of a list's feed after seq, and waits a while for one
// if there are none. It works whether or not the list exists.
func (c Catalog) Follow(ctx context.Context, name string, seq int64, wait time.Duration) ([]Item, error) {
	var messages []redis.XMessage
	err := c.Client.Retry(ctx, func() error {
		streams, err := c.Client.Redis.XRead(ctx, &redis.XReadArgs{
			Streams: []string{keysOf(c.Prefix, name).feed(), strconv.FormatInt(seq, 10)}, Count: MaxItems, Block: wait,
		}).Result()
		if errors.Is(err, redis.Nil) {
			return nil
		}
		if err == nil {
			messages = streams[0].Messages
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return parseItems(name, messages)
}

func parseItems(name string, messages []redis.XMessage) ([]Item, error) {
	items := make([]Item, len(messages))
	for i, m := range messages {
		field := func(name string) string { text, _ := m.Values[name].(string); return text }
		event, err := banpage.DecodeEvent(field("event"))
		seq, err2 := strconv.ParseInt(strings.TrimSuffix(m.ID, "-0"), 10, 64)
		revision, err3 := strconv.ParseInt(field("revision"), 10, 64)
		if err := errors.Join(err, err2, err3); err != nil {
			return nil, fault.Damagedf("list %s cannot read item %s of its feed (%w); delete that with XDEL", name, m.ID, err)
		}
		event.Number = revision
		items[i] = Item{Position{seq, field("token")}, field("after"), field("request"), event}
	}
	return items, nil
}

// itemsBack returns up to count items, from seq backwards.
func (l *List) itemsBack(ctx context.Context, seq, count int64) ([]Item, error) {
	messages, err := redisx.Get(ctx, l.Client, func() ([]redis.XMessage, error) {
		return l.Client.Redis.XRevRangeN(ctx, l.keys.feed(), fmt.Sprint(seq), "-", count).Result()
	})
	if err != nil {
		return nil, err
	}
	return parseItems(l.Name, messages)
}

// Lost reports whether the feed that ends at m has been rolled back past p. It
// cannot tell once p is too old to be in the feed.
func (l *List) Lost(ctx context.Context, m Marker, p Position) (bool, error) {
	if m.Seq <= p.Seq {
		return m.Position() != p, nil
	}
	items, err := l.itemsBack(ctx, p.Seq, 1)
	return len(items) > 0 && items[0].Seq == p.Seq && items[0].Token != p.Token, err
}

// Follows reports whether the feed that ends at m has all that came after p.
func (l *List) Follows(ctx context.Context, m Marker, p Position) (bool, error) {
	if m.Seq <= p.Seq {
		return m.Position() == p, nil
	}
	items, err := l.itemsBack(ctx, p.Seq+1, 1)
	return len(items) > 0 && items[0].After == p.Token, err
}
