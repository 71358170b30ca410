package tsapi

import (
	"errors"
	"slices"

	"github.com/redoubt/redoubt/internal/front/auth"
	"github.com/redoubt/redoubt/internal/front/resp"
	"github.com/redoubt/redoubt/internal/series/keyspace"
	"github.com/redoubt/redoubt/internal/series/tsquery"
)

var writeCommands = []command{
	{name: "ts.create", arity: -2, access: auth.Write, keys: oneKey, plan: planSettings(keyspace.Create), run: replyOK},
	{name: "ts.alter", arity: -2, access: auth.Write, keys: oneKey, plan: planSettings(keyspace.Alter), run: replyOK},
	{name: "ts.add", arity: -4, access: auth.Write, keys: oneKey, plan: planAdd, run: replySum},
	{name: "ts.madd", arity: -4, access: auth.Write, keys: keyPositions{1, -1, 3}, plan: planAddMany, run: replyAddMany},
	{name: "ts.incrby", arity: -3, access: auth.Write, keys: oneKey, plan: planIncrement(1), run: replySum},
	{name: "ts.decrby", arity: -3, access: auth.Write, keys: oneKey, plan: planIncrement(-1), run: replySum},
	{name: "ts.del", arity: 4, access: auth.Write, keys: oneKey, plan: planDeleteRange, run: replySum},
	{name: "ts.createrule", arity: -5, access: auth.Write, keys: twoKeys, plan: planCreateRule, run: replyOK},
	{name: "ts.deleterule", arity: 3, access: auth.Write, keys: twoKeys, plan: planPair(keyspace.DeleteRule), run: replyOK},
}

func replyOK(r *request) error { return confirm(r, r.ops[0].Err) }

// replySum replies with the sum of the ops' results, which is mostly that of one.
func replySum(r *request) error {
	var sum int64
	for i := range r.ops {
		if err := r.ops[i].Err; err != nil {
			return err
		}
		sum += r.ops[i].N
	}
	r.out.Int(sum)
	return nil
}

// replyDeleted owns up to the keys that are gone although others have failed.
func replyDeleted(r *request) error {
	err := replySum(r)
	if err != nil && slices.ContainsFunc(r.ops, func(op keyspace.Op) bool { return op.Err == nil && op.N > 0 }) {
		return refusal("ERR outcome unknown: only some of the keys were deleted; repeat the command")
	}
	return err
}

func planSettings(kind keyspace.Kind) func(*plan, []string) error {
	return func(p *plan, args []string) error {
		settings, err := parseSettings(args[2:])
		if err == nil {
			p.add(keyspace.Op{Kind: kind, Args: settings}, args[1])
		}
		return err
	}
}

func planPair(kind keyspace.Kind) func(*plan, []string) error {
	return func(p *plan, args []string) error {
		p.add(keyspace.Op{Kind: kind, Args: &keyspace.Args{Other: p.bytes(args[2])}}, args[1])
		return nil
	}
}

func planAdd(p *plan, args []string) error {
	time, value, err := parseSample(args[2], args[3])
	if err != nil {
		return err
	}
	op := keyspace.Op{Kind: keyspace.Add, Time: time, Value: value}
	if len(args) > 4 {
		op.Args = settingsIfAbsent(args[4:])
		op.OnDuplicate, op.Args.IfPresent = parseOnDuplicate(args[4:])
	}
	p.add(op, args[1])
	return nil
}

// planAddMany leaves out the samples that are malformed.
func planAddMany(p *plan, args []string) error {
	if len(args)%3 != 1 {
		return errArity
	}
	p.ops = slices.Grow(p.ops, len(args)/3)
	for i := 1; i < len(args); i += 3 {
		time, value, err := parseSample(args[i+1], args[i+2])
		if err != nil {
			continue
		}
		if time == keyspace.Now {
			time = p.now
		}
		p.add(keyspace.Op{Kind: keyspace.AddExisting, Time: time, Value: value}, args[i])
	}
	return nil
}

func replyAddMany(r *request) error {
	ops, count := r.ops, len(r.args)/3
	for i := range ops {
		// Only a batch of which nothing was stored has such an error.
		if err := ops[i].Err; err != nil && temporary(err) {
			return err
		}
	}
	r.out.Array(count)
	for i := 1; i < len(r.args); i += 3 {
		if len(r.ops) < count {
			if _, _, err := parseSample(r.args[i+1], r.args[i+2]); err != nil {
				r.fail(err)
				continue
			}
		}
		switch op := &ops[0]; {
		case op.Err == nil && op.N == op.Time && r.args[i+1] != "*":
			r.out.IntText(r.args[i+1])
		case op.Err == nil:
			r.out.Int(op.N)
		case errors.Is(op.Err, keyspace.ErrNoKey):
			r.fail(refusal("ERR TSDB: the key is not a TSDB key"))
		default:
			r.fail(op.Err)
		}
		ops = ops[1:]
	}
	return nil
}

func planIncrement(sign float64) func(*plan, []string) error {
	return func(p *plan, args []string) (err error) {
		step, ok := resp.ParseDouble(args[2])
		if !ok {
			return refusal("ERR TSDB: invalid increase/decrease value")
		}
		op := keyspace.Op{Kind: keyspace.Increment, Time: keyspace.Now, Value: sign * step}
		if at := keyword(args[3:], "TIMESTAMP"); at >= 0 {
			if op.Time, err = parseSampleTime(argument(args[3:], at+1)); err != nil {
				return err
			}
		}
		if len(args) > 3 {
			op.Args = settingsIfAbsent(args[3:])
		}
		p.add(op, args[1])
		return nil
	}
}

func planDeleteRange(p *plan, args []string) error {
	from, to, err := parseBounds(args[2], args[3])
	if err != nil {
		return err
	}
	p.add(keyspace.Op{Kind: keyspace.DeleteRange, Time: from, Args: &keyspace.Args{To: to}}, args[1])
	return nil
}

func planCreateRule(p *plan, args []string) error {
	at := keyword(args[3:], "AGGREGATION")
	if len(args) != 6 && len(args) != 7 || at < 0 {
		return errArity
	}
	rule, err := parseRule(args, 3+at)
	if err == nil {
		rule.Other = p.bytes(args[2])
		p.add(keyspace.Op{Kind: keyspace.CreateRule, Args: rule}, args[1])
	}
	return err
}

// parseRule reads what follows the word AGGREGATION, and finds faults in the module's order.
func parseRule(args []string, at int) (*keyspace.Args, error) {
	width, ok := resp.ParseInt(argument(args, at+2))
	if !ok {
		return nil, refusal("ERR TSDB: Couldn't parse AGGREGATION")
	}
	aggregators, err := parseAggregators(args[at+1])
	if err != nil {
		return nil, err
	}
	if width <= 0 {
		return nil, refusal("ERR TSDB: bucketDuration must be greater than zero")
	}
	rule := &keyspace.Args{Aggregator: aggregators[0], Grid: tsquery.Grid{Width: width}}
	if len(args) == 7 {
		rule.Grid.Align, ok = parseTimestamp(argument(args, at+3))
		if !ok {
			return nil, refusal("ERR TSDB: Couldn't parse alignTimestamp")
		}
	}
	if len(aggregators) > 1 {
		return nil, refusal("ERR TSDB: CREATERULE requires exactly one aggregation type")
	}
	return rule, nil
}
