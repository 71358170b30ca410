package timeseries

import (
	"math"
	"slices"
)

// grid cuts time into buckets.
type grid struct{ width, align int }

// start is negative for a first bucket that the alignment cuts short.
func (g grid) start(time int) int { return time - ((time-g.align)%g.width+g.width)%g.width }

type rule struct {
	destination, aggregator string
	grid
	// open has the samples of the latest bucket that the rule has seen, and before the one ahead of them.
	open, before []sample
}

func (m *model) createRule(source string, r rule) reply {
	from, to := m.keys[source], m.keys[r.destination]
	switch {
	case source == r.destination:
		return refusal("the source key and destination key should be different")
	case from != nil && from.source != "":
		return refusal("the source key already has a source rule")
	case from == nil || to == nil:
		return noKey
	case len(to.rules) > 0:
		return refusal("the destination key already has a dst rule")
	case to.source != "":
		return refusal("the destination key already has a src rule")
	}
	from.rules, to.source = append(from.rules, r), source
	from.linked, to.linked = true, true
	return ok
}

func (m *model) deleteRule(k *key, destination string) reply {
	i := slices.IndexFunc(k.rules, func(r rule) bool { return r.destination == destination })
	if i < 0 {
		return refusal("compaction rule does not exist")
	}
	k.rules, m.keys[destination].source = slices.Delete(k.rules, i, i+1), ""
	return ok
}

// result returns a bucket's sample, or none if the aggregator counts nothing in it.
func (r *rule) result(before, samples, after []sample) []sample {
	samples = counted(r.aggregator, samples)
	if len(samples) == 0 {
		return nil
	}
	start := r.start(samples[0].time)
	if r.aggregator == "twa" {
		return []sample{{max(start, 0), weighted(before, samples, after, max(start, 0), start+r.width)}}
	}
	return []sample{{max(start, 0), aggregate(r.aggregator, samples)}}
}

// advance gives a rule its source's newest sample.
func (m *model) advance(r *rule, s sample) {
	m.undefinedIf(r.aggregator == "twa" && math.IsNaN(s.value))
	if len(r.open) > 0 && r.start(s.time) > r.start(r.open[0].time) {
		to := m.keys[r.destination]
		for _, closed := range r.result(r.before, r.open, []sample{s}) {
			// The module sends its refusal of a bucket to the client, as one reply too many.
			m.departsIf(to.expired(closed.time) || to.ignores(closed, "last"))
			m.add(to, closed, "last")
		}
		r.before, r.open = r.open, nil
	}
	r.open = append(slices.Clone(r.open), s)
}

// revise works out again the bucket that holds a time.
func (m *model) revise(k *key, r *rule, time int) {
	start := r.start(time)
	before, samples, after := between(k.samples, 0, start-1), between(k.samples, start, start+r.width-1), between(k.samples, start+r.width, latest)
	m.undefinedIf(k.trimmed && k.expired(start) || r.aggregator == "twa" && (k.trimmed || hasNaN(k.samples)))
	// The module counts samples here that it leaves out elsewhere.
	m.departsIf(len(r.open) == 0 || len(counted(r.aggregator, k.samples)) < len(k.samples) || len(counted(r.aggregator, r.open)) == 0)
	if len(after) == 0 {
		r.before, r.open = before, samples
		return
	}
	if r.aggregator == "twa" && len(r.open) > 0 {
		// The module goes on drawing the open bucket's line from the sample that it first saw.
		older := between(k.samples, 0, r.start(r.open[0].time)-1)
		m.departsIf(lastOf(older) != lastOf(r.before))
		m.undefinedIf(len(r.before) == 0 && len(older) > 0)
		r.before = older
	}
	to := m.keys[r.destination]
	if len(samples) == 0 {
		m.undefinedIf(to.trimmed)
		to.erase(max(start, 0), max(start, 0))
	}
	for _, s := range r.result(before, samples, after) {
		m.departsIf(len(to.samples) > 0 && s.time > to.last().time || to.expired(s.time))
		if i, found := to.find(s.time); found && math.IsNaN(s.value) {
			s = to.samples[i]
		}
		to.put(s)
	}
}

// retract follows a deletion from the source.
func (m *model) retract(k *key, r *rule, from, to int) {
	destination := m.keys[r.destination]
	m.undefinedIf(len(r.open) == 0 || from > to)
	m.undefinedIf(destination.trimmed || slices.ContainsFunc(destination.samples, func(s sample) bool { return s.time != max(r.start(s.time), 0) }))
	if len(r.open) == 0 || from > to {
		return
	}
	open := r.start(r.open[0].time)
	if from < open {
		first := r.start(from)
		if len(between(k.samples, first, first+r.width-1)) > 0 {
			first += r.width
		}
		destination.erase(first, r.start(to)-1)
		m.revise(k, r, from)
		m.revise(k, r, min(to, open))
	}
	if k.last().time >= open && len(k.samples) > 0 {
		if from >= open {
			m.revise(k, r, open)
		}
		return
	}
	// The latest bucket is empty, so the one before it opens again, if it was written.
	r.before, r.open, m.departs = nil, nil, true
	if start := max(r.start(k.last().time), 0); len(k.samples) > 0 && destination.last().time >= start {
		m.revise(k, r, k.last().time)
		destination.erase(start, open)
	}
}

// pending returns the bucket that LATEST adds to a rule's destination.
func (m *model) pending(name string) []sample {
	k := m.keys[name]
	if k.source == "" {
		return nil
	}
	rules := m.keys[k.source].rules
	r := rules[slices.IndexFunc(rules, func(r rule) bool { return r.destination == name })]
	result := r.result(r.before, r.open, nil)
	m.undefinedIf(len(r.open) > 0 && (len(result) == 0 || len(k.samples) > 0 && result[0].time <= k.last().time))
	if m.undefined {
		return nil
	}
	return result
}
