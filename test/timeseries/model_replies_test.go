package timeseries

// labels returns what WITHLABELS, or SELECTED_LABELS and its names, or neither asks for.
func (m *model) labels(labels [][2]string, shown []string) reply {
	var pairs [][]reply
	if len(shown) == 1 {
		for _, label := range labels {
			pairs = append(pairs, texts(label[:]))
		}
	}
	for _, name := range shown[min(1, len(shown)):] {
		value := null
		if found := valueOf(labels, name); found != "" {
			value = text(found)
		}
		pairs = append(pairs, []reply{text(name), value})
	}
	return m.table(pairs)
}

// fields is a map in RESP3, and a flat list in RESP2.
func (m *model) fields(items ...reply) reply {
	if m.resp3 {
		return reply{kind: '%', items: items}
	}
	return list(items...)
}

// table is a map from each entry's first item to the rest in RESP3, and a list of the entries in RESP2.
func (m *model) table(entries [][]reply) reply {
	var items []reply
	for _, entry := range entries {
		switch {
		case !m.resp3:
			items = append(items, list(entry...))
		case len(entry) == 2:
			items = append(items, entry...)
		default:
			items = append(items, entry[0], list(entry[1:]...))
		}
	}
	return m.fields(items...)
}

func (m *model) set(members []string) reply {
	return reply{kind: map[bool]byte{false: '*', true: '~'}[m.resp3], items: texts(members)}
}
