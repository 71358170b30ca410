package timeseries

import (
	"maps"
	"math"
	"slices"
	"strings"
)

const latest = math.MaxInt64

// query is what a range command asks of each key.
type query struct {
	from, to, count       int
	reverse, latest, fill bool
	times                 []int
	values                []float64 // The least and the greatest.
	aggregators           []string
	grid
	// shift is how far into its bucket a result is stamped.
	shift int
}

// row is a time with a value for each aggregator.
type row struct {
	time   int
	values []float64
}

func counted(aggregator string, samples []sample) []sample {
	return where(samples, func(s sample) bool {
		return aggregator == "countall" || math.IsNaN(s.value) == (aggregator == "countnan")
	})
}

func hasNaN(samples []sample) bool { return len(counted("countnan", samples)) > 0 }

func aggregate(aggregator string, samples []sample) float64 {
	n, sum, squares, least, most := float64(len(samples)), 0.0, 0.0, math.Inf(1), math.Inf(-1)
	for _, s := range samples {
		sum, least, most = sum+s.value, min(least, s.value), max(most, s.value)
	}
	for _, s := range samples {
		squares += (s.value - sum/n) * (s.value - sum/n)
	}
	switch {
	case strings.HasPrefix(aggregator, "count"):
		return n
	case aggregator == "sum":
		return sum
	case n == 0:
		return math.NaN()
	}
	return map[string]float64{
		"avg": sum / n, "min": least, "max": most, "range": most - least,
		"first": samples[0].value, "last": samples[len(samples)-1].value,
		"var.p": squares / n, "std.p": math.Sqrt(squares / n),
		"var.s": squares / max(n-1, 1), "std.s": math.Sqrt(squares / max(n-1, 1)),
	}[aggregator]
}

// weighted is the mean height, from one time to another, of the line through the samples.
func weighted(before, samples, after []sample, from, to int) float64 {
	line := slices.Concat(before, samples, after)
	from, to = max(from, line[0].time), min(to, line[len(line)-1].time)
	if from == to {
		return samples[0].value
	}
	area := 0.0
	for i, b := range line[1:] {
		a := line[i]
		if left, right := max(a.time, from), min(b.time, to); left < right {
			middle := float64(left+right)/2 - float64(a.time)
			area += float64(right-left) * (a.value + (b.value-a.value)*middle/float64(b.time-a.time))
		}
	}
	return area / float64(to-from)
}

// rows answers a query on one key, but for its count. It returns false if the model cannot.
func (m *model) rows(name string, q query) (rows []row, known bool) {
	all := m.keys[name].samples
	if q.latest {
		pending := m.pending(name)
		all = slices.Concat(all, pending)
		// Backward, the module takes a pending bucket that is not in the range for the end of the samples.
		m.departsIf(q.reverse && (q.aggregators != nil || q.times != nil) && m.keys[name].linked && len(between(pending, q.from, q.to)) == 0)
	}
	samples := where(between(all, q.from, q.to), func(s sample) bool {
		return (q.times == nil || slices.Contains(q.times, s.time)) &&
			(q.values == nil || q.values[0] <= s.value && s.value <= q.values[1])
	})
	if slices.Contains(q.aggregators, "twa") {
		m.departsIf(q.times != nil || q.values != nil)
		// The module loses or doubles an empty bucket at the range's ends, or runs out of memory.
		m.departsIf(q.fill && (q.shift > 0 || q.start(q.from) < 0 || q.from > q.to))
		if q.fill || q.latest || hasNaN(all) || q.times != nil || q.values != nil {
			return nil, false
		}
	}
	if q.reverse {
		slices.Reverse(samples)
	}
	if q.aggregators == nil {
		for _, s := range samples {
			rows = append(rows, row{s.time, []float64{s.value}})
		}
		return rows, true
	}
	return q.buckets(all, samples), true
}

func (q query) buckets(line, samples []sample) (rows []row) {
	if len(samples) == 0 {
		return nil
	}
	step, last := q.width, math.NaN()
	if q.reverse {
		step = -step
	}
	for start := q.start(samples[0].time); start != q.start(samples[len(samples)-1].time)+step; start += step {
		end := start + q.width
		r, shown := row{time: max(start, 0) + q.shift}, q.fill
		for _, aggregator := range q.aggregators {
			inside := counted(aggregator, between(samples, start, end-1))
			value := aggregate(aggregator, inside)
			if aggregator == "twa" && len(inside) > 0 {
				from, to := max(start, q.from), min(end-1, q.to)
				value = weighted(between(line, 0, from-1), between(line, from, to), where(line, func(s sample) bool { return s.time > to }), from, min(end, q.to))
			}
			if aggregator == "last" {
				if len(inside) > 0 {
					last = value
				}
				value = last
			}
			r.values, shown = append(r.values, value), shown || len(inside) > 0
		}
		if shown {
			rows = append(rows, r)
		}
	}
	return rows
}

func (r row) reply() reply {
	items := []reply{integer(r.time)}
	for _, x := range r.values {
		items = append(items, number(x))
	}
	return list(items...)
}

func (q query) reply(rows []row, known bool) reply {
	if !known {
		return reply{}
	}
	var items []reply
	for _, r := range rows[:min(len(rows), q.count)] {
		items = append(items, r.reply())
	}
	return list(items...)
}

func (m *model) get(name string, withPending bool) reply {
	samples := m.keys[name].samples
	if withPending {
		samples = slices.Concat(samples, m.pending(name))
	}
	if len(samples) == 0 {
		return list()
	}
	s := samples[len(samples)-1]
	return row{s.time, []float64{s.value}}.reply()
}

func valueOf(labels [][2]string, name string) string {
	for _, label := range labels {
		if label[0] == name {
			return label[1]
		}
	}
	return ""
}

// matching returns the keys that pass filters such as a=1, a!= and a=(1,2).
func (m *model) matching(filters []string) []string {
	return where(m.names(), func(name string) bool {
		return !slices.ContainsFunc(filters, func(filter string) bool {
			label, values, _ := strings.Cut(filter, "=")
			label, negated := strings.CutSuffix(label, "!")
			return negated == slices.Contains(strings.Split(strings.Trim(values, "()"), ","), valueOf(m.keys[name].labels, label))
		})
	})
}

func (m *model) multiRange(q query, shown, filters []string) reply {
	var entries [][]reply
	for _, name := range m.matching(filters) {
		entry := []reply{text(name), m.labels(m.keys[name].labels, shown)}
		if m.resp3 {
			entry = append(entry, m.fields(text("aggregators"), list(texts(q.aggregators)...)))
		}
		entries = append(entries, append(entry, q.reply(m.rows(name, q))))
	}
	return m.table(entries)
}

func (m *model) groupedRange(q query, shown, filters []string, label, reducer string) reply {
	if len(q.aggregators) > 1 {
		return refusal("GROUPBY is not allowed when multiple aggregators are specified")
	}
	groups := map[string][]string{}
	for _, name := range m.matching(filters) {
		if value := valueOf(m.keys[name].labels, label); value != "" {
			groups[value] = append(groups[value], name)
		}
	}
	var entries [][]reply
	for _, value := range slices.Sorted(maps.Keys(groups)) {
		labels := [][2]string{{label, value}, {"__reducer__", reducer}, {"__source__", strings.Join(groups[value], ",")}}
		entry := []reply{text(label + "=" + value), m.labels(labels, shown)}
		if m.resp3 {
			entry = []reply{entry[0], m.labels(labels[:1], shown),
				m.fields(text("reducers"), list(text(reducer))), m.fields(text("sources"), list(texts(groups[value])...))}
		}
		entries = append(entries, append(entry, q.reply(m.reduce(groups[value], q, reducer))))
	}
	return m.table(entries)
}

func (m *model) reduce(names []string, q query, reducer string) (reduced []row, known bool) {
	forward, byTime := q, map[int][]sample{}
	forward.reverse, known = false, true
	for _, name := range names {
		rows, found := m.rows(name, forward)
		known = known && found
		for _, r := range rows {
			byTime[r.time] = append(byTime[r.time], sample{r.time, r.values[0]})
		}
	}
	for _, time := range slices.Sorted(maps.Keys(byTime)) {
		samples := counted(reducer, byTime[time])
		value := aggregate(reducer, samples)
		if reducer == "sum" && len(samples) == 0 {
			value = math.NaN()
		}
		reduced = append(reduced, row{time, []float64{value}})
	}
	if q.reverse {
		slices.Reverse(reduced)
	}
	return reduced, known
}

// join gives, for each time, the value of every key.
func (m *model) join(names []string, q query) reply {
	byTime := map[int][]reply{}
	for i, name := range names {
		if m.keys[name] == nil {
			return noKey
		}
		for _, s := range between(m.keys[name].samples, q.from, q.to) {
			if byTime[s.time] == nil {
				byTime[s.time] = slices.Repeat([]reply{number(math.NaN())}, len(names))
			}
			byTime[s.time][i] = number(s.value)
		}
	}
	var rows []reply
	for _, time := range slices.Sorted(maps.Keys(byTime)) {
		rows = append(rows, list(integer(time), list(byTime[time]...)))
	}
	if q.reverse {
		slices.Reverse(rows)
	}
	return list(rows[:min(len(rows), q.count)]...)
}
