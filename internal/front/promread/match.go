package promread

import (
	"context"

	promlabels "github.com/prometheus/prometheus/model/labels"

	"github.com/redoubt/redoubt/internal/front/promparse"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/seam"
)

func match(ctx context.Context, reader *seam.Reader, matchers []*promlabels.Matcher) ([]labels.ID, error) {
	selector, err := labels.ParseSelector(promparse.SelectorText(matchers))
	if err != nil {
		return nil, err
	}
	return reader.Select(ctx, selector)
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
