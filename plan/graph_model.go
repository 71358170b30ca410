package plan

import (
	"math"
	"time"

	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// The keys of a graph, as docs/internals/graphs.md has them.

// usualSpan is the time over which follows are taken to have been made, unless a sample
// shows it. A record holds the gap since the one before.
const usualSpan = 3 * 365 * 24 * time.Hour

// graphOverhead is a graph's record, marker and other keys of its own.
var graphOverhead = footprint{800, 4}

// idProfile adds up the sizes of some ids.
type idProfile struct{ count, packed float64 }

func (p *idProfile) add(u follow.User) { p.count, p.packed = p.count+1, p.packed+float64(len(u)) }

// shardKey is the length of what a shard's keys start with.
func shardKey(prefix, name string) float64 { return float64(len(prefix + ":g:" + name + ":{tag}")) }

// listBytes is a packed list of so many records, whose users have so many bytes in all.
func (p *graphPlan) listBytes(records, users float64) float64 {
	const wholeTime, runBytes = 4, 250
	if records == 0 {
		return 0
	}
	// A gap takes one byte, and one more for each of these seconds that it reaches.
	gap := 1.0
	for _, seconds := range []float64{0x40, 0x4000, 0x700000} {
		gap += math.Exp(-seconds * records / p.span.Seconds())
	}
	bytes := records*gap + users
	return bytes + min(math.Ceil(bytes/runBytes), records)*(1+wholeTime-gap)
}

// inBuckets is the share of the buckets that an entry of some bytes takes.
func inBuckets(shard, entry float64) footprint {
	const bucketBytes, bucketName, rounding = 800, 6, 1.1
	return key(shard+bucketName, rounding*bucketBytes).times((1 + entry) / bucketBytes)
}

// userKeys is a user whose id and two sides have so many bytes.
func userKeys(shard, id, following, followers float64, isCopy bool) footprint {
	const (
		mostInEntry, shortSection, header, section, copyHeader, leastForBody = 255, 3, 7, 9, 36, 1024
		// A long side sheds spill bytes at a time, and ten of those fill a piece.
		spill, piece, directoryMember = 3072, 10 * 3072, 18
	)
	name, sections := shard+17, min(following, 1)+min(followers, 1)
	if entry := id + sections*shortSection + following + followers; entry <= mostInEntry && !isCopy {
		return inBuckets(shard, entry)
	}
	var keys footprint
	var near float64
	for _, side := range []float64{following, followers} {
		spilled := max(math.Ceil(side/spill)-2, 0) * spill
		near += side - spilled
		keys = keys.plus(sliced(spilled, piece, func(bytes float64) footprint { return stringKey(name+2, bytes) }))
	}
	if keys.objects > 0 {
		keys = keys.plus(sortedSet(name, keys.objects, directoryMember, directoryMember+4))
	}
	head := header + id + sections*section + near
	if near >= leastForBody {
		// A body fills one of the allocator's sizes, but for about a record of each side.
		_, exponent := math.Frexp(near)
		body := near - math.Mod(near, math.Ldexp(1, exponent-3))
		keys, head = keys.plus(key(name, body)), head-body+sections*id
	}
	if isCopy {
		return keys.plus(stringKey(name, head+copyHeader))
	}
	return keys.plus(stringKey(name, head)).plus(inBuckets(shard, id))
}

// spread returns equally likely multiples of a mean. Lists' lengths are taken to fall
// off exponentially, so that no one allocation size decides the total.
func spread() (multiples [32]float64) {
	var sum float64
	for i := range multiples {
		multiples[i] = -math.Log((float64(i) + 0.5) / float64(len(multiples)))
		sum += multiples[i]
	}
	for i := range multiples {
		multiples[i] *= float64(len(multiples)) / sum
	}
	return multiples
}

func (p *graphPlan) work(authority graph.Authority) *working {
	const hotFollowers = 10_000
	users, mostFollowers, noun := float64(p.Users), math.Inf(1), "users"
	if authority == graph.SQL {
		users, mostFollowers, noun = math.Ceil(users*p.Active), hotFollowers, "active users"
	}
	id, shard := p.ids.packed/p.ids.count, shardKey(p.hosting.Prefix, p.Name)
	multiples := spread()
	share := users / float64(len(multiples)*len(multiples))
	var total footprint
	var records float64
	for _, out := range multiples {
		for _, in := range multiples {
			following, followers := out*p.Follows, min(in*p.Follows, mostFollowers)
			keys := userKeys(shard, id, p.listBytes(following, following*id), p.listBytes(followers, followers*id), authority == graph.SQL)
			total = total.plus(keys.times(share))
			records += (following + followers) * share
		}
	}
	own := userKeys(shard, id, 0, 0, authority == graph.SQL).times(users)
	w := new(working)
	w.add("ends of follows, with their times", math.Round(records), total.plus(own.times(-1)))
	w.add(noun, users, own)
	w.add("graph", 1, graphOverhead)
	return w
}
