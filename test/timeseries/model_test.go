package timeseries

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
)

// model is the obvious way to keep the keys: sorted slices, scanned for every answer.
type model struct {
	keys  map[string]*key
	resp3 bool
	// departs is set by a command whose answer or effect is among the differences in
	// docs/reference/redistimeseries.md. The module is not asked such a command.
	departs bool
	// undefined is set by a command whose outcome nothing promises, such as one that depends on
	// when samples past retention are deleted. No server is asked it.
	undefined bool
}

type sample struct {
	time  int
	value float64
}

type key struct {
	retention, chunkSize, ignoreTime, expiry int
	ignoreValue                              float64
	policy, encoding, source                 string
	labels                                   [][2]string
	rules                                    []rule
	samples                                  []sample
	// trimmed says that retention has dropped samples, which the module only hides for a while.
	trimmed bool
	// linked says that it has been at one end of a rule, which the module remembers when the other end is gone.
	linked bool
}

var (
	noKey   = refusal("the key does not exist")
	tooOld  = refusal("Timestamp is older than retention")
	blocked = refusal("Error at upsert, update is not supported when DUPLICATE_POLICY is set to BLOCK mode, " +
		"or either current or new value is NaN and DUPLICATE_POLICY is MAX/MIN/SUM")
)

func (m *model) clone() *model {
	c := &model{keys: map[string]*key{}, resp3: m.resp3}
	for name, k := range m.keys {
		copied := *k
		copied.samples, copied.rules = slices.Clone(k.samples), slices.Clone(k.rules)
		c.keys[name] = &copied
	}
	return c
}

func (m *model) departsIf(cond bool)   { m.departs = m.departs || cond }
func (m *model) undefinedIf(cond bool) { m.undefined = m.undefined || cond }

func (m *model) names() []string { return slices.Sorted(maps.Keys(m.keys)) }

// with answers by do if the key exists.
func (m *model) with(name string, do func(*key) reply) reply {
	if m.keys[name] == nil {
		return noKey
	}
	return do(m.keys[name])
}

// open returns a key, which it makes with the settings if it is missing.
func (m *model) open(name string, settings func(*key)) *key {
	if m.keys[name] == nil {
		m.keys[name] = &key{chunkSize: 4096, policy: "block", encoding: "compressed"}
		settings(m.keys[name])
	}
	return m.keys[name]
}

func (k *key) last() sample { return lastOf(k.samples) }

func lastOf(samples []sample) sample {
	if len(samples) == 0 {
		return sample{}
	}
	return samples[len(samples)-1]
}

func (k *key) expired(time int) bool { return k.retention > 0 && time < k.last().time-k.retention }

func (k *key) trim() {
	for len(k.samples) > 0 && k.expired(k.samples[0].time) {
		k.samples, k.trimmed = k.samples[1:], true
	}
}

func (k *key) find(time int) (int, bool) {
	return slices.BinarySearchFunc(k.samples, time, func(s sample, t int) int { return cmp.Compare(s.time, t) })
}

func (k *key) put(s sample) {
	k.erase(s.time, s.time)
	i, _ := k.find(s.time)
	k.samples = slices.Insert(k.samples, i, s)
	k.trim()
}

func (k *key) erase(from, to int) {
	k.samples = where(k.samples, func(s sample) bool { return s.time < from || s.time > to })
}

func where[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(x T) bool { return !keep(x) })
}

func between(samples []sample, from, to int) []sample {
	return where(samples, func(s sample) bool { return from <= s.time && s.time <= to })
}

func (k *key) ignores(s sample, policy string) bool {
	last := k.last()
	return policy == "last" && len(k.samples) > 0 && s.time >= last.time &&
		s.time-last.time <= k.ignoreTime && math.Abs(s.value-last.value) <= k.ignoreValue
}

func (m *model) add(k *key, s sample, policy string) reply {
	policy = cmp.Or(policy, k.policy)
	if k.expired(s.time) {
		return tooOld
	}
	if k.ignores(s, policy) {
		return integer(k.last().time)
	}
	if i, found := k.find(s.time); found {
		value, allowed := resolve(policy, k.samples[i].value, s.value)
		if !allowed {
			return blocked
		}
		s.value = value
	}
	late := len(k.samples) > 0 && s.time <= k.last().time
	k.put(s)
	for i := range k.rules {
		if late {
			m.revise(k, &k.rules[i], s.time)
		} else {
			m.advance(&k.rules[i], s)
		}
	}
	return integer(s.time)
}

func resolve(policy string, old, x float64) (value float64, allowed bool) {
	switch {
	case policy == "block":
		return 0, false
	case math.IsNaN(old) != math.IsNaN(x):
		if math.IsNaN(x) {
			x = old
		}
		return x, policy == "first" || policy == "last"
	}
	return map[string]float64{"first": old, "last": x, "min": min(old, x), "max": max(old, x), "sum": old + x}[policy], true
}

func (m *model) increment(k *key, s sample) reply {
	if s.time < k.last().time {
		return failure("TSDB: timestamp must be equal to or higher than the maximum existing timestamp")
	}
	if math.IsNaN(k.last().value) {
		return refusal("cannot increment/decrement NaN value")
	}
	return m.add(k, sample{s.time, k.last().value + s.value}, "last")
}

func (m *model) alter(k *key, settings func(*key)) reply {
	before := *k
	settings(k)
	m.undefinedIf(k.trimmed && k.retention != before.retention)
	m.departsIf(k.chunkSize < before.chunkSize) // The module then loses samples at the next late one.
	k.encoding = before.encoding
	k.trim()
	return ok
}

func (m *model) deleteRange(k *key, from, to int) reply {
	for _, r := range k.rules {
		if k.expired(max(r.start(from), 0)) {
			return refusal("When a series has compactions, deleting samples or compaction buckets beyond the series retention period is not possible")
		}
	}
	m.undefinedIf(k.trimmed && (k.expired(from) || to >= k.last().time))
	m.departsIf(k.linked && k.expired(max(from-widestRule, 0)))
	before := len(k.samples)
	k.erase(from, to)
	for i := range k.rules {
		m.retract(k, &k.rules[i], from, to)
	}
	return integer(before - len(k.samples))
}

func (m *model) remove(name string) int {
	if m.keys[name] == nil {
		return 0
	}
	delete(m.keys, name)
	for _, k := range m.keys {
		k.rules = where(k.rules, func(r rule) bool { return r.destination != name })
		if k.source == name {
			k.source = ""
		}
	}
	return 1
}

func (m *model) rename(from, to string) reply {
	moved := m.keys[from]
	if moved == nil {
		return failure("ERR no such key")
	}
	if from == to {
		return ok
	}
	// The module goes on finding a replaced key by its labels, and keeps its rules.
	m.departsIf(m.keys[to] != nil && (m.keys[to].source != "" || len(m.keys[to].rules)+len(m.keys[to].labels) > 0))
	m.remove(to)
	delete(m.keys, from)
	m.keys[to] = moved
	for _, k := range m.keys {
		if k.source == from {
			k.source = to
		}
		for i, r := range k.rules {
			if r.destination == from {
				k.rules[i].destination = to
			}
		}
	}
	return ok
}

func (m *model) info(k *key) reply {
	first, source := 0, null
	if len(k.samples) > 0 {
		first = k.samples[0].time
	}
	if k.source != "" {
		source = text(k.source)
	}
	var rules [][]reply
	for _, r := range k.rules {
		rules = append(rules, []reply{text(r.destination), integer(r.width), text(strings.ToUpper(r.aggregator)), integer(r.align)})
	}
	return m.fields(
		text("totalSamples"), integer(len(k.samples)), text("memoryUsage"), null,
		text("firstTimestamp"), integer(first), text("lastTimestamp"), integer(k.last().time),
		text("retentionTime"), integer(k.retention), text("chunkCount"), null,
		text("chunkSize"), integer(k.chunkSize), text("chunkType"), text(k.encoding),
		text("duplicatePolicy"), text(k.policy), text("labels"), m.labels(k.labels, []string{"WITHLABELS"}),
		text("sourceKey"), source, text("rules"), m.table(rules),
		text("ignoreMaxTimeDiff"), integer(k.ignoreTime), text("ignoreMaxValDiff"), number(k.ignoreValue))
}
