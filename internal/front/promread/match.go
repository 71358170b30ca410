package promread

import (
	"context"
	"fmt"
	"slices"
	"strings"

	promlabels "github.com/prometheus/prometheus/model/labels"

	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/seam"
)

func selectorText(matchers []*promlabels.Matcher) string {
	terms := make([]string, len(matchers))
	for i, m := range matchers {
		terms[i] = fmt.Sprintf("%q%s%q", m.Name, m.Type, m.Value)
	}
	return "{" + strings.Join(terms, ",") + "}"
}

// match looks series up by the equalities, and leaves the rest to the matchers
// themselves, whose patterns are compiled already and may be of any length.
func match(ctx context.Context, reader *seam.Reader, matchers []*promlabels.Matcher) ([]labels.ID, error) {
	equalities := slices.DeleteFunc(slices.Clone(matchers), func(m *promlabels.Matcher) bool { return m.Type != promlabels.MatchEqual })
	indexed, err := labels.ParseSelector(selectorText(equalities))
	if err != nil {
		return nil, err
	}
	ids, err := reader.Select(ctx, indexed)
	return slices.DeleteFunc(ids, func(id labels.ID) bool {
		return slices.ContainsFunc(matchers, func(m *promlabels.Matcher) bool { return !m.Matches(id.Get(m.Name)) })
	}), err
}
func labelsOf(id labels.ID) promlabels.Labels {
	b := promlabels.NewScratchBuilder(8)
	b.Add(labels.NameLabel, id.Name())
	for name, value := range id.All() {
		b.Add(name, value)
	}
	b.Sort()
	return b.Labels()
}
