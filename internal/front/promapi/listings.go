package promapi

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/front/promparse"
	"github.com/redoubt/redoubt/series"
)

// listing is the parameters that the lists of series, names and values share.
type listing struct {
	span    series.Span
	limit   int
	matches []string
}

func readListing(p *params) listing {
	// This is before and after any point, and fits in microseconds.
	const farthestMillis = 1e15
	micros := func(t time.Time) series.Time {
		return series.Time(min(max(t.UnixMilli(), -farthestMillis), farthestMillis) * 1000)
	}
	from, to := p.time("start", time.Unix(-farthest, 0)), p.time("end", time.Unix(farthest, 0))
	// A point's time is rounded down to a millisecond.
	return listing{series.Span{From: micros(from), To: micros(to) + 999}, p.limit(), p.expressions("match[]")}
}

// wanted returns how many items to ask for. One more than may be sent shows that there are more.
func (l listing) wanted(most int) int { return min(cmp.Or(l.limit, most), most) + 1 }

// selectors parses the match[] parameters, which takes long enough to need the request's slot.
func (l listing) selectors() ([]series.Selector, error) {
	if len(l.matches) == 0 {
		return []series.Selector{{}}, nil
	}
	parsed, err := promparse.Selectors(l.matches)
	if err != nil {
		return nil, badParameter("match[]", err)
	}
	selectors := make([]series.Selector, len(parsed))
	for i, matchers := range parsed {
		if selectors[i], err = series.ParseSelector(promparse.SelectorText(matchers)); err != nil {
			return nil, badParameter("match[]", err)
		}
	}
	return selectors, nil
}

// union returns, in order, the distinct items that find gives for any selector. Each gives its own in order.
func union[T comparable](l listing, most int, compare func(a, b T) int, find func(series.Selector) ([]T, error)) ([]T, error) {
	selectors, err := l.selectors()
	if err != nil || l.span.From > l.span.To {
		return nil, err
	}
	var all []T
	for i, selector := range selectors {
		found, err := find(selector)
		if err != nil {
			return nil, err
		}
		if i > 0 {
			found = append(found, all...)
			slices.SortFunc(found, compare)
			found = slices.Compact(found)
		}
		all = found[:min(len(found), l.wanted(most))]
		if len(all) > most {
			return nil, fault.Newf(fault.ErrTooLarge, "the list has more than %d items; narrow the selectors, or set a limit", most)
		}
	}
	return all, nil
}

func (h *Handler) listSeries(p *params) work {
	// A series in a list takes about as much memory as this many samples, of 16 bytes each.
	const samplesPerSeries = 16
	p.require("match[]")
	l, most := readListing(p), max(h.config.MaxSamples/samplesPerSeries, 1)
	return func(ctx context.Context, store *series.Store) (a answer, _ error) {
		ids, err := union(l, most, series.ID.Compare, func(selector series.Selector) ([]series.ID, error) {
			return store.Series(ctx, selector, l.span, l.wanted(most))
		})
		if err == nil {
			err = budget.Of(ctx).Hold(len(ids) * samplesPerSeries * 16)
		}
		ids = truncate(&a, ids, l.limit)
		a.data = func(out *encoder) { out.list(len(ids), func(i int) { writeSeries(out, ids[i]) }) }
		return a, err
	}
}

// writeSeries writes a series' labels in order, with its name among them.
func writeSeries(out *encoder, id series.ID) {
	buf, named := append(out.w.AvailableBuffer(), '{'), false
	add := func(label, value string) { buf = append(appendJSON(append(appendJSON(buf, label), ':'), value), ',') }
	for label, value := range id.All() {
		if !named && label > series.NameLabel {
			add(series.NameLabel, id.Name())
			named = true
		}
		add(label, value)
	}
	if !named {
		add(series.NameLabel, id.Name())
	}
	buf[len(buf)-1] = '}'
	_, _ = out.w.Write(buf)
}

// appendJSON quotes a text. Nearly all need no escapes, and json.Marshal would take most of a list's time.
func appendJSON(buf []byte, text string) []byte {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c > '~' || c == '"' || c == '\\' || c == '<' || c == '>' || c == '&' {
			quoted, _ := json.Marshal(text) // A string always can be.
			return append(buf, quoted...)
		}
	}
	return append(append(append(buf, '"'), text...), '"')
}

func (h *Handler) labelNames(p *params) work {
	return h.listTexts(readListing(p), func(ctx context.Context, store *series.Store, selector series.Selector, span series.Span) ([]string, error) {
		names, err := store.LabelNames(ctx, selector, span)
		if err != nil {
			return nil, err
		}
		// Every series has a name, though it may have no other label.
		if len(names) == 0 {
			if found, err := store.Series(ctx, selector, span, 1); len(found) == 0 {
				return nil, err
			}
		}
		i, _ := slices.BinarySearch(names, series.NameLabel)
		return slices.Insert(names, i, series.NameLabel), nil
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
	l := readListing(p)
	return h.listTexts(l, func(ctx context.Context, store *series.Store, selector series.Selector, span series.Span) ([]string, error) {
		return store.FirstLabelValues(ctx, name, selector, span, l.wanted(h.config.MaxSamples))
	})
}

func (h *Handler) listTexts(l listing, find func(context.Context, *series.Store, series.Selector, series.Span) ([]string, error)) work {
	return func(ctx context.Context, store *series.Store) (a answer, _ error) {
		texts, err := union(l, h.config.MaxSamples, strings.Compare, func(selector series.Selector) ([]string, error) {
			return find(ctx, store, selector, l.span)
		})
		texts = truncate(&a, texts, l.limit)
		a.data = func(out *encoder) {
			out.list(len(texts), func(i int) { _, _ = out.w.Write(appendJSON(out.w.AvailableBuffer(), texts[i])) })
		}
		return a, err
	}
}
