package series

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/series/labels"
)

// RenameOptions say what [Store.Rename] changes.
type RenameOptions struct {
	// Name, if not empty, is the series' new name.
	Name string
	// Labels are given these values, and removed where the value is empty.
	Labels map[string]string
	// LabelNames gives labels new names, by their old ones. That is done first.
	LabelNames map[string]string
	// Merge lets a series join one that exists, or several become one. The store's duplicate
	// policy then takes the points that move as the later ones.
	Merge bool
	// DryRun checks and reports, but changes nothing.
	DryRun bool
}

// Renamed is what a rename found just before it began.
type Renamed struct {
	// Series is in order of the old names.
	Series []Renaming
	Points int64
	// RolledUp counts the series that have times of which only rollups remain.
	RolledUp int
	// Rewritten counts the old names under which points have arrived since their series moved.
	Rewritten int
}

// Renaming is one series' old and new identity.
type Renaming struct{ From, To ID }

// Rename changes the name or the labels of the selected series, with all their history.
// No guard applies, and consumer groups are not told. The zero Selector is refused.
//
// Series move a few hundred at a time, and meanwhile reads of their old and new names fail
// with [ErrTryAgain]. If the call fails, repeat it: no point is lost or doubled.
// Points that arrive for an old name after its series has moved stay under that name.
func (s *Store) Rename(ctx context.Context, selector Selector, options RenameOptions) (renamed Renamed, err error) {
	if selector.selector.IsZero() {
		return renamed, fault.Invalidf("a rename needs a selector; {} picks every series")
	}
	if err := options.validate(); err != nil {
		return renamed, err
	}
	if !options.DryRun {
		if err := s.confirm(ctx); err != nil {
			return renamed, err
		}
	}
	// Maps print in order, so the same rename has the same digest.
	digest := fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", selector, options.Name, options.Labels, options.LabelNames)))
	err = s.queryDespiteRenames(ctx, selector, AllTime(), func(q query) error {
		if q.shards.Keyed {
			return fault.Invalidf("store %s is keyed, and its keys' rules refer to their names; use the commands RENAME and TS.ALTER", s.name)
		}
		begun, err := q.shards.RenameBegun(ctx, digest)
		if err != nil {
			return err
		}
		// Another rename's series would be planned for by the part that has not left.
		if q.renames.Err != nil && !begun {
			return q.renames.Err
		}
		if renamed, err = q.planRename(ctx, options); err != nil {
			return err
		}
		if !options.Merge {
			if err := q.checkNoMerge(ctx, renamed.Series, begun); err != nil {
				return err
			}
		}
		if options.DryRun || len(renamed.Series) == 0 && !begun {
			return nil
		}
		renamed.Rewritten, err = q.rename(ctx, renamed.Series, digest)
		return fault.After(err, "the rename may be partly done; repeat it for the rest")
	})
	return renamed, err
}

func (o RenameOptions) validate() error {
	if o.Name == "" && len(o.Labels)+len(o.LabelNames) == 0 {
		return fault.Invalidf("a rename needs a new name, or a label to set, remove or rename")
	}
	// Renaming a series twice must change nothing more, or a rename could not be repeated.
	for old, name := range o.LabelNames {
		if _, chained := o.LabelNames[name]; chained || old == "" || name == "" || o.Labels[old] != "" {
			return fault.Invalidf("label %.80q cannot be renamed to %.80q along with the other changes; make them one after another", old, name)
		}
	}
	return nil
}

func (o RenameOptions) apply(id ID) (ID, error) {
	values := id.Labels()
	for old, name := range o.LabelNames {
		if values[old] == "" {
			continue
		}
		if values[name] != "" {
			return ID{}, fault.Invalidf("series %s would have two labels named %.80q; remove one first", id, name)
		}
		values[name] = values[old]
		delete(values, old)
	}
	maps.Copy(values, o.Labels)
	return NewID(cmp.Or(o.Name, id.Name()), values)
}

func (q query) planRename(ctx context.Context, options RenameOptions) (plan Renamed, _ error) {
	extents, err := q.extents(ctx, q.ids)
	if err != nil {
		return plan, err
	}
	for _, e := range extents {
		if e.empty() {
			continue
		}
		to, err := options.apply(e.Series)
		if err != nil {
			return Renamed{}, err
		}
		if to == e.Series {
			continue
		}
		plan.Series, plan.Points = append(plan.Series, Renaming{e.Series, to}), plan.Points+e.Points
		if e.RolledUp != nil {
			plan.RolledUp++
		}
	}
	return plan, nil
}

// checkNoMerge lets the new names exist if the same rename has begun before.
func (q query) checkNoMerge(ctx context.Context, plan []Renaming, begun bool) error {
	const cure = "give --merge to make one series of them (nothing was renamed)"
	sources, targets := map[ID]ID{}, make([]labels.ID, len(plan))
	for i, r := range plan {
		if other, taken := sources[r.To]; taken {
			return fault.Newf(fault.ErrConflict, "%s and %s would both become %s; %s", other, r.From, r.To, cure)
		}
		sources[r.To], targets[i] = r.From, labels.ID(r.To)
	}
	if begun || len(plan) == 0 {
		return nil
	}
	// A read finds only the series that a selection has covered.
	if _, err := q.shards.Select(ctx, labels.Selector{}); err != nil {
		return err
	}
	extents, err := q.extents(ctx, targets)
	for i, e := range extents {
		if !e.empty() {
			return fault.Newf(fault.ErrConflict, "%s would become %s, which exists; %s", plan[i].From, plan[i].To, cure)
		}
	}
	return err
}

func (q query) rename(ctx context.Context, plan []Renaming, digest string) (rewritten int, _ error) {
	names, sources := map[labels.ID]labels.ID{}, make([]labels.ID, len(plan))
	for i, r := range plan {
		names[labels.ID(r.From)], sources[i] = labels.ID(r.To), labels.ID(r.From)
	}
	if err := q.shards.NoteRename(ctx, digest, true); err != nil {
		return 0, err
	}
	if err := q.shards.Rename(ctx, names); err != nil {
		return 0, err
	}
	left, err := q.extents(ctx, sources)
	if err != nil {
		return 0, err
	}
	for _, e := range left {
		if !e.empty() {
			rewritten++
		}
	}
	return rewritten, q.shards.NoteRename(ctx, digest, false)
}
