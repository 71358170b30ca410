package catalog

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/redoubt/redoubt/internal/series/labels"
)

func pick(t *testing.T, index *Index, selector string) *Selection {
	return must(index.Pick(t.Context(), must(labels.ParseSelector(selector))))
}

func fleetIndex(pages int) (*Index, []*Page) {
	var list []*Page
	for n := range pages {
		list = append(list, fleetPage(n))
	}
	index := new(Index)
	index.Update(list)
	return index, list
}

func TestAPatternIsAskedAboutValuesOrSeriesWhicheverAreFewer(t *testing.T) {
	index, _ := fleetIndex(25)
	asked := 0
	counting := func(context.Context, string) bool { asked++; return true }
	must(index.pick(t.Context(), []labels.Matcher{{Label: "zone", Pattern: counting}}))
	must(index.pick(t.Context(), []labels.Matcher{{Label: "pod", Pattern: counting}, {Label: "instance", Value: "i7"}, {Label: labels.NameLabel, Value: "m1"}}))
	if want := 3 + 1 + 4; asked != want {
		t.Errorf("the patterns were asked %d times, want %d", asked, want)
	}
}

func TestNoPatternIsAskedOnceTheContextHasEnded(t *testing.T) {
	index, _ := fleetIndex(25)
	for _, narrowing := range [][]labels.Matcher{nil, {{Label: "instance", Value: "i7"}, {Label: labels.NameLabel, Value: "m1"}}} {
		ctx, cancel := context.WithCancel(t.Context())
		asked := 0
		m := labels.Matcher{Label: "pod", Pattern: func(context.Context, string) bool {
			asked++
			if asked == 2 {
				cancel()
			}
			return true
		}}
		if _, err := index.pick(ctx, append(narrowing, m, m, m)); !errors.Is(err, context.Canceled) || asked != 2 {
			t.Errorf("got %v after %d questions, want a cancellation after 2", err, asked)
		}
	}
}

// The pattern updates the index and selects from it, which would never return under its lock.
func TestTheIndexMovesOnWhileAPatternRuns(t *testing.T) {
	index, pages := fleetIndex(4)
	later := []*Page{pages[0], fleetPage(9), pages[2], pages[3], fleetPage(10)}
	notZ1 := labels.Matcher{Label: "zone", Pattern: func(_ context.Context, zone string) bool {
		index.Update(later)
		pick(t, index, `{zone=~"z.*"}`)
		return zone != "z1"
	}}
	got := must(index.pick(t.Context(), []labels.Matcher{notZ1})).Sorted()
	index.Update([]*Page{pages[0], nil, pages[2], pages[3]})
	if want := pick(t, index, `{zone!="z1"}`).Sorted(); len(want) == 0 || !slices.Equal(got, want) {
		t.Errorf("got %d series, want the %d that were there throughout", len(got), len(want))
	}
}
