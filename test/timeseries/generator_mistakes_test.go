package timeseries

import (
	"slices"
	"strings"
)

// mistakes are commands that are refused whatever the keys hold, each with its error. KEY exists.
var mistakes = [][2]string{
	{"TS.ADD KEY 1", "ERR wrong number of arguments for 'ts.add' command"},
	{"TS.MADD KEY 1 1 KEY 2", "ERR wrong number of arguments for 'ts.madd' command"},
	{"TS.ADD KEY 1 warm", "ERR TSDB: invalid value"},
	{"TS.ADD KEY 1 inf", "ERR TSDB: invalid value"},
	{"TS.ADD KEY 1.5 1", "ERR TSDB: invalid timestamp"},
	{"TS.ADD KEY -1 1", "ERR TSDB: invalid timestamp, must be a nonnegative integer"},
	{"TS.ADD KEY 1 1 ON_DUPLICATE newest", "ERR TSDB: Unknown DUPLICATE_POLICY"},
	{"TS.INCRBY KEY much", "ERR TSDB: invalid increase/decrease value"},
	{"TS.ALTER KEY RETENTION 1h", "ERR TSDB: Couldn't parse RETENTION"},
	{"TS.ALTER KEY RETENTION -1", "TSDB: Couldn't parse RETENTION"},
	{"TS.ALTER KEY CHUNK_SIZE 50", "ERR TSDB: CHUNK_SIZE value must be a multiple of 8 in the range [48 .. 1048576]"},
	{"TS.ALTER KEY IGNORE 1 -1", "ERR TSDB: IGNORE arguments cannot be negative"},
	{"TS.ALTER KEY LABELS a 1,2", "ERR TSDB: Couldn't parse LABELS"},
	{"TS.CREATERULE KEY other AGGREGATION avg 0", "ERR TSDB: bucketDuration must be greater than zero"},
	{"TS.DEL KEY then 5", "ERR TSDB: wrong fromTimestamp"},
	{"TS.GET KEY FIRST", "ERR TSDB: wrong 3rd argument"},
	{"TS.RANGE KEY - + COUNT 0", "ERR TSDB: Invalid COUNT value"},
	{"TS.RANGE KEY - + AGGREGATION median 5", "ERR TSDB: Unknown aggregation type"},
	{"TS.RANGE KEY - + ALIGN 5", "ERR TSDB: ALIGN parameter can only be used with AGGREGATION"},
	{"TS.MRANGE - + WITHLABELS wing=1", "ERR TSDB: missing FILTER argument"},
	{"TS.MRANGE - + FILTER wing=1 GROUPBY wing REDUCE twa", "ERR TSDB: Invalid reducer type"},
	{"TS.MGET FILTER wing!=1", "ERR TSDB: please provide at least one matcher"},
	{"TS.QUERYINDEX wing", "ERR TSDB: failed parsing labels"},
	{"EXEC", "ERR EXEC without MULTI"},
}

var oddWords = []string{
	"", "x", "-1", "0", "+3", "03", "1.5", ".5", "5.", "1e2", "1E-7", "0.1", "-0", "0x10", "1_0", " 1", "nan", "-nan", "inf", "1e400", "1e300",
	"123456789012345678901234", "-", "+", "a=", "a=(", "=", "wing=()", "avg,", "count", "COUNT", "EMPTY", "FILTER", "LABELS", "RETENTION", "UNCOMPRESSED",
}

// mistake returns steps that send something wrong or odd, and leave the keys as they were.
func (g *generator) mistake() []step {
	fixed := func(want reply, args ...any) step { return step{words(args...), func(*model) reply { return want }} }
	var steps []step
	switch g.IntN(8) {
	case 0, 1:
		mistake := pick(g, mistakes...)
		steps = []step{fixed(ok, "TS.CREATE", scratch), fixed(failure(mistake[1]), strings.Fields(strings.ReplaceAll(mistake[0], "KEY", scratch)))}
	case 2:
		steps = []step{fixed(ok, "MULTI"), fixed(text("QUEUED"), "TS.ADD", scratch, 1, 1)}
		steps = append(steps, pick(g, []step{fixed(ok, "DISCARD")}, []step{
			fixed(failure("ERR wrong number of arguments for 'type' command"), "TYPE"),
			fixed(failure("EXECABORT Transaction discarded because of previous errors."), "EXEC"),
		})...)
		steps = append(steps, fixed(integer(0), "EXISTS", scratch))
	case 3, 4:
		options, _ := g.settings()
		// A command that lost its TIMESTAMP would take the time from each server's own clock.
		write := pick(g, words("TS.CREATE", scratch, g.garble(options)), words("TS.INCRBY", scratch, pick(g, oddWords...), "TIMESTAMP", 5, g.garble(options)),
			words("TS.ADD", scratch, g.garble(words(5, 1, options))), words("TS.ADD", scratch, 5, pick(g, oddWords...)))
		steps = []step{{write, func(m *model) reply {
			m.departsIf(repeatsALabel(write))
			return reply{}
		}}, fixed(reply{}, "TS.INFO", scratch), fixed(reply{}, "TS.GET", scratch)}
	default:
		read := pick(g, g.get, g.oneRange, g.multiRange, g.byLabels)()
		return []step{{words(read.args[0], g.garble(read.args[1:])), func(m *model) reply {
			read.answer(m) // It may depart from the module, as a garbled twa may.
			m.departsIf(strings.Contains(strings.ToLower(spell(read.args)), "twa"))
			return reply{}
		}}}
	}
	return append(steps, fixed(reply{}, "DEL", scratch))
}

func repeatsALabel(args []string) bool {
	first := slices.IndexFunc(args, func(arg string) bool { return strings.EqualFold(arg, "LABELS") }) + 1
	seen := map[string]bool{}
	for i := first; first > 0 && i+1 < len(args); i += 2 {
		if seen[args[i]] {
			return true
		}
		seen[args[i]] = true
	}
	return false
}

// garble drops, replaces or adds an argument, or cuts the arguments short.
func (g *generator) garble(args []string) []string {
	if len(args) == 0 {
		return words(pick(g, oddWords...))
	}
	i := g.IntN(len(args))
	odd := words(pick(g, oddWords...))
	return slices.Concat(args[:i], pick(g, nil, args[i+1:], words(odd, args[i+1:]), words(odd, args[i+1:]), words(odd, args[i:])))
}
