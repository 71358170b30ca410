// Package doctor audits a live Redis or Valkey, whether or not Redoubt uses it. It
// says what a crash, a power cut and a lost machine would lose, and finds the
// settings and keys that put data, speed or memory at risk. It only reads.
//
// docs/reference/doctor.md lists the checks.
package doctor

import (
	"cmp"
	"context"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/base/redisx"
)

// The defaults of [Options].
const (
	DefaultMaxKeys = 1_000_000
	DefaultRate    = 50_000
)

// Options adjust [Examine]. The zero value suits a server or a Cluster.
type Options struct {
	// Sentinel is what the client was made from, if by redis.NewFailoverClient.
	// Such a client does not reveal its Sentinels.
	Sentinel *redis.FailoverOptions
	// Prefix starts Redoubt's own keys. The default is rd.
	Prefix string
	// Quick leaves out the scan of keys, and the checks that need it. What remains,
	// all of [Report.Risks] included, takes about twenty round trips a node.
	Quick bool
	// MaxKeys is about the most keys to scan, over all primaries and databases.
	MaxKeys int
	// Rate is the most keys to scan in a second. At any rate the scan rests for a
	// third of its time.
	Rate int
	// Progress hears how many keys have been scanned so far.
	Progress func(scanned int64)
}

// Examine audits every node of the set-up that client belongs to, which may be a
// replica's. It opens connections of its own, with client's login, TLS and dialer,
// to the addresses that the nodes give for each other.
//
// A node that does not answer or a command that is denied gives findings of the
// severity [Unknown]. It is an error only if nothing answers at all.
func Examine(ctx context.Context, client redis.UniversalClient, options Options) (Report, error) {
	prefix, err := peer.CheckPrefix(options.Prefix)
	if err != nil {
		return Report{}, err
	} else if options.MaxKeys < 0 || options.Rate < 0 {
		return Report{}, fault.Invalidf("the scan's limit and rate cannot be negative; give 0 for the default")
	}
	options.Prefix, options.MaxKeys, options.Rate = prefix, cmp.Or(options.MaxKeys, DefaultMaxKeys), cmp.Or(options.Rate, DefaultRate)

	access, err := accessOf(client, options.Sentinel)
	if err != nil {
		return Report{}, err
	}
	found, err := discover(ctx, access)
	if err == nil && !options.Quick {
		found.keys = scanKeys(ctx, access, found, options)
	}
	if ctx.Err() != nil {
		return Report{}, redisx.Interrupted(ctx)
	} else if err != nil {
		return Report{}, err
	}
	return judge(found), nil
}
