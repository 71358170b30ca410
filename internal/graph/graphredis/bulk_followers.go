package graphredis

import (
	"cmp"
	"context"
	"slices"

	"github.com/redoubt/redoubt/internal/graph/follow"
)

// addFollowers writes the followees' halves that are missing.
func (l *load) addFollowers(ctx context.Context, reverse *halfQueue) error {
	if err := l.Drain(ctx); err != nil {
		return err
	}
	err := reverse.each(func(b batch) error {
		for len(b.users) > 0 {
			if err := l.advance(ctx, b); err != nil {
				return err
			}
			b.users = slices.DeleteFunc(b.users, func(h *halves) bool { return len(h.records) == 0 })
		}
		return l.renew(ctx)
	})
	for i := 0; i < len(l.shards) && err == nil; i++ {
		err = l.growTo(ctx, l.shards[i], l.shards[i].wantedBuckets.Load())
	}
	return err
}

// advance writes at least one half of each user's. A busy account's head is never as it was read,
// so its newest halves are restated. After a few hundred, the rest belong in pieces, which are quiet.
func (l *load) advance(ctx context.Context, b batch) error {
	var restated []follow.Change
	restate := func(h *halves, r follow.Record) {
		restated = append(restated, follow.Change{Verb: follow.Restate, Edge: follow.EdgeOf(follow.KindFollow, h.user, follow.Followers, r)})
	}
	sift := func(h *halves) {
		kept := h.records[:0]
		for _, r := range h.records {
			if l.mayHaveEnded(b.shard, h.user, r) {
				restate(h, r)
			} else {
				kept = append(kept, r)
			}
		}
		h.records = kept
	}
	err := l.mergeAll(ctx, b, nil, func(_ context.Context, m *merger) error {
		sift(m.halves)
		l.mergeNear(m)
		return nil
	})
	for _, h := range b.users {
		const mostConflicts, restatedAtOnce = 3, 256
		for conflicts := 0; len(h.records) > 0 && conflicts < mostConflicts && err == nil; {
			var made bool
			made, err = l.mergePiece(ctx, b.shard, h)
			if !made {
				conflicts++
				sift(h)
			}
		}
		n := min(len(h.records), restatedAtOnce)
		for _, r := range h.records[:n] {
			restate(h, r)
		}
		h.records = h.records[n:]
	}
	if err != nil {
		return err
	}
	return l.applyInTurn(ctx, restated, nil, func(follow.Edge, follow.Result) {})
}

// mergeNear adds the followers that belong in the head and the body.
func (l *load) mergeNear(m *merger) {
	followers, n := &m.draft.sides[follow.Followers], len(m.records)
	if followers.deep {
		n = countFrom(m.records, cmp.Or(followers.list.Last(), follow.Newest))
	}
	added := lacking(followers.list, m.records[:n])
	if len(added) == 0 {
		m.records = m.records[n:]
		return
	}
	followers.list, followers.count = mergeRecords(followers.list, added), followers.count+len(added)
	m.added, m.digests = true, l.digestsOf(m.user, added)
	m.made = func() { m.records = m.records[n:] }
}

// countFrom returns how many of some records, newest first, are no older than one.
func countFrom(records []follow.Record, least follow.Record) int {
	n, found := slices.BinarySearchFunc(records, least, func(a, b follow.Record) int { return cmp.Compare(b, a) })
	return n + int(bit(found))
}

// lacking returns those of some distinct records, newest first, that a list does not have.
func lacking(list follow.List, records []follow.Record) []follow.Record {
	if list == "" {
		return records
	}
	missing := make([]follow.Record, 0, len(records))
	for _, r := range records {
		older := list.Before(r)
		if list[:len(list)-len(older)].Last() != r {
			missing = append(missing, r)
		}
		list = older
	}
	return missing
}

func (l *load) digestsOf(u follow.User, followers []follow.Record) []byte {
	digests := make([]byte, 0, digestBytes*len(followers))
	for _, r := range followers {
		digests = l.appendDigest(digests, u, r)
	}
	return digests
}

// mergePiece adds the followers that belong in the same piece as the first, if that belongs in one.
func (l *load) mergePiece(ctx context.Context, s *shard, h *halves) (made bool, _ error) {
	p, list, nextPiece, err := l.pieceFor(ctx, s, h.user, h.records[0])
	if err != nil || list == "" || h.records[0] < p.bound() {
		return false, err
	}
	n := countFrom(h.records, p.bound())
	added := lacking(list, h.records[:n])
	digests := l.digestsOf(h.user, added)
	if err := l.renew(ctx); err != nil || l.anyEnded(s, digests) {
		return false, err
	} else if len(added) == 0 {
		h.records = h.records[n:]
		return true, nil
	}
	call := userCall{shard: s, script: bulkPieceScript, acked: true}
	index := call.declareUser(h.user)
	call.declarePiece(index, p.number())
	args := []any{p.member, string(p.records), len(added), nil}
	for rest := mergeRecords(list, added); rest != ""; {
		records, older := packSome(rest, pieceMost-recordMost-1)
		if older == "" {
			args[3] = string(records)
		} else {
			args = append(args, string(rest[:len(rest)-len(older)].Last()), string(records))
			call.declarePiece(index, nextPiece)
			nextPiece++
		}
		rest = older
	}
	call.ownKeys, call.args = l.nextStep(s, nil, args, digests)
	reply, err := call.run(ctx)
	if err != nil {
		return false, err
	}
	result, _, err := l.stepped(s, reply)
	if result == "1" {
		h.records = h.records[n:]
	}
	return result == "1", err
}

// pieceFor returns the piece of a user's followers in which a record belongs, and its list. That is
// empty if the record belongs before the pieces, or they cannot be read.
func (l *load) pieceFor(ctx context.Context, s *shard, u follow.User, r follow.Record) (p piece, _ follow.List, nextPiece uint32, _ error) {
	call := userCall{shard: s, script: readScript, args: []any{int(follow.Followers) + 1, string(r), 1}}
	call.declareUser(u)
	reply, err := call.run(ctx)
	if err != nil || len(reply) < 6 {
		return p, "", 0, err
	}
	h, err := l.parseHead(u, stored{reply[1], reply[2], reply[3]}, call.marker)
	near, _, valid := h.sides[follow.Followers].older(follow.Newest, follow.All)
	above := cmp.Or(near.Last(), follow.Newest)
	if err != nil || !valid || r >= above {
		return p, "", 0, err
	}
	p = piece{reply[4], packed(reply[5])}
	list, fits := p.below(above)
	if !fits {
		return p, "", 0, nil
	}
	return p, list, h.nextPiece, nil
}
