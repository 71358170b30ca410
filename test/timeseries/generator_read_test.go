package timeseries

import (
	"slices"
	"strings"
)

func (g *generator) latest() []string { return pick(g, nil, words(g.word("LATEST"))) }

func (g *generator) get() step {
	name, latest := g.key(), g.latest()
	return step{words("TS.GET", name, latest), func(m *model) reply {
		return m.with(name, func(*key) reply { return m.get(name, latest != nil) })
	}}
}

func (g *generator) info() step {
	name := g.key()
	return step{words("TS.INFO", name), func(m *model) reply { return m.with(name, m.info) }}
}

// query returns a range and its options, which come in any order.
func (g *generator) query() ([]string, query) {
	q, args := query{to: latest, count: latest, reverse: g.chance(35)}, words("-", "+")
	aligns := map[string]int{}
	if g.chance(50) {
		q.from = g.past() / 2
		args[0], aligns[pick(g, "-", "start")] = words(q.from)[0], q.from
	}
	if g.chance(50) {
		q.to = g.past() + g.past()/2
		args[1], aligns[pick(g, "+", "END")] = words(q.to)[0], q.to
	}
	options := [][]string{g.latest()}
	q.latest = options[0] != nil
	if g.chance(20) {
		q.count = 1 + g.IntN(6)
		options = append(options, words(g.word("COUNT"), q.count))
	}
	if g.chance(12) {
		option := words(g.word("FILTER_BY_TS"))
		for range 1 + g.IntN(40) {
			q.times = append(q.times, g.past())
			option = words(option, q.times[len(q.times)-1])
		}
		options = append(options, option)
	}
	if g.chance(15) {
		q.values = []float64{float64(g.IntN(10) - 6), float64(g.IntN(10))}
		options = append(options, words(g.word("FILTER_BY_VALUE"), q.values[0], q.values[1]))
	}
	if g.chance(65) {
		options = append(options, g.aggregation(&q))
		if align := pick(g, "", "", "-", "start", "+", "END", "7"); align == "7" || aligns[align] > 0 {
			aligns["7"] = 7
			q.align, options = aligns[align], append(options, words(g.word("ALIGN"), align))
		}
	}
	g.Shuffle(len(options), func(i, j int) { options[i], options[j] = options[j], options[i] })
	return words(args, slices.Concat(options...)), q
}

func (g *generator) aggregation(q *query) []string {
	q.width = pick(g, 1, 4, 10, 25, 100, 10_000)
	for range pick(g, 1, 1, 1, 1, 2, 4) {
		q.aggregators = append(q.aggregators, pick(g, aggregators...))
	}
	args := words(g.word("AGGREGATION"), g.word(strings.Join(q.aggregators, ",")), q.width)
	if g.chance(30) {
		half := g.IntN(3)
		q.shift = q.width * half / 2
		args = words(args, g.word("BUCKETTIMESTAMP"), pick(g, words("-", "~", "+"), words("start", "MID", "end"))[half])
	}
	if g.chance(30) {
		q.fill, args = true, words(args, g.word("EMPTY"))
	}
	return args
}

func (g *generator) oneRange() step {
	name := g.key()
	args, q := g.query()
	command := map[bool]string{false: "TS.RANGE", true: "TS.REVRANGE"}[q.reverse]
	return step{words(command, name, args), func(m *model) reply {
		return m.with(name, func(*key) reply { return q.reply(m.rows(name, q)) })
	}}
}

func (g *generator) filters() []string {
	value := func() string { return pick(g, labelValues...) }
	filters := words(pick(g, labelNames...) + pick(g, "="+value(), "=("+value()+","+value()+")", "=("+strings.Join(labelValues, ",")+")"))
	if g.chance(40) {
		filters = append(filters, pick(g, labelNames...)+pick(g, "=", "!=", "="+value(), "!="+value(), "!=("+value()+",none)"))
	}
	return filters
}

func (g *generator) shownLabels() []string {
	return pick(g, nil, words("WITHLABELS"), words("SELECTED_LABELS", pick(g, labelNames...), "absent"))
}

func (g *generator) multiRange() step {
	args, q := g.query()
	shown, filters := g.shownLabels(), g.filters()
	args = words(map[bool]string{false: "TS.MRANGE", true: "TS.MREVRANGE"}[q.reverse], args, shown, g.word("FILTER"), filters)
	if g.chance(60) {
		return step{args, func(m *model) reply { return m.multiRange(q, shown, filters) }}
	}
	label, reducer := pick(g, labelNames...), pick(g, reducers...)
	return step{words(args, g.word("GROUPBY"), label, g.word("REDUCE"), g.word(reducer)), func(m *model) reply {
		return m.groupedRange(q, shown, filters, label, reducer)
	}}
}

func (g *generator) byLabels() step {
	latest, shown, filters := g.latest(), g.shownLabels(), g.filters()
	if g.chance(30) {
		return step{words("TS.QUERYINDEX", filters), func(m *model) reply { return m.set(m.matching(filters)) }}
	}
	return step{words("TS.MGET", latest, shown, "FILTER", filters), func(m *model) reply {
		var entries [][]reply
		for _, name := range m.matching(filters) {
			entries = append(entries, []reply{text(name), m.labels(m.keys[name].labels, shown), m.get(name, latest != nil)})
		}
		return m.table(entries)
	}}
}

// newer returns one of the commands of RedisTimeSeries 8.10, which the model alone judges.
func (g *generator) newer() step {
	s := pick(g, g.joinedRange, g.tail, g.queryLabels)()
	return step{s.args, func(m *model) reply {
		m.departs = true
		return s.answer(m)
	}}
}

func (g *generator) joinedRange() step {
	names, q := []string{g.key(), g.key()}, query{from: g.past() / 2, to: g.past() * 2, count: 1 + g.IntN(30), reverse: g.chance(40)}
	args := words(map[bool]string{false: "TS.NRANGE", true: "TS.NREVRANGE"}[q.reverse], len(names), names, q.from, q.to, "COUNT", q.count)
	return step{args, func(m *model) reply { return m.join(names, q) }}
}

func (g *generator) tail() step {
	name, q := g.key(), query{from: g.past(), to: latest, count: 1 + g.IntN(10)}
	return step{words("TS.READ", name, q.from, "MAX_COUNT", q.count), func(m *model) reply {
		if m.keys[name] == nil {
			return list()
		}
		return q.reply(m.rows(name, q))
	}}
}

func (g *generator) queryLabels() step {
	label, filters := pick(g, labelNames...), g.filters()
	return step{words("TS.QUERYLABELS", "VALUES", label, "FILTER", filters), func(m *model) reply {
		var values []string
		for _, name := range m.matching(filters) {
			values = append(values, valueOf(m.keys[name].labels, label))
		}
		slices.Sort(values)
		return m.set(where(slices.Compact(values), func(value string) bool { return value != "" }))
	}}
}
