package graphredis

import (
	"cmp"
	"context"
	"strings"

	"github.com/redoubt/redoubt/internal/graph/follow"
)

// followeesPass writes the followers' halves, and queues the other half of every follow that then
// stands. That includes those which stood before, since a killed load may have left them so.
type followeesPass struct {
	*load
	// importer is nil in a restore.
	importer *importer
	reverse  *halfQueue
	stored   reporter
	// unfinished has the users with more to add than fits in a call, and singly the follows that are left to single changes.
	unfinished []*halves
	singly     []follow.Change
	// unqueued is why the queue takes no more. What has been stored is reported all the same.
	unqueued error
}

func (f *followeesPass) add(ctx context.Context, b batch) error {
	for rest := b; len(rest.users) > 0; {
		err := f.mergeAll(ctx, rest, f.importer, func(ctx context.Context, m *merger) error { return f.merge(ctx, b.shard, m) })
		if err := cmp.Or(err, f.unqueued); err != nil {
			return err
		}
		rest.users, f.unfinished = f.unfinished, nil
	}
	stood := map[follow.User][]follow.User{}
	err := f.applyInTurn(ctx, append(f.singly, b.changes(follow.Add, follow.Following)...), f.importer, func(e follow.Edge, result follow.Result) {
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

// merge takes the oldest follows, as many as fit in a call. It leaves one to a single change
// if a block or a request may bear on it.
func (f *followeesPass) merge(ctx context.Context, s *shard, m *merger) error {
	tied, known := m.draft.tiedTo()
	if !known {
		return nil
	}
	list, err := f.readFollowees(ctx, s, m.draft)
	if list == nil {
		return err
	}
	since := list.times(len(m.records))
	type verdict struct {
		result follow.Result
		// since is the time of the follow that then stands.
		since follow.Seconds
	}
	verdicts := make([]verdict, 0, len(m.records))
	edge := func(i int) follow.Edge {
		return follow.EdgeOf(follow.KindFollow, m.user, follow.Following, m.records[i])
	}
	for i := 0; i < len(m.records) && list.bytes < bytesPerCall; i++ {
		r, v := m.records[i], verdict{}
		switch at, stands := since[r.User()]; {
		case tied[r.User()]:
		case stands:
			v = verdict{follow.Unchanged, at}
		default:
			v = verdict{f.admit(edge(i), list.count), r.Time()}
		}
		if v.result == follow.Changed {
			since[r.User()], m.added = r.Time(), true
			list.add(r)
		}
		verdicts = append(verdicts, v)
	}
	m.edits = list.store()
	m.made = func() {
		for i, v := range verdicts {
			f.settle(edge(i), v.result, v.since)
		}
		m.records = m.records[len(verdicts):]
		if len(m.records) > 0 {
			f.unfinished = append(f.unfinished, m.halves)
		}
	}
	return nil
}

// admit decides a new follow, by a user who has so many.
func (f *followeesPass) admit(e follow.Edge, following int) follow.Result {
	if result := f.importer.overrule(follow.Change{Verb: follow.Add, Edge: e}); result != 0 {
		return result
	} else if following >= f.MaxFollowing {
		return follow.Capped
	}
	return follow.Changed
}

// settle takes a follow whose swap has been made, its result if it has one, and the time with which it stands.
func (f *followeesPass) settle(e follow.Edge, result follow.Result, since follow.Seconds) {
	if result == 0 {
		f.singly = append(f.singly, follow.Change{Verb: follow.Add, Edge: e})
		return
	}
	f.stored(e, result)
	if (result == follow.Changed || result == follow.Unchanged) && f.unqueued == nil {
		e.Since = since
		f.unqueued = f.reverse.add(e)
	}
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
