package blocklist

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/redoubt/redoubt/internal/base/amount"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

// Source describes the unexpired entries of one source.
type Source struct {
	Name             string
	Bans, Allowances int
	// Updated is when an import last replaced the source, or when its newest entry was made if
	// that is later. It is zero if neither is on record.
	Updated time.Time
}

// Sources returns those that have entries, by name. It reads the whole list.
func (l *List) Sources(ctx context.Context) ([]Source, error) {
	type tally struct {
		Source
		newest int64
	}
	tallies := map[string]*tally{}
	err := l.each(ctx, Filter{}, 0, func() { clear(tallies) }, func(e ban.Hashed) error {
		t := tallies[e.Source]
		if t == nil {
			t = &tally{Source: Source{Name: e.Source}}
			tallies[e.Source] = t
		}
		if e.Action == ban.Ban {
			t.Bans++
		} else {
			t.Allowances++
		}
		t.newest = max(t.newest, e.Created)
		return nil
	})
	if err != nil {
		return nil, err
	}
	refreshes, _ := l.db.failFast.Refreshes(ctx, l.name) // SQL may have answered for a Redis that is down.
	var sources []Source
	for _, name := range slices.Sorted(maps.Keys(tallies)) {
		t := tallies[name]
		t.Updated = timeOf(max(t.newest, refreshes[name].UnixMilli()))
		sources = append(sources, t.Source)
	}
	return sources, nil
}

// SourceRemoval asks to remove all of a source.
type SourceRemoval struct {
	Source   string `query:"source" flag:"-" required:"true" doc:"The source to remove"`
	Reason   string `query:"reason" value:"text" doc:"Why it is removed"`
	Operator string `query:"operator" value:"name" doc:"Who decided"`
	// Caller is as in [Change].
	Caller string
	// Without its allowances, whoever they let in may be blocked by another source's bans. So a
	// source that has any is refused unless one of these two is set.
	WithAllowances bool `query:"with-allowances" doc:"Remove the source's allowances too"`
	BansOnly       bool `query:"bans-only" doc:"Keep the source's allowances"`
	DryRun         bool `query:"dry-run" doc:"Report what would be removed, but write nothing"`
}

// RemovedSource is what a removal did, or in a dry run would do.
type RemovedSource struct {
	Revision       int64 `json:"revision" doc:"0 if no entry was removed"`
	Bans           int   `json:"bans"`
	Allowances     int   `json:"allowances"`
	KeptAllowances int   `json:"kept_allowances,omitempty"`
	Unsubscribed   bool  `json:"unsubscribed,omitempty" doc:"Whether the source had a subscription, which has ended"`
	// Unpublished is as in [Outcome].
	Unpublished error `json:"-"`
}

// RemoveSource removes a source's entries in one revision. It first ends the source's
// subscription, which would bring them back.
func (l *List) RemoveSource(ctx context.Context, r SourceRemoval) (RemovedSource, error) {
	im := l.Import(ImportOptions{
		Source: r.Source, Reason: r.Reason, Operator: r.Operator, Caller: r.Caller,
		WithAllowances: r.WithAllowances, Replace: true, Force: true,
	})
	if im.err != nil {
		return RemovedSource{}, im.err
	}
	removed, err := l.planRemoval(ctx, r)
	if err != nil || r.DryRun {
		return removed, err
	}
	removed.Unsubscribed, err = subscriptionStore{l.db}.Remove(ctx, l.name, r.Source)
	if err != nil {
		return RemovedSource{}, err
	}
	report, err := im.Commit(ctx)
	if err != nil && removed.Unsubscribed {
		err = fault.After(err, "the subscription of source %q has ended", r.Source)
	}
	if err != nil {
		return RemovedSource{}, err
	}
	l.db.failFast.ForgetRefresh(ctx, l.name, r.Source)
	l.db.failFast.NoteTails(ctx, l.name, r.Source, "")
	removed.Revision, removed.Unpublished = report.Revision, report.Unpublished
	removed.Bans, removed.KeptAllowances = max(report.Removed-removed.Allowances, 0), report.Spared
	return removed, nil
}

func (l *List) planRemoval(ctx context.Context, r SourceRemoval) (plan RemovedSource, err error) {
	if r.Source == "" {
		return plan, fault.Invalidf("name the source to remove; block sources lists them")
	} else if r.WithAllowances && r.BansOnly {
		return plan, fault.Invalidf("allowances cannot be both removed and kept; give --with-allowances or --bans-only")
	}
	counts, err := l.Count(ctx, Filter{Source: r.Source})
	if err != nil {
		return plan, err
	}
	for _, c := range counts {
		plan.Bans, plan.Allowances = plan.Bans+c.Bans, plan.Allowances+c.Allowances
	}
	subscriptions, err := subscriptionStore{l.db}.Load(ctx, l.name)
	plan.Unsubscribed = subscriptions[r.Source] != ""
	switch {
	case err != nil || plan == RemovedSource{}:
		return RemovedSource{}, cmp.Or(err, fault.Newf(fault.ErrNotFound, "list %s has no source %q; block sources lists them", l.name, r.Source))
	case r.BansOnly:
		plan.Allowances, plan.KeptAllowances = 0, plan.Allowances
	case plan.Allowances > 0 && !r.WithAllowances:
		return RemovedSource{}, fault.Invalidf("source %q has %s and %s, without which other sources' bans may block those values; "+
			"remove them too with --with-allowances, or keep them with --bans-only", r.Source, amount.Of(plan.Bans, "ban"), amount.Of(plan.Allowances, "allowance"))
	}
	return plan, nil
}
