package keyspace

import (
	"cmp"
	"math"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/series/point"
)

// clockSlack is how far two servers' readings of Redis's clock may differ, in milliseconds.
const clockSlack = 1000

// apply decides one op, and returns its verdict. An op that is refused has changed nothing, except
// that it may have created its key.
func (w *writer) apply(op *Op) error {
	k := w.keyOf(op)
	if k == nil && op.Kind.gets() && op.Time != 0 && op.key != nil && !op.key.expired(op.Time) {
		k = op.key
	}
	if len(w.unsettled) > 0 && (!op.Kind.adds() || k != nil && k.HasSource) {
		w.settleAll()
	}
	switch op.Kind {
	case Add, AddExisting, Increment:
		return w.applyAdd(op, k)
	case Create:
		if k != nil {
			return ErrKeyExists
		}
		w.create(string(op.Key), op.args().Settings)
	case CreateRule:
		return w.createRule(op, k)
	case Rename, RenameIfFree:
		return w.rename(op, k)
	case Exists:
		op.N = count(k != nil)
	case Delete:
		op.N = count(k != nil)
		w.remove(k)
	case ExpireAt, Persist, ExpiryTime:
		op.N = w.applyExpiry(op, k)
	case sweep:
		w.sweep(string(op.Key))
	case flush:
		op.N = count(!w.flush(op.joined))
	default:
		if k == nil {
			return ErrNoKey
		}
		return w.applyToExisting(op, k)
	}
	return nil
}

func (w *writer) applyToExisting(op *Op, k *key) error {
	switch op.Kind {
	case Get, GetLatest, GetOpen:
		found := none
		if op.Kind != Get {
			found = w.openSample(k)
		}
		if found.Time < 0 && op.Kind != GetOpen {
			found = w.lastOf(k)
		}
		op.N, op.Found = found.Time, found.Value
	case DeleteRange:
		return w.deleteRange(op, k)
	case Alter:
		w.alter(k, op.args())
	case DeleteRule:
		return w.deleteRule(k, string(op.args().Other))
	default:
		return fault.Invalidf("there is no op of kind %d", op.Kind)
	}
	return nil
}

// timeOf returns the time of an op's sample.
func (w *writer) timeOf(op *Op) int64 {
	if op.Time == Now {
		return w.now
	}
	return op.Time
}

func (w *writer) applyAdd(op *Op, k *key) (verdict error) {
	s, policy, args := Sample{Time: w.timeOf(op), Value: op.Value}, op.OnDuplicate, op.args()
	switch {
	case s.Time < 0 || s.Time > MaxTime:
		return ErrTimeRange
	case k != nil:
		verdict = args.IfPresent
	case op.Kind == AddExisting:
		return ErrNoKey
	case args.IfAbsent != nil:
		return args.IfAbsent
	default:
		k, policy = w.create(string(op.Key), args.Settings), 0
	}
	if k == nil || verdict != nil {
		return verdict
	}
	if op.Kind == Increment {
		last := w.lastOf(k)
		if op.Time == Now && last.Time <= s.Time+clockSlack {
			s.Time = max(s.Time, last.Time)
		}
		if s.Time < last.Time {
			return ErrNotLatest
		}
		if math.IsNaN(last.Value) {
			return ErrIncrementNaN
		}
		s.Value, policy = last.Value+s.Value, Last
	}
	policy = cmp.Or(policy, k.Policy)
	if policy == Sum && op.NoSum {
		w.fail(ErrSum)
		return nil
	}
	op.N, verdict = w.add(k, s, policy)
	return verdict
}

// add judges a sample, and returns the time to answer with.
func (w *writer) add(k *key, s Sample, policy Policy) (int64, error) {
	last := w.lastOf(k)
	switch {
	case s.Time < k.floor(last.Time):
		return 0, ErrTooOld
	case policy == Last && k.Ignore.drops(last, s):
		return last.Time, nil
	case s.Time > last.Time:
		if k.rules != nil {
			w.feedRules(k, s)
		}
		w.put(k, s)
		return s.Time, nil
	}
	s, ok := w.resolve(k, s, policy)
	if !ok {
		return 0, ErrDuplicate
	}
	if k.rules != nil {
		w.disturbRules(k, s.Time)
	}
	w.put(k, s)
	return s.Time, nil
}

// drops is false if either value is NaN.
func (ig Ignore) drops(last, s Sample) bool {
	return 0 <= last.Time && last.Time <= s.Time && s.Time-last.Time <= ig.Time && math.Abs(s.Value-last.Value) <= ig.Value
}

// needsOld reports whether what a policy makes of a value depends on the one that it meets.
func (p Policy) needsOld(next float64) bool { return p != Last || math.IsNaN(next) }

// resolve returns what to store for a sample that may be a duplicate, or false if it is refused.
func (w *writer) resolve(k *key, s Sample, policy Policy) (_ Sample, ok bool) {
	if !policy.needsOld(s.Value) {
		return s, true
	}
	old, found := w.sampleAt(k, s.Time)
	if !found {
		return s, true
	}
	s.Value, ok = policy.resolve(old.Value, s.Value)
	return s, ok
}

// put stores a sample in place of any at its time. The key's last sample must be known.
func (w *writer) put(k *key, s Sample) {
	if w.fail(w.tx.CheckRoom(k.ref)) {
		return
	}
	w.tx.Add(k.ref, s.Time*microsPerMilli, s.Value)
	w.record(k, change{from: s.Time, value: s.Value})
	if s.Time >= k.last.Time {
		k.last = s
	}
	if k.samples != nil {
		w.sampleCount += k.samples.put(s)
	}
}

// erase deletes a key's samples in a span.
func (w *writer) erase(k *key, span point.Span) {
	last := w.lastOf(k)
	span = span.Intersect(point.Span{To: last.Time})
	if span.Empty() {
		return
	}
	if span.Has(last.Time) {
		last = w.sampleBefore(k, span.From)
	}
	if w.failure != nil {
		return
	}
	w.tx.Delete(k.ref, inMicros(span))
	w.record(k, change{from: span.From, to: span.To, deletes: true})
	k.last = last
	if k.samples != nil {
		w.sampleCount -= k.samples.erase(span)
	}
}

func (w *writer) deleteRange(op *Op, k *key) error {
	span, last := point.Span{From: max(op.Time, 0), To: op.args().To}, w.lastOf(k)
	for _, r := range k.Rules {
		if start, _ := r.Grid.Bucket(span.From); start < k.floor(last.Time) && w.destination(k, r) != nil {
			return ErrDeleteTooOld
		}
	}
	if span.Empty() {
		return nil
	}
	op.N = w.countSamples(k, span)
	if op.N > 0 {
		w.erase(k, span)
	}
	for i := range k.Rules {
		w.followDelete(k, i, span, last.Time)
	}
	return nil
}
