package graph

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/files/table"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// Commit stores the import, in small steps beside which other writes go on. If it is
// interrupted, the report has what was stored, and the same import finishes the job.
func (im *Import) Commit(ctx context.Context) (ImportReport, error) {
	err := im.attempt(func() error {
		im.renumber()
		follows, unfollows := reduce(im.rows)
		im.report.Users, im.report.Follows, im.rows = len(im.users), len(follows), nil
		if im.options.Replace && len(follows) == 0 {
			return fault.Invalidf("the import has no follows, so it would replace graph %s with nothing; to empty a graph, drop it", im.graph.name)
		}
		absent := createIfAbsent
		if im.options.DryRun || len(im.users) == 0 {
			absent = emptyIfAbsent
		}
		return im.graph.use(ctx, absent, func(in *instance) error {
			lacking, err := im.lacking(ctx, in, follows)
			if err != nil || im.options.DryRun {
				return err
			}
			return im.store(ctx, in, follows, append(lacking, unfollows...))
		})
	})
	im.err = cmp.Or(err, fault.Invalidf("this import has been committed; start another"))
	return im.report, err
}

// renumber makes users' numbers sort as their ids do.
func (im *Import) renumber() {
	renumbered := make([]uint32, len(im.users))
	slices.Sort(im.users)
	for n, u := range im.users {
		renumbered[im.numbers[u]], im.numbers[u] = uint32(n), uint32(n)
	}
	for i, r := range im.rows {
		im.rows[i].follower, im.rows[i].followee = renumbered[r.follower], renumbered[r.followee]
	}
}

func (r row) pair() uint64 { return uint64(r.follower)<<32 | uint64(r.followee) }

func byPair(a, b row) int { return cmp.Compare(a.pair(), b.pair()) }

// reduce keeps of each pair's rows the last unfollow, and the first follow after it.
// follows is in order of pair, and takes the place of rows.
func reduce(rows []row) (follows, unfollows []row) {
	slices.SortFunc(rows, func(a, b row) int {
		if order := byPair(a, b); order != 0 {
			return order
		}
		return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.order, b.order))
	})
	follows = rows[:0]
	for start, end := 0, 0; start < len(rows); start = end {
		next := start
		for ; end < len(rows) && rows[end].pair() == rows[start].pair(); end++ {
			if rows[end].unfollows() {
				next = end + 1
			}
		}
		// An unfollow in the very second of the next follow would undo that in a second import.
		if next > start && (next == end || rows[next-1].at < rows[next].at) {
			unfollows = append(unfollows, rows[next-1])
		}
		if next < end {
			follows = append(follows, rows[next])
		}
	}
	return follows, unfollows
}

func (im *Import) store(ctx context.Context, in *instance, follows, unfollows []row) error {
	arrange(follows)
	done, total := 0, len(unfollows)+len(follows)
	for _, rows := range [][]row{unfollows, follows} {
		for batch := range slices.Chunk(rows, in.batchSize()) {
			stored, err := im.apply(ctx, in, batch)
			done += stored
			if err != nil {
				return fmt.Errorf("%w (%d of %d changes are stored; import the same again for the rest)", err, done, total)
			}
			if im.options.Progress != nil {
				im.options.Progress(done, total)
			}
		}
	}
	if err := in.drain(ctx); err != nil {
		return fmt.Errorf("the import is stored, but some reads do not show it yet: %w", err)
	}
	return nil
}

// arrange puts follows in the order that is quickest to store. Oldest first, each goes
// at the start of both its lists. But a call reads all of each follower's list, so their
// follows are brought together, as far as that leaves each near the start of the other.
func arrange(follows []row) {
	const mostOvertaken = 32
	slices.SortFunc(follows, func(a, b row) int { return cmp.Or(cmp.Compare(a.at, b.at), byPair(a, b)) })
	start, gained := 0, map[uint32]int{}
	for i, r := range follows {
		gained[r.followee]++
		if gained[r.followee] == mostOvertaken || i == len(follows)-1 {
			slices.SortFunc(follows[start:i+1], func(a, b row) int {
				return cmp.Or(cmp.Compare(a.follower, b.follower), cmp.Compare(a.at, b.at), byPair(a, b))
			})
			start, gained = i+1, map[uint32]int{}
		}
	}
}

// clockSlack is how many seconds another process's clock may be ahead. A follow from
// later still was given its time, and not made just now.
const clockSlack = 60

// lacking returns, if the import replaces, an unfollow for each edge of the graph that
// is not among follows. It refuses what looks like a part of the graph taken for the whole.
func (im *Import) lacking(ctx context.Context, in *instance, follows []row) (unfollows []row, err error) {
	if !im.options.Replace {
		return nil, nil
	}
	// An edge may be missing only because of an earlier attempt that was never confirmed.
	if in.Authority == Redis && !im.options.DryRun {
		if err := in.redis.Confirm(ctx); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(follows, byPair)
	had := 0
	err = in.Edges(ctx, func(e follow.Edge) error {
		madeSince := e.Since > im.began && int64(e.Since) <= in.db.now()+clockSlack
		if madeSince {
			return nil
		}
		had++
		r := row{follower: im.number(e.Follower), followee: im.number(e.Followee), at: e.Since, order: 1}
		if _, found := slices.BinarySearchFunc(follows, r, byPair); !found {
			unfollows = append(unfollows, r)
		}
		return nil
	})
	if err == nil && !im.options.Force && 2*len(follows) < had && had-len(follows) > 5 {
		return nil, fault.Invalidf("the import would replace the %d follows of graph %s with %d; check that it is whole, or force it (--force)", had, im.graph.name, len(follows))
	}
	return unfollows, err
}

// apply returns how many rows it got through, which after an error may be some.
func (im *Import) apply(ctx context.Context, in *instance, rows []row) (stored int, _ error) {
	changes := make([]follow.Change, len(rows))
	for i, r := range rows {
		changes[i] = follow.Change{Verb: follow.Follow, Edge: follow.Edge{Follower: im.users[r.follower], Followee: im.users[r.followee], Since: r.at}}
		if r.unfollows() {
			changes[i].Verb = follow.Unfollow
		}
	}
	receipt, err := in.Apply(ctx, changes, follow.Request{})
	for i, result := range receipt.Results {
		if result != 0 {
			stored++
		}
		switch report := &im.report; {
		case result == follow.Changed && rows[i].unfollows():
			report.Unfollowed++
		case result == follow.Changed:
			report.Followed++
		case result == follow.Capped:
			report.Refused++
			if id := changes[i].Follower.String(); len(report.AtLimit) < table.MaxRemarks && !slices.Contains(report.AtLimit, id) {
				report.AtLimit = append(report.AtLimit, id)
			}
		}
	}
	return stored, err
}
