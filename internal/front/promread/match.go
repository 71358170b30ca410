package promread

import (
	"context"
	"fmt"

	promlabels "github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/redoubt/redoubt/internal/front/promparse"
	"github.com/redoubt/redoubt/internal/series/labels"
)

func (e *evaluation) match(ctx context.Context, matchers []*promlabels.Matcher) ([]labels.ID, error) {
	selector, err := labels.ParseSelector(promparse.SelectorText(matchers))
	if err != nil {
		return nil, err
	}
	ids, err := e.reader.Select(ctx, selector)
	e.selected.Add(int64(len(ids)))
	return ids, err
}

// nameOf names a selector in a message.
func nameOf(selector *parser.VectorSelector) string {
	if selector.Name != "" {
		return selector.Name
	}
	return fmt.Sprintf("%.200s", promparse.SelectorText(selector.LabelMatchers))
}

func labelsOf(b *promlabels.ScratchBuilder, id labels.ID) promlabels.Labels {
	b.Reset()
	b.Add(labels.NameLabel, id.Name())
	sorted := true
	for name, value := range id.All() {
		b.Add(name, value)
		sorted = sorted && name > labels.NameLabel
	}
	if !sorted {
		b.Sort()
	}
	return b.Labels()
}
