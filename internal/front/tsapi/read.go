package tsapi

import (
	"maps"
	"slices"

	"github.com/redoubt/redoubt/internal/front/auth"
	"github.com/redoubt/redoubt/internal/series/keyspace"
)

// readCommands are the TS commands that change nothing.
var readCommands = []command{
	{name: "ts.get", arity: -2, access: auth.Read, keys: oneKey, plan: planGet, run: tsGet},
	{name: "ts.mget", arity: -3, access: auth.Read, run: tsMGet},
	{name: "ts.range", arity: -4, access: auth.Read, keys: oneKey, run: forwards(tsRange)},
	{name: "ts.revrange", arity: -4, access: auth.Read, keys: oneKey, run: reversed(tsRange)},
	{name: "ts.mrange", arity: -4, access: auth.Read, run: forwards(tsMRange)},
	{name: "ts.mrevrange", arity: -4, access: auth.Read, run: reversed(tsMRange)},
	{name: "ts.nrange", arity: -5, access: auth.Read, run: forwards(tsNRange)},
	{name: "ts.nrevrange", arity: -5, access: auth.Read, run: reversed(tsNRange)},
	{name: "ts.read", arity: -3, access: auth.Read, keys: oneKey, run: tsRead, wait: tsReadWait},
	{name: "ts.info", arity: -2, access: auth.Read, keys: oneKey, run: tsInfo},
	{name: "ts.queryindex", arity: -2, access: auth.Read, run: tsQueryIndex},
	{name: "ts.querylabels", arity: -2, access: auth.Read, run: tsQueryLabels},
}

func forwards(run func(r *request, reverse bool) error) func(*request) error {
	return func(r *request) error { return run(r, false) }
}

func reversed(run func(r *request, reverse bool) error) func(*request) error {
	return func(r *request) error { return run(r, true) }
}

// planGet is TS.GET key [LATEST]. It is an op, so that it shares a pipeline's transaction.
func planGet(p *plan, args []string) error {
	if len(args) > 3 {
		return errArity
	}
	p.add(keyspace.Op{Kind: lastKind(args[2:])}, args[1])
	return nil
}

func tsGet(r *request) error {
	op := &r.ops[0]
	if op.Err != nil {
		return op.Err
	}
	if len(r.args) == 3 && !isWord(r.args[2], "LATEST") {
		return refusal("ERR TSDB: wrong 3rd argument")
	}
	r.writeLast(keyspace.Sample{Time: op.N, Value: op.Found})
	return nil
}

func lastKind(args options) keyspace.Kind {
	if args.has("LATEST") {
		return keyspace.GetLatest
	}
	return keyspace.Get
}

// tsMGet is TS.MGET [LATEST] [WITHLABELS | SELECTED_LABELS label...] FILTER filter...
func tsMGet(r *request) error {
	args := options(r.args[1:])
	expressions, found := args.after("FILTER")
	if !found {
		return errArity
	}
	shown, err := parseShownLabels(args)
	if err != nil {
		return err
	}
	keys, err := r.selectKeys(expressions)
	if err != nil {
		return err
	}
	last, err := r.view.Last(keys, lastKind(args))
	if err != nil {
		return err
	}
	entries := 0
	for i, key := range keys {
		if !key.Gone {
			keys[entries], last[entries] = key, last[i]
			entries++
		}
	}
	beginEntries(r.out, entries)
	for i, key := range keys[:entries] {
		beginEntry(r.out, key.Name, 2, 0)
		shown.write(r.out, key.Labels)
		r.writeLast(last[i])
	}
	return nil
}

func (r *request) writeLast(last keyspace.Sample) {
	if last.Time < 0 {
		r.out.Array(0)
	} else {
		r.out.Sample(last.Time, last.Value)
	}
}

func (r *request) selectKeys(expressions []string) ([]*keyspace.Key, error) {
	filters, err := parseFilters(r.ctx, expressions)
	if err != nil {
		return nil, err
	}
	return r.view.Select(filters)
}

// tsQueryIndex is TS.QUERYINDEX filter...
func tsQueryIndex(r *request) error {
	keys, err := r.selectKeys(r.args[1:])
	if err != nil {
		return err
	}
	r.out.Set(len(keys))
	for _, key := range keys {
		r.out.Bulk(key.Name)
	}
	return nil
}

// tsQueryLabels is TS.QUERYLABELS (LABELS | VALUES label) [FILTER filter...]
func tsQueryLabels(r *request) error {
	rest, ofValues := r.args[2:], isWord(r.args[1], "VALUES")
	switch {
	case ofValues && len(rest) == 0:
		return errArity
	case ofValues:
		rest = rest[1:]
	case !isWord(r.args[1], "LABELS"):
		return refusal("ERR TSDB: unknown subtype, must be one of LABELS|VALUES")
	}
	keys, err := r.selectKeysOrAll(rest)
	if err != nil {
		return err
	}
	found := map[string]bool{}
	for _, key := range keys {
		for _, label := range key.Labels {
			if !ofValues {
				found[label.Name] = true
			} else if label.Name == r.args[2] {
				found[label.Value] = true
			}
		}
	}
	r.out.Set(len(found))
	writeFields(r.out, slices.Sorted(maps.Keys(found))...)
	return nil
}

// selectKeysOrAll takes the arguments [FILTER filter...].
func (r *request) selectKeysOrAll(args []string) ([]*keyspace.Key, error) {
	switch {
	case len(args) == 0:
		return r.view.Select(nil)
	case !isWord(args[0], "FILTER"):
		return nil, refusal("ERR TSDB: unknown argument, expected FILTER")
	case len(args) == 1:
		return nil, refusal("ERR TSDB: FILTER given with no filter expressions")
	}
	return r.selectKeys(args[1:])
}
