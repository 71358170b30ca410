package graph

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"iter"
	"slices"

	"github.com/redoubt/redoubt/internal/base/disksort"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// rows is what an import has read. Each row is a record that sorts by pair, time and place in the input:
//
//	follower │ followee │ u32 time │ u40 place │ u8 effect │ u8 kind
type rows struct {
	sorter *disksort.Sorter
	count  int64
	// backwards has the places of each log that is newest first, in order.
	backwards []span
	// unblocks is set if any row lifts a block.
	unblocks bool
	record   []byte
}

// span is from one place to before another.
type span struct{ from, to int64 }

const placeBytes, rowTail = 5, 4 + placeBytes + 2

// effect is what a row says of its pair.
type effect byte

const (
	adds effect = iota
	ends
	// unfollows ends a follow and a request.
	unfollows
	// severs is unfollows because of a block. A store sees to that itself, unless the block is lifted again.
	severs
	// isStored is no row of the input, but an edge that the graph has.
	isStored
)

func (r *rows) add(what effect, e follow.Edge) error {
	b := append(append(r.record[:0], e.Follower...), e.Followee...)
	b = binary.BigEndian.AppendUint32(b, uint32(e.Since))
	b = binary.BigEndian.AppendUint32(append(b, byte(r.count>>32)), uint32(r.count))
	b = append(b, byte(what), byte(e.Kind))
	r.record = b
	r.count++
	r.unblocks = r.unblocks || what == ends && e.Kind == follow.KindBlock
	return r.sorter.Add(r.record)
}

// pair is what the rows of two users come to.
type pair struct {
	follower, followee follow.User
	// read is set unless the pair is only in the graph.
	read  bool
	kinds [follow.Kinds]history
}

// history is of one kind of edge: its last end, the first start after that, and what the graph has.
type history struct {
	ended, added, stored follow.Tie
	// settled is the second of a backwards log that the last row was in, if it was in one.
	settled moment
}

type moment struct {
	log int
	at  follow.Seconds
}

// note takes a row. Those of one second of a backwards log come last first.
func (h *history) note(starts bool, when moment) {
	earlier := when.log > 0 && when == h.settled
	h.settled = when
	now := follow.Tie{Exists: true, Since: when.at}
	switch {
	case starts && !earlier && !h.added.Exists:
		h.added = now
	case starts:
	case earlier && h.added.Exists:
		h.ended, h.added = now, now
	default:
		h.ended, h.added = now, follow.Tie{}
	}
}

// end returns until when the stored edge is to be ended, if it is.
func (h *history) end() follow.Tie {
	// An end in the very second of the next start would undo that in a second import.
	if h.added.Exists && h.ended.Since == h.added.Since {
		return follow.Tie{}
	}
	return h.ended
}

// has reports whether the rows leave an edge of a kind. A follow takes the place of a request.
func (p *pair) has(kind follow.Kind) bool {
	granted := kind == follow.KindRequest && p.kinds[follow.KindFollow].added.Exists
	return p.kinds[kind].added.Exists && !granted
}

// pairs yields each pair in order, afresh at each call. It is valid until the next.
func (r *rows) pairs() iter.Seq2[*pair, error] {
	return func(yield func(*pair, error) bool) {
		var p pair
		var users []byte
		for record, err := range r.sorter.All() {
			if err != nil {
				yield(nil, err)
				return
			}
			split := len(record) - rowTail
			if !bytes.Equal(record[:split], users) {
				if users != nil && !yield(&p, nil) {
					return
				}
				users = append(users[:0], record[:split]...)
				p = pair{}
				p.follower, p.followee = follow.CutUser(string(users))
			}
			r.apply(&p, record[split:])
		}
		if users != nil {
			yield(&p, nil)
		}
	}
}

func (r *rows) apply(p *pair, tail []byte) {
	place := int64(tail[4])<<32 | int64(binary.BigEndian.Uint32(tail[5:]))
	when := moment{r.backwardsLogOf(place), follow.Seconds(binary.BigEndian.Uint32(tail))}
	what, h := effect(tail[rowTail-2]), &p.kinds[tail[rowTail-1]]
	switch {
	case what == isStored:
		h.stored = follow.Tie{Exists: true, Since: when.at}
		return
	case what == adds, what == ends:
		h.note(what == adds, when)
	case what == unfollows, r.unblocks:
		p.kinds[follow.KindFollow].note(false, when)
		p.kinds[follow.KindRequest].note(false, when)
	}
	p.read = true
}

// backwardsLogOf numbers those logs from 1, and returns 0 for a place that is in none.
func (r *rows) backwardsLogOf(place int64) int {
	after, _ := slices.BinarySearchFunc(r.backwards, place+1, func(s span, place int64) int { return cmp.Compare(s.from, place) })
	if after > 0 && place < r.backwards[after-1].to {
		return after
	}
	return 0
}

// edges yields what the rows leave of some kinds, in the order of store.Import.
func (r *rows) edges(counts [follow.Kinds]int) iter.Seq2[follow.Edge, error] {
	return func(yield func(follow.Edge, error) bool) {
		for kind, n := range slices.Backward(counts[:]) {
			if n == 0 {
				continue
			}
			for p, err := range r.pairs() {
				if err != nil {
					yield(follow.Edge{}, err)
					return
				}
				e := follow.Edge{Follower: p.follower, Followee: p.followee, Since: p.kinds[kind].added.Since, Kind: follow.Kind(kind)}
				if p.has(e.Kind) && !yield(e, nil) {
					return
				}
			}
		}
	}
}
