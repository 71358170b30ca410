package banredis

import (
	"context"
	"math/rand/v2"
)

const mostTails = 1000

// Tails returns what NoteTails last stored for a source, or "". It tries once.
func (c Catalog) Tails(ctx context.Context, list, source string) string {
	return c.Client.Redis.HGet(ctx, keysOf(c.Prefix, list).tails(), source).Val() // SQL takes imports while Redis is down.
}

// NoteTails records how the files of a source ended, or forgets that if the record is empty. It
// tries once, and the import stands either way.
func (c Catalog) NoteTails(ctx context.Context, list, source, record string) {
	key, r := keysOf(c.Prefix, list).tails(), c.Client.Redis
	if record == "" {
		r.HDel(ctx, key, source)
		return
	}
	if r.HSet(ctx, key, source, record).Val() == 0 {
		return
	}
	// A source that is still fed has its record again after its next import.
	if sources := r.HKeys(ctx, key).Val(); len(sources) > mostTails {
		r.HDel(ctx, key, sources[rand.IntN(len(sources))])
	}
}
