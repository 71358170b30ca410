package tsapi

import (
	"errors"
	"math"
	"strconv"
	"time"

	"github.com/redoubt/redoubt/internal/front/resp"
	"github.com/redoubt/redoubt/internal/series/keyspace"
	"github.com/redoubt/redoubt/internal/series/tsquery"
)

// tailOptions are those of TS.READ. Its errors have no code, as in RedisTimeSeries.
type tailOptions struct {
	// If least is not 0, the command waits for so many samples, for timeout milliseconds or, if that is 0, for ever.
	least, timeout int64
	// most is 0 for no limit.
	most int64
}

func parseTailOptions(args options) (o tailOptions, _ error) {
	block, blocks := args.after("BLOCK")
	limit, limits := args.after("MAX_COUNT")
	expected := 0
	if blocks {
		expected += 3
	}
	if limits {
		expected += 2
	}
	if len(args) != expected {
		return o, errArity
	}
	timeout, timeoutOK := block.number(0)
	least, leastOK := block.number(1)
	most, _ := limit.number(0)
	switch {
	case blocks && (!timeoutOK || !leastOK || timeout < 0):
		return o, refusal("TSDB: BLOCK milliseconds must be a non-negative integer")
	case blocks && least <= 0:
		return o, refusal("TSDB: BLOCK min_count must be a positive integer")
	case limits && most <= 0:
		return o, refusal("TSDB: MAX_COUNT must be a positive integer")
	case limits && least > most:
		return o, refusal("TSDB: BLOCK min_count must be <= MAX_COUNT")
	}
	return tailOptions{least, timeout, most}, nil
}

// number returns an argument as an integer, or 0 and false if it is missing or not one.
func (o options) number(i int) (int64, bool) {
	if n, ok := resp.ParseInt(argument(o, i)); ok {
		return n, true
	}
	return 0, false
}

func tsReadWait(args []string) (_ time.Duration, blocks bool) {
	o, err := parseTailOptions(args[3:])
	return time.Duration(min(o.timeout, math.MaxInt64/int64(time.Millisecond))) * time.Millisecond, err == nil && o.least > 0
}

// tsRead is TS.READ key from [BLOCK milliseconds least] [MAX_COUNT most].
func tsRead(r *request) error {
	o, err := parseTailOptions(r.args[3:])
	if err != nil {
		return err
	}
	var keys []*keyspace.Key
	switch key, err := r.view.Key(r.args[1]); {
	case err == nil:
		keys = append(keys, key)
	case !errors.Is(err, keyspace.ErrNoKey):
		return err
	}
	from, err := r.pinStart(keys)
	if err != nil {
		return err
	}
	// A key that is deleted ends the wait, while one that has yet to be created does not.
	deleted := r.sawKey && len(keys) == 0
	r.sawKey = len(keys) > 0
	needed := o.least
	if deleted || !r.mayWait && !r.inMulti {
		needed = 0
	}
	if len(keys) == 0 && needed > 0 {
		return r.tooFew()
	}
	if len(keys) == 0 {
		r.out.Array(0)
		return nil
	}
	q := rangeQuery{Query: tsquery.Query{From: from, To: keyspace.MaxTime, Count: o.most}}
	scan := rangeScan{request: r, query: &q, keys: keys, encodes: true}
	return scan.run(func(_ int, rows *keyRows) error {
		if int64(rows.count) < needed {
			return r.tooFew()
		}
		return rows.write(r.out)
	})
}

func (r *request) tooFew() error {
	if r.inMulti {
		return refusal("TSDB: blocking TS.READ (with BLOCK) is not allowed inside MULTI, EVAL, or a deny-blocking context")
	}
	return errNotYet
}

// pinStart returns the first time to read from the key, if there is one. + is that of the last sample, and $
// the next. It writes the time in their place, so that it stays the same while the command waits.
func (r *request) pinStart(keys []*keyspace.Key) (int64, error) {
	symbol := r.args[2]
	if symbol != "+" && symbol != "$" {
		from, ok := parseBound(symbol, "-", 0)
		if !ok {
			return 0, refusal("TSDB: invalid timestamp")
		}
		return from, nil
	}
	last, err := r.view.Last(keys, keyspace.Get)
	if err != nil {
		return 0, err
	}
	from := int64(0)
	if len(last) > 0 && symbol == "$" {
		from = last[0].Time + 1
	} else if len(last) > 0 {
		from = max(last[0].Time, 0)
	}
	if r.mayWait {
		r.args[2] = strconv.FormatInt(from, 10)
	}
	return from, nil
}
