package graphredis

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"
	"sort"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// followees is all of one user's, and those that a swap is to add. The swap compares no piece,
// since pieces.lua changes the head with every one.
type followees struct {
	*draftSide
	draft *draft
	shard *shard
	// near has what is added to the head and the body, oldest first.
	near []follow.Record
	// pieces come newest first, and all that they hold is older than above.
	pieces []growingPiece
	above  follow.Record
	// bytes is how much the swap has to write.
	bytes int
}

type growingPiece struct {
	piece
	list follow.List
	// added comes oldest first.
	added []follow.Record
}

// readFollowees returns nil if they do not add up.
func (l *load) readFollowees(ctx context.Context, s *shard, d *draft) (*followees, error) {
	f := &followees{draftSide: &d.sides[follow.Following], draft: d, shard: s}
	if !f.deep {
		return f, nil
	}
	owner := l.digestOf(d.user)
	_, _, directory := s.keys.ownKeys(owner)
	members, err := redisx.Get(ctx, l.Client, func() ([]string, error) {
		return l.Client.Redis.ZRevRangeByLex(ctx, directory, &redis.ZRangeBy{Min: "[\x01", Max: "(\x02"}).Result()
	})
	if err != nil {
		return nil, err
	}
	f.above = cmp.Or(f.list.Last(), follow.Newest)
	above := f.above
	count, _ := f.list.Count()
	for some := range slices.Chunk(members, 2*bytesPerCall/pieceMost) {
		read := &redisx.Call{}
		for _, member := range some {
			read.Keys = append(read.Keys, s.keys.piece(owner, piece{member: member}.number()))
		}
		if err := l.Client.Run(ctx, read); err != nil {
			return nil, err
		}
		for i, member := range some {
			p := piece{member, packed(read.Reply[i])}
			list, fits := p.below(above)
			if !fits {
				return nil, nil
			}
			n, _ := list.Count()
			f.pieces, above, count = append(f.pieces, growingPiece{piece: p, list: list}), p.bound(), count+n
		}
	}
	if count != f.count || above != oldest {
		return nil, nil
	}
	return f, nil
}

// times returns since when each is followed, with room for some more.
func (f *followees) times(more int) map[follow.User]follow.Seconds {
	since := make(map[follow.User]follow.Seconds, f.count+more)
	for r := range f.list.All() {
		since[r.User()] = r.Time()
	}
	for _, p := range f.pieces {
		for r := range p.list.All() {
			since[r.User()] = r.Time()
		}
	}
	return since
}

// add takes a new followee. They must come oldest first.
func (f *followees) add(r follow.Record) {
	f.count, f.bytes = f.count+1, f.bytes+len(r)
	if r > f.above {
		f.near = append(f.near, r)
		return
	}
	p := &f.pieces[sort.Search(len(f.pieces), func(i int) bool { return f.pieces[i].bound() <= r })]
	if p.added == nil {
		f.bytes += len(p.records)
	}
	p.added = append(p.added, r)
}

// store puts what has been added into the draft, and returns the edits of the pieces.
func (f *followees) store() (edits []edit) {
	slices.Reverse(f.near)
	f.list = mergeRecords(f.list, f.near)
	for _, p := range f.pieces {
		if p.added == nil {
			continue
		}
		owner := f.shard.digestOf(f.draft.user)
		_, _, directory := f.shard.keys.ownKeys(owner)
		slices.Reverse(p.added)
		for rest := mergeRecords(p.list, p.added); rest != ""; {
			records, older := packSome(rest, pieceMost-recordMost-1)
			number := p.number() // The oldest records keep the piece's bound.
			if older != "" {
				number = f.draft.nextPiece
				member := binary.BigEndian.AppendUint32([]byte(p.member[:1]+string(rest[:len(rest)-len(older)].Last())), number)
				edits = append(edits, edit{'z', directory, "", string(member)})
			}
			edits, rest = append(edits, edit{'n', f.shard.keys.piece(owner, number), "", string(records)}), older
			f.draft.nextPiece++
		}
	}
	return edits
}
