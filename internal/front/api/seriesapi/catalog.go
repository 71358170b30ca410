package seriesapi

import (
	"context"
	"fmt"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/series"
)

// List asks which series have points or rollups in a scope.
type List struct {
	Scope
	Limit  int    `query:"limit" doc:"The most series in a page"`
	Cursor string `query:"cursor" doc:"Where to continue: the cursor that the previous page gave"`
}

// Listing is the reply to a [List].
type Listing struct {
	Series []Extent `json:"series"`
	Next   string   `json:"next,omitempty" doc:"The cursor of the next page, if there is one"`
	Remark
}

// Extent is how much of a series lies in the scope.
type Extent struct {
	Identity
	Points   int64 `json:"points"`
	First    *Time `json:"first,omitempty"`
	Last     *Time `json:"last,omitempty"`
	RolledUp *Span `json:"rolled_up,omitempty" doc:"Where only rollups remain"`
}

// List returns series in order of name, then labels.
func (s *Service) List(ctx context.Context, store string, l List) (Listing, error) {
	sc, err := l.parse(s.now(), boundsOptional)
	if err != nil {
		return Listing{}, err
	}
	page, err := s.db.Store(store).List(ctx, series.ListQuery{Selector: sc.selector, Span: sc.span, Limit: l.Limit, Cursor: l.Cursor})
	if err != nil {
		return Listing{}, err
	}
	listing := Listing{Next: page.Next}
	listing.Series, err = describeEach(ctx, page.Series, func(e series.Extent) series.ID { return e.Series }, func(e series.Extent, who Identity) Extent {
		first, last := ends(e.Points, e.Span)
		return Extent{who, e.Points, first, last, spanOf(e.RolledUp)}
	})
	if err != nil {
		return Listing{}, err
	}
	listing.Remark, err = s.remark(ctx, store, sc, len(page.Series) == 0 && l.Cursor == "")
	return listing, err
}

// LabelNames is the labels that the series in a scope have.
type LabelNames struct {
	Labels []string `json:"labels"`
	Remark
}

// LabelNames returns them in order.
func (s *Service) LabelNames(ctx context.Context, store string, in Scope) (LabelNames, error) {
	sc, err := in.parse(s.now(), boundsOptional)
	if err != nil {
		return LabelNames{}, err
	}
	names, err := s.db.Store(store).LabelNames(ctx, sc.selector, sc.span)
	if err != nil || len(names) > 0 {
		return LabelNames{Labels: names}, err
	}
	remark, err := s.explainUnlabelled(ctx, store, sc, "labels")
	return LabelNames{[]string{}, remark}, err
}

// LabelValues is the values that one label has in a scope.
type LabelValues struct {
	Values []string `json:"values"`
	Remark
}

// LabelValues returns them in order. Those of __name__ are the series' names.
func (s *Service) LabelValues(ctx context.Context, store, label string, in Scope) (LabelValues, error) {
	sc, err := in.parse(s.now(), boundsOptional)
	if err != nil {
		return LabelValues{}, err
	}
	values, err := s.db.Store(store).LabelValues(ctx, label, sc.selector, sc.span)
	if err != nil || len(values) > 0 {
		return LabelValues{Values: values}, err
	}
	remark, err := s.explainUnlabelled(ctx, store, sc, fmt.Sprintf("label %.80q", label))
	return LabelValues{[]string{}, remark}, err
}

// explainUnlabelled tells series that lack a label from no series at all.
func (s *Service) explainUnlabelled(ctx context.Context, store string, sc scope, lacking string) (Remark, error) {
	page, err := s.db.Store(store).List(ctx, series.ListQuery{Selector: sc.selector, Span: sc.span, Limit: 1})
	if err != nil {
		return Remark{}, err
	}
	if len(page.Series) > 0 {
		return Remark{fmt.Sprintf("the series that match %s have no %s", sc.selector, lacking)}, nil
	}
	return s.remark(ctx, store, sc, true)
}

// Latest is the last point of each series.
type Latest struct {
	Series []Sample `json:"series"`
	Remark
}

// Latest answers for the series that a selector picks; the empty one picks all.
func (s *Service) Latest(ctx context.Context, store, selector string) (Latest, error) {
	sc, err := Scope{Selector: selector}.parse(s.now(), boundsOptional)
	if err != nil {
		return Latest{}, err
	}
	samples, err := s.db.Store(store).Latest(ctx, sc.selector)
	if err != nil {
		return Latest{}, err
	}
	var latest Latest
	latest.Series, err = samplesOf(ctx, samples)
	if err != nil {
		return Latest{}, err
	}
	latest.Remark, err = s.remark(ctx, store, sc, len(samples) == 0)
	return latest, err
}

// Count is how many points a scope has.
type Count struct {
	Points int64 `json:"points"`
	Remark
}

// Count counts over all times unless the scope has bounds.
func (s *Service) Count(ctx context.Context, store string, in Scope) (count Count, err error) {
	sc, err := in.parse(s.now(), boundsOptional)
	if err != nil {
		return count, err
	}
	if count.Points, err = s.db.Store(store).Count(ctx, sc.selector, sc.span); err != nil {
		return count, err
	}
	count.Remark, err = s.remark(ctx, store, sc, count.Points == 0)
	return count, err
}

// Delete asks for the removal of the points in a scope, of which no part has a default.
type Delete struct {
	Scope
	DryRun bool `query:"dry-run" doc:"Count what would be deleted, and delete nothing"`
}

// Deleted is what a delete removed or, in a dry run, would.
type Deleted struct {
	series.Deleted
	DryRun bool `json:"dry_run,omitempty"`
	Remark
}

// Delete can be repeated after an error.
func (s *Service) Delete(ctx context.Context, store string, d Delete) (Deleted, error) {
	if d.Selector == "" {
		return Deleted{}, fault.Invalidf("a delete needs a selector; {} picks every series")
	}
	sc, err := d.parse(s.now(), bothRequired)
	if err != nil {
		return Deleted{}, err
	}
	remove := s.db.Store(store).Delete
	if d.DryRun {
		remove = s.db.Store(store).PreviewDelete
	}
	deleted, err := remove(ctx, sc.selector, sc.span)
	if err != nil {
		return Deleted{}, err
	}
	remark, err := s.remark(ctx, store, sc, deleted.Series == 0)
	return Deleted{deleted, d.DryRun, remark}, err
}
