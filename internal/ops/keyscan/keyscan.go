// Package keyscan lists one server's keys with their types and lengths, a paced
// step at a time. It reads no values, and needs no MEMORY, OBJECT or CONFIG.
package keyscan

import (
	"context"
	"errors"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/redisx"
)

// StepSize is about how many keys one step looks at.
const StepSize = 1000

// Key is one key as a step found it.
type Key struct {
	Name string
	// Type is as TYPE spells it: string, list, set, zset, hash, stream, or a module's name.
	Type string
	// Length counts elements, or a string's bytes. It is -1 for any other type.
	Length int64
}

// Page is what one step found.
type Page struct {
	Keys []Key
	// Denied counts the keys left out because this user may not measure them.
	Denied int
	// Next is the cursor of the next step, or 0 if this one completed a pass.
	Next uint64
}

// Scanner scans the database that Node has selected. It keeps no state, so a
// pass can be resumed by any process that has the cursor, on the same server.
type Scanner struct {
	Node *redis.Client
	// Match is a pattern as SCAN takes it, or "" for all keys.
	Match string
	// Skip, if set, names the keys to leave out. That spares two commands for each.
	Skip func(name string) bool
	// Rate is the most keys to look at in a second, or 0 for no such bound.
	Rate int
}

// Step looks at the keys from cursor on; a pass starts at 0. Unless the pass is
// complete it then rests, for half as long as it worked or more to keep to Rate.
//
// A pass gives every key that the server holds throughout, and may give one
// twice. Errors have fault's kinds; after one, the same cursor may be tried again.
func (s Scanner) Step(ctx context.Context, cursor uint64) (page Page, err error) {
	pacer := redisx.NewPacer(s.Rate)
	once := redisx.Client{Redis: s.Node}
	err = once.Retry(ctx, func() error {
		names, next, err := s.Node.Scan(ctx, cursor, s.Match, StepSize).Result()
		if err != nil {
			return err
		}
		if s.Skip != nil {
			names = slices.DeleteFunc(names, s.Skip)
		}
		page = Page{Next: next}
		return s.measure(ctx, names, &page)
	})
	if err == nil && page.Next != 0 {
		err = pacer.Did(ctx, StepSize) // Redis worked, whether or not anything matched.
	}
	if err != nil {
		return Page{}, err
	}
	return page, nil
}

// Measure is a step over keys that are known by name. It leaves out those that have gone.
func (s Scanner) Measure(ctx context.Context, names []string) (page Page, err error) {
	err = (&redisx.Client{Redis: s.Node}).Retry(ctx, func() error { return s.measure(ctx, names, &page) })
	return page, err
}

var lengthCommands = map[string]string{
	"string": "strlen", "list": "llen", "set": "scard", "zset": "zcard", "hash": "hlen", "stream": "xlen",
}

func (s Scanner) measure(ctx context.Context, names []string, page *Page) error {
	pipe := s.Node.Pipeline()
	types := make([]*redis.StatusCmd, len(names))
	for i, name := range names {
		types[i] = pipe.Type(ctx, name)
	}
	if err := exec(ctx, pipe); err != nil {
		return err
	}
	lengths := make([]*redis.IntCmd, len(names))
	for i, name := range names {
		if command, ok := lengthCommands[types[i].Val()]; ok {
			lengths[i] = redis.NewIntCmd(ctx, command, name)
			_ = pipe.Process(ctx, lengths[i]) // It only queues.
		}
	}
	if err := exec(ctx, pipe); err != nil {
		return err
	}
	for i, name := range names {
		key, err := Key{Name: name, Type: types[i].Val(), Length: -1}, types[i].Err()
		if lengths[i] != nil {
			key.Length, err = lengths[i].Result()
		}
		switch {
		case isDenied(err):
			page.Denied++
		case HasLeft(err), err == nil && key.Type == "none":
		case err != nil:
			return err
		default:
			page.Keys = append(page.Keys, key)
		}
	}
	return nil
}

// exec leaves the errors that concern one key to their commands.
func exec(ctx context.Context, pipe redis.Pipeliner) error {
	if _, err := pipe.Exec(ctx); !isDenied(err) && !HasLeft(err) {
		return err
	}
	return nil
}

func isDenied(err error) bool {
	return redis.HasErrorPrefix(err, "NOPERM") || redis.HasErrorPrefix(err, "unknown command")
}

// HasLeft reports whether a key was removed, replaced or moved to another node, since SCAN named it.
func HasLeft(err error) bool {
	return errors.Is(err, redis.Nil) || redis.HasErrorPrefix(err, "WRONGTYPE") || redis.HasErrorPrefix(err, "MOVED") || redis.HasErrorPrefix(err, "ASK")
}
