package graphredis

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// followeesPass writes the followers' halves, and queues the other half of every follow that then
// stands. That includes those which stood before, since a killed load may have left them so.
type followeesPass struct {
	*load
	reverse *halfQueue
	stored  reporter
	// unqueued is why the queue takes no more. What has been stored is reported all the same.
	unqueued error
}

func (f *followeesPass) add(ctx context.Context, b batch) error {
	err := f.mergeAll(ctx, b, func(ctx context.Context, m *merger) error { return f.merge(ctx, b.shard, m) })
	if err := cmp.Or(err, f.unqueued); err != nil {
		return err
	}
	stood := map[follow.User][]follow.User{}
	err = f.applyInTurn(ctx, b.changes(follow.Add, follow.Following), func(e follow.Edge, result follow.Result) {
		if result == follow.Unchanged {
			stood[e.Follower] = append(stood[e.Follower], e.Followee)
		}
		f.stored(e, result)
	})
	for u, followees := range stood {
		var edges []follow.Edge
		if err == nil {
			edges, err = f.FollowsAmong(ctx, []follow.User{u}, followees)
		}
		for i := 0; i < len(edges) && err == nil; i++ {
			err = cmp.Or(f.reverse.add(edges[i]), f.renew(ctx))
		}
	}
	return err
}

// merge leaves a follow to a single change if a block or a request may bear on it.
func (f *followeesPass) merge(ctx context.Context, s *shard, m *merger) error {
	tied, known := m.draft.tiedTo()
	following := &m.draft.sides[follow.Following]
	// Finding a few in a long list is less work than writing it anew.
	const few = 8
	if !known || following.deep && len(m.records) <= few {
		return nil
	}
	if following.deep {
		if whole, err := f.gatherPieces(ctx, s, m); !whole {
			return err
		}
	}
	since := make(map[follow.User]follow.Seconds, following.count+len(m.records))
	for r := range following.list.All() {
		since[r.User()] = r.Time()
	}
	var added, left []follow.Record
	type verdict struct {
		result follow.Result
		// since is the time of the follow that then stands.
		since follow.Seconds
	}
	verdicts := make([]verdict, len(m.records))
	for i, r := range m.records {
		switch at, stands := since[r.User()]; {
		case tied[r.User()]:
			left = append(left, r)
		case stands:
			verdicts[i] = verdict{follow.Unchanged, at}
		case following.count+len(added) >= f.MaxFollowing:
			verdicts[i].result = follow.Capped
		default:
			verdicts[i], since[r.User()], added = verdict{follow.Changed, r.Time()}, r.Time(), append(added, r)
		}
	}
	slices.Reverse(added)
	following.list, following.count, m.added = mergeRecords(following.list, added), following.count+len(added), len(added) > 0
	for i := 0; i < len(m.edits) && !m.added; i++ {
		m.edits[i].letter = 'c'
	}
	following.deep = following.deep && !m.added
	m.made = func() {
		for i, r := range m.records {
			e := follow.EdgeOf(follow.KindFollow, m.user, follow.Following, r)
			if verdicts[i].result != 0 {
				f.stored(e, verdicts[i].result)
			}
			if verdicts[i].result != 0 && verdicts[i].result != follow.Capped && f.unqueued == nil {
				e.Since = verdicts[i].since
				f.unqueued = f.reverse.add(e)
			}
		}
		m.records = left
	}
	return nil
}

// tiedTo returns those whom the user blocks, is blocked by or has asked to follow, unless they go on in pieces.
func (d *draft) tiedTo() (tied map[follow.User]bool, known bool) {
	for _, index := range [...]int{sideOf(follow.KindRequest, follow.Following), sideOf(follow.KindBlock, follow.Following), sideOf(follow.KindBlock, follow.Followers)} {
		if d.sides[index].deep {
			return nil, false
		}
		for r := range d.sides[index].list.All() {
			if tied == nil {
				tied = map[follow.User]bool{}
			}
			tied[r.User()] = true
		}
	}
	return tied, true
}

// gatherPieces puts all the followees in the draft, and has the swap delete their pieces. It
// reports whether they add up.
func (f *followeesPass) gatherPieces(ctx context.Context, s *shard, m *merger) (whole bool, _ error) {
	d, following := f.digestOf(m.user), &m.draft.sides[follow.Following]
	_, _, directory := s.keys.ownKeys(d)
	members, err := redisx.Get(ctx, f.Client, func() ([]string, error) {
		return f.Client.Redis.ZRange(ctx, directory, 0, mostFollowingPieces).Result()
	})
	members = slices.DeleteFunc(members, func(member string) bool { return !strings.HasPrefix(member, "\x01") })
	if err != nil || len(members) == 0 {
		return false, err
	}
	slices.Reverse(members)
	read := &redisx.Call{}
	for _, member := range members {
		read.Keys = append(read.Keys, s.keys.piece(d, piece{member: member}.number()))
	}
	if err := f.Client.Run(ctx, read); err != nil {
		return false, err
	}
	runs, above := []string{string(following.list)}, cmp.Or(following.list.Last(), follow.Newest)
	for i, member := range members {
		p := piece{member, packed(read.Reply[i])}
		list, fits := p.below(above)
		if !fits {
			return false, nil
		}
		runs, above, m.edits = append(runs, string(list)), p.bound(), append(m.edits, edit{'s', read.Keys[i], read.Reply[i], ""})
	}
	following.list = follow.List(strings.Join(runs, ""))
	n, _ := following.list.Count()
	return n == following.count, nil
}

// mostFollowingPieces keeps a swap within the arguments of one call.
const mostFollowingPieces = 250

// mergeRecords takes records that are newest first, and not in the list.
func mergeRecords(list follow.List, records []follow.Record) follow.List {
	var merged strings.Builder
	merged.Grow(len(list) + 12*len(records))
	for _, r := range records {
		older := list.Before(r)
		merged.WriteString(string(list[:len(list)-len(older)]))
		merged.WriteString(string(r))
		list = older
	}
	merged.WriteString(string(list))
	return follow.List(merged.String())
}
