package promread

import (
	"context"
	"fmt"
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

// match passes on the matchers' own patterns, which are compiled already and may be of any length.
func match(ctx context.Context, reader *seam.Reader, matchers []*promlabels.Matcher) ([]labels.ID, error) {
	ours := make([]labels.Matcher, len(matchers))
	for i, m := range matchers {
		ours[i] = labels.Matcher{Label: m.Name, Value: m.Value, Negated: m.Type == promlabels.MatchNotEqual}
		if m.Type == promlabels.MatchRegexp || m.Type == promlabels.MatchNotRegexp {
			ours[i].Pattern = m.Matches
		}
	}
	return reader.Select(ctx, labels.NewSelector(selectorText(matchers), ours))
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
