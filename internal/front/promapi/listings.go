package promapi

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/storage"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/front/promread"
)

// listing is the parameters that the lists of series, names and values share.
type listing struct {
	from, to  int64
	limit     int
	selectors [][]*labels.Matcher
}

func (h *Handler) readListing(p *params) listing {
	l := listing{
		from: p.time("start", time.Unix(-farthest, 0)).UnixMilli(), to: p.time("end", time.Unix(farthest, 0)).UnixMilli(),
		limit: p.limit(), selectors: [][]*labels.Matcher{nil},
	}
	texts := p.expressions("match[]")
	if len(texts) == 0 || p.err != nil {
		return l
	}
	var err error
	if l.selectors, err = h.parser.ParseMetricSelectors(texts); err != nil {
		p.reject("match[]", "%w", err)
		return l
	}
	for _, matchers := range l.selectors {
		if !slices.ContainsFunc(matchers, func(m *labels.Matcher) bool { return !m.Matches("") }) {
			p.reject("match[]", "match[] must contain at least one non-empty matcher")
		}
	}
	return l
}

// union returns the work of listing, in order, what find gives for any selector.
func union[T any](l listing, compare func(a, b T) int, find func(context.Context, storage.Querier, []*labels.Matcher) ([]T, error)) work {
	return func(ctx context.Context, store promread.Queryable) (a answer, err error) {
		querier, err := store.Querier(l.from, l.to)
		if err != nil {
			return a, err
		}
		defer querier.Close()
		var all []T
		for _, matchers := range l.selectors {
			found, err := find(ctx, querier, matchers)
			if err != nil {
				return a, err
			}
			all = append(all, found...)
			slices.SortFunc(all, compare)
			all = slices.CompactFunc(all, func(a, b T) bool { return compare(a, b) == 0 })
			if len(all) > store.MaxSamples {
				return a, fault.Newf(fault.ErrTooLarge, "the list has more than %d items; narrow the selectors", store.MaxSamples)
			}
		}
		all = truncate(&a, all, l.limit)
		a.data = func(out *encoder) { out.list(len(all), func(i int) { out.marshalled(all[i]) }) }
		return a, nil
	}
}

func (h *Handler) listSeries(p *params) work {
	p.require("match[]")
	l := h.readListing(p)
	hints := &storage.SelectHints{Start: l.from, End: l.to, Func: "series"}
	if l.limit > 0 {
		hints.Limit = l.limit + 1 // One more shows that the list was cut short.
	}
	return union(l, labels.Compare, func(ctx context.Context, q storage.Querier, matchers []*labels.Matcher) (found []labels.Labels, _ error) {
		set := q.Select(ctx, false, hints, matchers...)
		for set.Next() {
			found = append(found, set.At().Labels())
		}
		return found, set.Err()
	})
}

func (h *Handler) labelNames(p *params) work {
	return union(h.readListing(p), strings.Compare, func(ctx context.Context, q storage.Querier, matchers []*labels.Matcher) ([]string, error) {
		names, _, err := q.LabelNames(ctx, nil, matchers...)
		return names, err
	})
}

func (h *Handler) labelValues(p *params) work {
	name := p.PathValue("name")
	if strings.HasPrefix(name, "U__") {
		name = model.UnescapeName(name, model.ValueEncodingEscaping)
	}
	if !model.UTF8Validation.IsValidLabelName(name) {
		p.reject("name", "invalid label name: %.100q", name)
	}
	return union(h.readListing(p), strings.Compare, func(ctx context.Context, q storage.Querier, matchers []*labels.Matcher) ([]string, error) {
		values, _, err := q.LabelValues(ctx, name, nil, matchers...)
		return values, err
	})
}
