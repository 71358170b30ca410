package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/redoubt/redoubt/doctor/internal/handrolled"
	"github.com/redoubt/redoubt/internal/base/amount"
	"github.com/redoubt/redoubt/internal/base/timetext"
	"github.com/redoubt/redoubt/internal/ops/keyscan"
)

const (
	maxElements    = 100_000
	maxStringBytes = 16 << 20
)

var (
	keysTooBig = problem{
		"Some keys are so big that reading, deleting or moving one stalls the server",
		"Split them by time or by a hash of the member, and remove them with UNLINK.",
	}
	ownKeysBig = problem{
		"Some of Redoubt's own keys are big",
		"Redoubt handles them in pieces, and other programs should too. For a log, see whether a fold or a consumer group is behind.",
	}
	nearlyCompact = problem{
		"Some keys are just past a compact encoding, and take several times the memory for it",
		"Split them, or raise the setting. A key becomes compact again only when it is rewritten or loaded at a restart, and if its values are at most 64 bytes.",
	}
	lostCompact = problem{
		"Some small keys have lost their compact encoding, to one long value or to elements that have since gone",
		"Keep values within hash-max-listpack-value and zset-max-listpack-value, or raise those. Then rewrite the keys, or restart.",
	}
)

var typeNouns = map[string]string{"zset": "sorted set", "hash": "hash", "stream": "stream", "string": "string", "set": "set", "list": "list"}

func isBig(key keyscan.Key) bool {
	if key.Type == "string" {
		return key.Length > maxStringBytes
	}
	return key.Length > maxElements
}

func (k foundKey) String() string {
	length, where := amount.Of(k.Length, "element"), ""
	if k.Type == "string" {
		length = size(k.Length)
	}
	if k.index != 0 {
		where = fmt.Sprint(" in database ", k.index)
	}
	return fmt.Sprintf("%s%s is a %s of %s", quoteKey(k.Name), where, typeNouns[k.Type], length)
}

// sawAllKeys makes a check unknown as to the keys that the scan missed.
func sawAllKeys(v *verdict, f *facts) {
	for _, m := range f.keys.missed {
		v.knows(m.node, m.gap)
	}
}

func checkBigKeys(v *verdict, f *facts) {
	sawAllKeys(v, f)
	list := func(severity Severity, p problem, t tally) {
		for _, key := range t.longest {
			v.add(severity, p, key.node, "%s", key)
		}
		if more := t.count - len(t.longest); more > 0 {
			v.add(severity, p, nil, "and %s", amount.Of(more, "other key"))
		}
	}
	list(Warning, keysTooBig, f.keys.big)
	list(Note, ownKeysBig, f.keys.ownBig)
}

func checkCompactEncodings(v *verdict, f *facts) {
	sawAllKeys(v, f)
	for _, n := range f.primaries() {
		v.knows(n, n.config.lacks(hashLimit, sortedSetLimit, integerSetLimit))
	}
	for _, setting := range slices.Sorted(maps.Keys(f.keys.encodings.justPast)) {
		t := f.keys.encodings.justPast[setting]
		example := t.longest[0]
		v.add(Note, nearlyCompact, nil, "%s within twice %s; %s", amount.Of(t.count, "key"), example.node.config.quote(setting), example)
	}
	if t := f.keys.encodings.converted; t.count > 0 {
		v.add(Note, lostCompact, nil, "%s; %s", amount.Of(t.count, "key"), t.longest[0])
	}
	v.knows(nil, f.keys.encodings.gap)
}

func checkHandRolledSeries(v *verdict, f *facts) {
	sawAllKeys(v, f)
	v.knows(nil, f.keys.unsampled)
	estimates := handrolled.Estimates(f.keys.families)
	slices.SortStableFunc(estimates, func(a, b handrolled.Estimate) int {
		return cmp.Compare(b.BytesNow-b.BytesAfter, a.BytesNow-a.BytesAfter)
	})
	for _, e := range estimates {
		reportSeries(v, f.keys, e)
	}
}

func reportSeries(v *verdict, keys *keyFacts, e handrolled.Estimate) {
	p := problem{
		summary: "Keys like " + quoteKey(e.Args[0]) + " hold time series",
		fix:     "Copy them into a store with the command below, first with --dry-run. The memory is free once the old keys are removed.",
	}
	command := slices.Concat([]string{"redoubt", "series", "adopt"}, e.Args)
	if source, elsewhere := keys.sources[e.Database]; elsewhere {
		p.summary += fmt.Sprint(" in database ", e.Database)
		p.fix += " If the server needs a login, add it to --origin."
		command = append(command, "--origin", source)
	}
	now := "their present size is unknown, since MEMORY USAGE was refused"
	if e.BytesNow > 0 {
		p.summary += fmt.Sprintf("; adopting them would save about %s (%d%%)", size(e.BytesNow-e.BytesAfter), 100*(e.BytesNow-e.BytesAfter)/e.BytesNow)
		now = fmt.Sprintf("they take about %s, or %.1f bytes a point", size(e.BytesNow), float64(e.BytesNow)/float64(e.Points))
	}
	if e.OffsetUnit > 0 {
		p.fix += " The fields are taken for offsets in units of " + timetext.FormatDuration(e.OffsetUnit) + ", so check the times that it reports."
	}
	among := ""
	if !keys.Complete {
		among = ", among the keys scanned"
	}
	v.add(Note, p, nil, "%s with %s of %s series%s; %s", amount.Of(e.Keys, typeNouns[e.Type]), amount.Of(e.Points, "point"), humanize.Comma(e.Series), among, now)
	finding := v.add(Note, p, nil, "a sample of %s encodes in %.2f bytes each, so a store would need about %s",
		amount.Of(e.SampledPoints, "point"), float64(e.SampledBytes)/float64(e.SampledPoints), size(e.BytesAfter))
	finding.Command, finding.Saving = command, &Saving{e.Keys, e.Points, e.BytesNow, e.BytesAfter}
}
