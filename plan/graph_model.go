package plan

import (
	"math"

	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// The keys of a graph, as docs/internals/graphs.md has them.

// recordTime is what a record has beside the user.
const recordTime = 4

// graphOverhead is a graph's record, marker and other keys of its own.
var graphOverhead = footprint{700, 3}

// idProfile adds up the sizes of some ids.
type idProfile struct{ count, packed, text float64 }

func (p *idProfile) add(u follow.User) {
	p.count, p.packed, p.text = p.count+1, p.packed+float64(len(u)), p.text+float64(len(u.String()))
}

func headKey(prefix, name string, id float64) float64 {
	return float64(len(prefix+":g:"+name+":{tag}:")) + id
}

// userKeys is a user whose two sides have so many bytes of records.
func userKeys(name, following, followers float64, isCopy bool) footprint {
	const (
		shortHeader, mostUnderShort, header, copyHeader = 3, 230, 19, 55
		// A long side sheds spill bytes at a time, and ten of those fill a piece.
		spill, piece, directoryMember = 3072, 10 * 3072, 18
	)
	head := float64(header)
	if isCopy {
		head = copyHeader
	} else if following+followers <= mostUnderShort {
		head = shortHeader
	}
	var pieces footprint
	for _, side := range []float64{following, followers} {
		spilled := max(math.Ceil(side/spill)-2, 0) * spill
		head += side - spilled
		pieces = pieces.plus(sliced(spilled, piece, func(bytes float64) footprint { return stringKey(name+2, bytes) }))
	}
	if pieces.objects > 0 {
		pieces = pieces.plus(sortedSet(name+2, pieces.objects, directoryMember, directoryMember+4))
	}
	return stringKey(name, head).plus(pieces)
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
	record, name := recordTime+p.ids.packed/p.ids.count, headKey(p.hosting.Prefix, p.Name, p.ids.text/p.ids.count)
	multiples := spread()
	share := users / float64(len(multiples)*len(multiples))
	var total footprint
	var records float64
	for _, out := range multiples {
		for _, in := range multiples {
			following, followers := out*p.Follows, min(in*p.Follows, mostFollowers)
			total = total.plus(userKeys(name, following*record, followers*record, authority == graph.SQL).times(share))
			records += (following + followers) * share
		}
	}
	own := userKeys(name, 0, 0, authority == graph.SQL).times(users)
	w := new(working)
	w.add("ends of follows, with their times", math.Round(records), total.plus(own.times(-1)))
	w.add(noun, users, own)
	w.add("graph", 1, graphOverhead)
	return w
}
