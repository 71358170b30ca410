package graph

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/readahead"
	"github.com/redoubt/redoubt/internal/files/table"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// Commit stores the import, in small steps beside which other writes go on. If it is
// interrupted, the report has what was stored, and the same import finishes the job.
func (im *Import) Commit(ctx context.Context) (ImportReport, error) {
	err := im.attempt(func() error {
		s, err := im.check(ctx)
		if err != nil {
			return err
		}
		absent := createIfAbsent
		switch {
		case im.options.DryRun:
			return im.graph.use(ctx, emptyIfAbsent, func(*instance) error { return nil })
		case im.watch != nil:
			absent = mustExist
		case s.users == 0:
			absent = emptyIfAbsent
		}
		return im.graph.use(ctx, absent, func(in *instance) error { return im.store(ctx, in, s) })
	})
	im.end(fault.Invalidf("this import has been committed; start another"))
	return im.report, err
}

// Discard ends an import without storing it, and at once frees its memory, its temporary file and
// the graph's notes. The garbage collector would free them too. After Commit it does nothing.
func (im *Import) Discard() { im.end(fault.Invalidf("this import has been discarded; start another")) }

func (im *Import) end(reason error) {
	im.err = cmp.Or(im.err, reason)
	im.rows.sorter.Close()
	if im.watch != nil {
		im.cleanup.Stop()
		im.watch.close()
	}
}

// check reports what the rows come to. It refuses what looks like a part of the graph taken for the whole.
func (im *Import) check(ctx context.Context) (s survey, err error) {
	if im.options.Replace && im.rows.count > 0 {
		if err := im.graph.use(ctx, emptyIfAbsent, func(in *instance) error { return im.readStored(ctx, in) }); err != nil {
			return s, err
		}
	}
	if s, err = im.rows.survey(ctx, im.graph.db.tempDir); err != nil {
		return s, err
	}
	r := &im.report
	r.Users, r.Follows, r.Requests = s.users, s.edges[follow.KindFollow], s.edges[follow.KindRequest]
	r.Blocks, r.Mutes, r.Private = s.edges[follow.KindBlock], s.edges[follow.KindMute], s.edges[follow.KindPrivate]
	if im.options.Replace && s.edges == [follow.Kinds]int{} {
		return s, fault.Invalidf("the import has no follows, so it would replace graph %s with nothing; to empty a graph, drop it", im.graph.name)
	}
	for kind, had := range s.stored {
		if has := s.edges[kind]; !im.options.Force && has > 0 && 2*has < had && had-has > 5 {
			return s, fault.Invalidf("the import would replace the %d %s of graph %s with %d; check that it is whole, or force it (--force)", had, plurals[kind], im.graph.name, has)
		}
	}
	return s, nil
}

var plurals = [follow.Kinds]string{"follows", "requests", "blocks", "mutes", "private accounts"}

// readStored sorts the graph's edges in among the rows, which shows those that the rows lack.
func (im *Import) readStored(ctx context.Context, in *instance) error {
	// An edge may be missing only because of an earlier attempt that was never confirmed.
	if in.Authority == Redis && !im.options.DryRun {
		if err := in.redis.Confirm(ctx); err != nil {
			return err
		}
	}
	return in.Edges(ctx, func(e follow.Edge) error {
		if follow.MadeSince(e.Since, im.began, in.db.now()) {
			return nil
		}
		return im.add(isStored, e)
	})
}

// rowsAhead is how many go from one goroutine to the next at a time.
const rowsAhead = 4096

// store first ends edges, which makes room within the limits, and then adds the others.
func (im *Import) store(ctx context.Context, in *instance, s survey) error {
	if err := im.begin(ctx, in); err != nil {
		return err
	}
	im.done, im.total = 0, 0
	for _, n := range s.edges {
		im.total += n
	}
	for _, err := range im.rows.endings(s) {
		if err != nil {
			return err
		}
		im.total++
	}
	err := im.storeEndings(ctx, in, s)
	if err == nil && im.done < im.total {
		edges := oldestFirstPast(in.MaxFollowing, im.rows.edges(s.edges), in.db.tempDir)
		err = im.watch.Add(ctx, readahead.Of(edges, rowsAhead), func(e follow.Edge, result follow.Result) {
			im.count(follow.Change{Verb: follow.Add, Edge: e}, result)
		})
	}
	if err != nil {
		return fmt.Errorf("%w (%d of %d changes are stored; import the same again for the rest)", err, im.done, im.total)
	}
	if err := in.drain(ctx); err != nil {
		return fmt.Errorf("the import is stored, but some reads do not show it yet: %w", err)
	}
	return nil
}

func (im *Import) storeEndings(ctx context.Context, in *instance, s survey) error {
	var batch []follow.Change
	flush := func() error {
		receipt, err := im.watch.Apply(ctx, batch)
		for i, result := range receipt.Results {
			if result != 0 {
				im.count(batch[i], result)
			}
		}
		batch = batch[:0]
		return err
	}
	for c, err := range im.rows.endings(s) {
		if err == nil && len(batch) == in.batchSize() {
			err = flush()
		}
		if err != nil {
			return err
		}
		batch = append(batch, c)
	}
	if len(batch) == 0 {
		return nil
	} else if err := flush(); err != nil {
		return err
	}
	// A block that is lifted must be gone from both its users before a follow is added.
	return in.Drain(ctx)
}

// count puts a change that has been stored into the report.
func (im *Import) count(c follow.Change, result follow.Result) {
	switch r := &im.report; {
	case result == follow.Blocked:
		r.Blocked++
	case result == follow.Overruled:
		r.Overruled++
	case result.Refused():
		r.Refused++
		if len(r.AtLimit) < table.MaxRemarks && !slices.Contains(r.AtLimit, c.Follower.String()) {
			r.AtLimit = append(r.AtLimit, c.Follower.String())
			slices.Sort(r.AtLimit)
		}
	case !result.Altered():
	case c.Verb == follow.Add && c.Kind == follow.KindFollow:
		r.Followed++
	case c.Verb == follow.Add:
		r.OthersAdded++
	case c.Kind == follow.KindFollow:
		r.Unfollowed++
	default:
		r.OthersEnded++
	}
	const changesPerProgress = 1024
	im.done++
	if im.options.Progress != nil && (im.done%changesPerProgress == 0 || im.done == im.total) {
		im.options.Progress(im.done, im.total)
	}
}
