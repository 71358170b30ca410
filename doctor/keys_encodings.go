package doctor

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/ops/keyscan"
)

// The settings at which compact encodings end. Redis 7.0 lacks the last.
const (
	hashLimit       = "hash-max-listpack-entries"
	sortedSetLimit  = "zset-max-listpack-entries"
	integerSetLimit = "set-max-intset-entries"
	setLimit        = "set-max-listpack-entries"
)

var limitOfType = map[string]string{"hash": hashLimit, "zset": sortedSetLimit}

// With fewer elements, or more bytes for each, a compact encoding would save little.
const fewestToCompact, mostBytesToCompact = 16, 192

// encodingFacts has the keys that narrowly miss a compact encoding.
type encodingFacts struct {
	// justPast has, by setting, those with a few elements too many.
	justPast map[string]*tally
	// converted have few and small elements, but one is too long or there once were more.
	converted tally
	gap       *gap
}

// isJustPast reports whether a key has up to twice the elements that a setting allows.
func isJustPast(setting string, key foundKey) bool {
	limit := key.node.config.number(setting)
	return limit < key.Length && key.Length <= 2*limit
}

func (e *encodingFacts) note(ctx context.Context, client *redis.Client, keys []foundKey) {
	var sets, short []foundKey
	for _, key := range keys {
		switch setting, limited := limitOfType[key.Type]; {
		case limited && key.Length > key.node.config.number(setting):
			e.notePast(setting, key)
		case limited && key.Length >= fewestToCompact:
			short = append(short, key)
		case key.Type == "set" && (isJustPast(setLimit, key) || isJustPast(integerSetLimit, key)):
			sets = append(sets, key)
		}
	}
	// Sets of integers have a limit of their own.
	e.ask(ctx, client, "SRANDMEMBER", sets, func(set foundKey, member *redis.Cmd) {
		if _, err := member.Int64(); err == nil {
			e.notePast(integerSetLimit, set)
		} else {
			e.notePast(setLimit, set)
		}
	})
	var converted []foundKey
	e.ask(ctx, client, "OBJECT ENCODING", short, func(key foundKey, reply *redis.Cmd) {
		if encoding, _ := reply.Text(); !strings.HasPrefix(encoding, "listpack") {
			converted = append(converted, key)
		}
	})
	e.ask(ctx, client, "MEMORY USAGE", converted, func(key foundKey, reply *redis.Cmd) {
		if bytes, err := reply.Int64(); err == nil && bytes <= mostBytesToCompact*key.Length {
			e.converted.add(key)
		}
	})
}

func (e *encodingFacts) notePast(setting string, key foundKey) {
	if isJustPast(setting, key) {
		e.justPast[setting] = cmp.Or(e.justPast[setting], &tally{})
		e.justPast[setting].add(key)
	}
}

// ask runs a command on each key, and passes on the replies for those that are still there.
func (e *encodingFacts) ask(ctx context.Context, client *redis.Client, command string, keys []foundKey, use func(foundKey, *redis.Cmd)) {
	var words []any
	for word := range strings.FieldsSeq(command) {
		words = append(words, word)
	}
	pipe, replies := client.Pipeline(), make([]*redis.Cmd, len(keys))
	for i, key := range keys {
		replies[i] = pipe.Do(ctx, append(slices.Clip(words), key.Name)...)
	}
	if _, err := pipe.Exec(ctx); err != nil && !redisx.FromRedis(err) {
		e.gap = cmp.Or(e.gap, unreachable(err))
		return
	}
	for i, reply := range replies {
		if err := reply.Err(); err == nil {
			use(keys[i], reply)
		} else if !keyscan.HasLeft(err) {
			e.gap = cmp.Or(e.gap, gapOf(command, err))
		}
	}
}
