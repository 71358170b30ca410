package timeseries

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
)

// prefix starts every key, since the module's server may be shared.
const prefix = "conversation"

const widestRule = 60

var (
	keyNames = []string{prefix + ":a", prefix + ":b", prefix + ":B", prefix + ":c{tag}", prefix + ":é \"x\",y=%41", prefix + ":\xff\r\n"}
	scratch  = prefix + ":scratch"

	labelNames  = []string{"wing", "Floor", "made.by"}
	labelValues = []string{"1", "north", "é x"}
	policies    = []string{"block", "first", "last", "last", "min", "max", "sum"}
	reducers    = []string{"avg", "sum", "min", "max", "range", "count", "countnan", "countall", "std.p", "std.s", "var.p", "var.s"}
	aggregators = append([]string{"first", "last", "twa", "twa"}, reducers...)
)

// A step is a command, with the way to ask it of the model.
type step struct {
	args   []string
	answer func(*model) reply
}

// A turn is one pipeline on one connection.
type turn struct {
	steps              []step
	server, protocol   int
	multi, foldsBefore bool
}

// generator's choices depend on its seed alone, so any steps may be left out of a conversation.
type generator struct {
	*rand.Rand
	keys []string
	// now creeps forward, so that most samples are new and some are late or repeated.
	now int
	// A conversation does without some features, or they would crowd out the others.
	rules, nans, retention bool
}

func generate(seed uint64, turns int) []turn {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0))}
	g.rules, g.nans, g.retention = g.chance(60), g.chance(30), g.chance(40)
	for _, i := range g.Perm(len(keyNames))[:2+g.IntN(4)] {
		g.keys = append(g.keys, keyNames[i])
	}
	conversation := make([]turn, turns)
	for i := range conversation {
		t := turn{server: g.IntN(2), protocol: 2 + g.IntN(2), foldsBefore: g.chance(8)}
		if g.chance(15) {
			t.steps = g.mistake()
		} else {
			t.multi = g.chance(20)
			for range pick(g, 1, 1, 3, 12) {
				t.steps = append(t.steps, g.step())
			}
		}
		conversation[i] = t
	}
	return conversation
}

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) chance(percent int) bool { return g.IntN(100) < percent }
func (g *generator) key() string             { return pick(g, g.keys...) }
func (g *generator) past() int               { return g.IntN(g.now + 10) }

// word spells a keyword in either case.
func (g *generator) word(s string) string { return pick(g, strings.ToUpper(s), strings.ToLower(s)) }

func words(parts ...any) (args []string) {
	for _, part := range parts {
		if several, isList := part.([]string); isList {
			args = append(args, several...)
		} else {
			args = append(args, fmt.Sprint(part))
		}
	}
	return args
}

func (g *generator) sample() sample {
	g.now += pick(g, 0, 1, 1, 2, 5, 20)
	// Quarters add up exactly, in any order.
	s := sample{pick(g, g.now, g.now, g.now, max(g.now-g.IntN(8), 0), g.IntN(g.now+1)), float64(g.IntN(60)-20) / 4}
	if g.nans && g.chance(15) {
		s.value = math.NaN()
	}
	return s
}

func (g *generator) step() step {
	return pick(g, g.create, g.create, g.alter, g.add, g.add, g.add, g.add, g.multiAdd, g.multiAdd, g.multiAdd, g.increment,
		g.deleteRange, g.rule, g.rule, g.generic, g.get, g.info, g.oneRange, g.oneRange, g.oneRange, g.multiRange, g.multiRange, g.byLabels, g.newer)()
}

// settings returns options of TS.CREATE, and the function that applies them.
func (g *generator) settings() (args []string, apply func(*key)) {
	var changes []func(*key)
	option := func(percent int, change func(*key), name string, values ...any) {
		if g.chance(percent) {
			args, changes = words(args, g.word(name), words(values...)), append(changes, change)
		}
	}
	retention, size, encoding, policy := pick(g, 0, 15, 60, 200), pick(g, 48, 128, 4096), pick(g, "compressed", "uncompressed"), pick(g, policies...)
	ignoreTime, ignoreValue := g.IntN(10), float64(g.IntN(12))/2
	var labels [][2]string
	var pairs []string
	for _, i := range g.Perm(len(labelNames))[:pick(g, 0, 1, 2, 3, 3)] {
		label := [2]string{labelNames[i], pick(g, labelValues...)}
		labels, pairs = append(labels, label), append(pairs, label[:]...)
	}
	if g.retention {
		option(40, func(k *key) { k.retention = retention }, "RETENTION", retention)
	}
	option(20, func(k *key) { k.encoding = encoding }, "ENCODING", g.word(encoding))
	option(20, func(k *key) { k.chunkSize = size }, "CHUNK_SIZE", size)
	option(50, func(k *key) { k.policy = policy }, "DUPLICATE_POLICY", g.word(policy))
	option(15, func(k *key) { k.ignoreTime, k.ignoreValue = ignoreTime, ignoreValue }, "IGNORE", ignoreTime, ignoreValue)
	option(80, func(k *key) { k.labels = labels }, "LABELS", pairs)
	return args, func(k *key) {
		for _, change := range changes {
			change(k)
		}
	}
}

func (g *generator) create() step {
	name := g.key()
	options, settings := g.settings()
	return step{words(g.word("TS.CREATE"), name, options), func(m *model) reply {
		if m.keys[name] != nil {
			return refusal("key already exists")
		}
		m.open(name, settings)
		return ok
	}}
}

func (g *generator) alter() step {
	name := g.key()
	options, settings := g.settings()
	return step{words("TS.ALTER", name, options), func(m *model) reply {
		return m.with(name, func(k *key) reply { return m.alter(k, settings) })
	}}
}

func (g *generator) add() step {
	name, s, policy := g.key(), g.sample(), ""
	args := words(g.word("TS.ADD"), name, s.time, s.value)
	if g.chance(30) {
		policy = pick(g, policies...)
		args = words(args, g.word("ON_DUPLICATE"), g.word(policy))
	}
	options, settings := g.settings()
	return step{words(args, options), func(m *model) reply { return m.add(m.open(name, settings), s, policy) }}
}

func (g *generator) multiAdd() step {
	args, names, samples := words("TS.MADD"), []string{}, []sample{}
	for range 1 + g.IntN(8) {
		name, s := g.key(), g.sample()
		args, names, samples = words(args, name, s.time, s.value), append(names, name), append(samples, s)
	}
	return step{args, func(m *model) reply {
		replies := make([]reply, len(names))
		for i, name := range names {
			replies[i] = refusal("the key is not a TSDB key")
			if k := m.keys[name]; k != nil {
				replies[i] = m.add(k, samples[i], "")
			}
		}
		return list(replies...)
	}}
}

func (g *generator) increment() step {
	name, time, by, command := g.key(), g.sample().time, float64(g.IntN(20)-4)/4, pick(g, "TS.INCRBY", "TS.DECRBY")
	options, settings := g.settings()
	args := words(g.word(command), name, by, "TIMESTAMP", time, options)
	if command == "TS.DECRBY" {
		by = -by
	}
	return step{args, func(m *model) reply { return m.increment(m.open(name, settings), sample{time, by}) }}
}

func (g *generator) deleteRange() step {
	name, from := g.key(), g.past()
	to := max(from+pick(g, -1, 0, 3, 10, 40, 1000), 0)
	return step{words("TS.DEL", name, from, to), func(m *model) reply {
		return m.with(name, func(k *key) reply { return m.deleteRange(k, from, to) })
	}}
}

func (g *generator) rule() step {
	if !g.rules {
		return g.add()
	}
	source, r := g.key(), rule{destination: g.key(), aggregator: pick(g, aggregators...), grid: grid{width: pick(g, 1, 10, 25, widestRule)}}
	if g.chance(15) {
		return step{words("TS.DELETERULE", source, r.destination), func(m *model) reply {
			return m.with(source, func(k *key) reply { return m.deleteRule(k, r.destination) })
		}}
	}
	args := words("TS.CREATERULE", source, r.destination, g.word("AGGREGATION"), g.word(r.aggregator), r.width)
	if g.chance(30) {
		r.align = g.IntN(70)
		args = words(args, r.align)
	}
	return step{args, func(m *model) reply { return m.createRule(source, r) }}
}

// generic returns one of Redis's own commands on keys.
func (g *generator) generic() step {
	name, other, expiry := g.key(), g.key(), 7_000_000_000_000+g.IntN(1000)
	// onKey answers by do, or with missing if there is no such key.
	onKey := func(missing reply, do func(*model, *key) reply, args ...any) step {
		return step{words(args...), func(m *model) reply {
			if m.keys[name] == nil {
				return missing
			}
			return do(m, m.keys[name])
		}}
	}
	return pick(g,
		step{words(pick(g, "DEL", "UNLINK"), name, other), func(m *model) reply { return integer(m.remove(name) + m.remove(other)) }},
		step{words("RENAME", name, other), func(m *model) reply { return m.rename(name, other) }},
		step{words("KEYS", prefix+":*"), func(m *model) reply { return list(texts(m.names())...) }},
		onKey(integer(0), func(*model, *key) reply { return integer(2) }, "EXISTS", name, name),
		onKey(text("none"), func(*model, *key) reply { return text("TSDB-TYPE") }, "TYPE", name),
		onKey(integer(0), func(m *model, _ *key) reply { return integer(m.remove(name)) }, pick(g, "EXPIRE", "PEXPIRE", "EXPIREAT"), name, -g.IntN(2)),
		onKey(integer(0), func(_ *model, k *key) reply { k.expiry = expiry; return integer(1) }, "PEXPIREAT", name, expiry),
		onKey(integer(0), func(_ *model, k *key) reply { had := min(k.expiry, 1); k.expiry = 0; return integer(had) }, "PERSIST", name),
		onKey(integer(-2), func(_ *model, k *key) reply { return integer(cmp.Or(k.expiry, -1)) }, "PEXPIRETIME", name),
	)
}
