package keyspace

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/shard"
)

// View reads keys, for the length of the call that it was given to. It is for one goroutine.
type View struct {
	ctx context.Context
	in  *Instance
	now int64
	// tx is nil outside a transaction. refreshed is then set once the catalog has been brought up to date.
	tx        *transaction
	refreshed bool
}

// Key is a key as a view found it.
type Key struct {
	Name string
	Attributes
	// Gone is set once [View.Last] has found it deleted.
	Gone bool

	slot shard.Pin
	// last is its last sample, if hasLast is set.
	last    Sample
	hasLast bool
}

// Filter is a condition on a label: its value is one of Values or, if Negated is set, none of them.
// A missing label has the value "".
type Filter struct {
	Label   string
	Values  []string
	Negated bool
}

func (f Filter) matcher() labels.Matcher {
	m, values := labels.Matcher{Label: escapeLabel(f.Label), Negated: f.Negated}, map[string]bool{}
	for _, value := range f.Values {
		m.Value = ""
		if value != "" {
			m.Value = Escape(value)
		}
		values[m.Value] = true
	}
	if len(values) != 1 {
		m.Value, m.Pattern = "", func(_ context.Context, value string) bool { return values[value] }
	}
	return m
}

func (v *View) refresh() error {
	if v.refreshed {
		return nil
	}
	err := v.in.set.RefreshKeys(v.ctx)
	v.refreshed = err == nil
	return err
}

// lookup returns the key of a name as it is stored, or nil.
func (v *View) lookup(name string) (*Key, error) {
	var slot shard.Pin
	var found bool
	if v.tx != nil {
		w, err := v.tx.writer(v.in.shardOf(name))
		if err != nil {
			return nil, err
		}
		slot.Key, found = w.tx.Key(Escape(name))
	} else {
		if err := v.refresh(); err != nil {
			return nil, err
		}
		slot, found = v.in.set.Pin(Escape(name))
	}
	if !found {
		return nil, nil
	}
	a, err := Decode(slot.ID, slot.Attributes)
	if err != nil || a.expired(v.now) {
		return nil, err
	}
	return &Key{Name: name, Attributes: a, slot: slot}, nil
}

// find is lookup, less the rules and the source whose other end is gone.
func (v *View) find(name string) (*Key, error) {
	k, err := v.lookup(name)
	if k == nil {
		return nil, err
	}
	var live []Rule
	for _, r := range k.Rules {
		destination, err := v.lookup(r.Destination)
		if err != nil {
			return nil, err
		}
		if destination != nil && k.writesTo(name, &destination.Attributes, r.Destination) {
			live = append(live, r)
		}
	}
	k.Rules = live
	if k.HasSource {
		source, err := v.lookup(k.Source)
		if err != nil {
			return nil, err
		}
		if source == nil || !source.writesTo(k.Source, &k.Attributes, name) {
			k.Source, k.HasSource = "", false
		}
	}
	return k, nil
}

// Key finds a key, or fails with ErrNoKey.
func (v *View) Key(name string) (*Key, error) {
	k, err := v.find(name)
	if k == nil && err == nil {
		return nil, ErrNoKey
	}
	return k, err
}

// Select returns the keys that pass all filters, in byte order of their names. It charges them to the
// budget of the view's context.
func (v *View) Select(filters []Filter) ([]*Key, error) {
	matchers := make([]labels.Matcher, len(filters))
	for i, f := range filters {
		matchers[i] = f.matcher()
	}
	selector := labels.Matching(matchers)
	names, err := v.candidates(selector)
	if err != nil {
		return nil, err
	}
	slices.Sort(names)
	keys := make([]*Key, 0, len(names))
	for _, name := range slices.Compact(names) {
		k, err := v.find(name)
		if err != nil {
			return nil, err
		}
		if k == nil || !selector.Matches(v.ctx, k.slot.ID) {
			continue
		}
		// The texts are the catalog's. The rest is the key, and its progress through a scan.
		const keyBytes, itemBytes = 384, 64
		if err := budget.Of(v.ctx).Hold(keyBytes + itemBytes*(len(k.Labels)+len(k.Rules))); err != nil {
			return nil, err
		}
		keys = append(keys, k)
	}
	return keys, labels.Stopped(v.ctx)
}

// candidates returns the names that the postings have for a selector, and those that the
// transaction has given labels.
func (v *View) candidates(selector labels.Selector) (names []string, _ error) {
	if v.tx != nil {
		for i := range v.in.writers {
			w, err := v.tx.writer(i)
			if err != nil {
				return nil, err
			}
			for _, k := range w.touched {
				if k.edited {
					names = append(names, k.name)
				}
			}
		}
	}
	ids, _, err := v.in.set.SelectAsStored(v.ctx, selector)
	v.refreshed = v.refreshed || err == nil && v.in.set.HasWholeCatalog()
	for _, id := range ids {
		names = append(names, unescape(id.Name()))
	}
	return names, err
}

// slots returns a shard's slots from a ref on, in order.
func (v *View) slots(index int, from uint32) (iter.Seq[shard.Key], error) {
	if v.tx == nil {
		err := v.refresh()
		return v.in.set.Keys(index, from), err
	}
	w, err := v.tx.writer(index)
	if err != nil {
		return nil, err
	}
	return func(yield func(shard.Key) bool) {
		for slot := range w.tx.Keys() {
			if slot.Ref >= from && !yield(slot) {
				return
			}
		}
	}, nil
}

// walk visits keys from a cursor on, which is a shard and a ref. It returns the cursor of the
// key for which visit returns false, or 0 at the end. A damaged key comes with the default attributes.
func (v *View) walk(cursor uint64, visit func(name string, slot shard.Key, a *Attributes) bool) (uint64, error) {
	decoded := newCache(limits{})
	for index, from := cursor>>32, uint32(cursor); index < uint64(len(v.in.writers)); index, from = index+1, 0 {
		slots, err := v.slots(int(index), from)
		if err != nil {
			return 0, err
		}
		for slot := range slots {
			a, err := decoded.attributes(slot.ID, slot.Attributes)
			if err != nil {
				a = &Attributes{}
			}
			// Another writer than the keyspace can make a series whose name stands for no key.
			name := unescape(slot.ID.Name())
			if strings.Contains(slot.ID.Name(), marker) && Escape(name) != slot.ID.Name() {
				continue
			}
			if !visit(name, slot, a) {
				return index<<32 | uint64(slot.Ref), nil
			}
		}
	}
	return 0, nil
}

// Names visits the names of up to limit keys from a cursor on, and returns the next cursor. The first is 0,
// and so is the one after the last key. A key that keeps its name throughout is visited exactly once.
func (v *View) Names(cursor uint64, limit int, visit func(name string)) (next uint64, _ error) {
	limit = max(limit, 1)
	return v.walk(cursor, func(name string, _ shard.Key, a *Attributes) bool {
		limit--
		if limit >= 0 && !a.expired(v.now) {
			visit(name)
		}
		return limit >= 0
	})
}

// Count returns how many keys there are, and how many of them have an expiry.
func (v *View) Count() (keys, expiring int, err error) {
	_, err = v.walk(0, func(_ string, _ shard.Key, a *Attributes) bool {
		if !a.expired(v.now) {
			keys, expiring = keys+1, expiring+int(count(a.ExpiresAt != 0))
		}
		return true
	})
	return keys, expiring, err
}

// Flush deletes every key, as a part of the view's transaction if it has one. Otherwise it takes as many
// transactions as it needs.
func (v *View) Flush() error {
	begun := false
	for i, w := range v.in.writers {
		for more := true; more; begun = true {
			ops := []Op{{Kind: flush, shard: int32(i), joined: v.tx != nil}}
			var err error
			if v.tx != nil {
				err = v.tx.do(ops)
			} else {
				err = w.submit(v.ctx, []Step{{Ops: ops}}, groupOps)
			}
			if err != nil && begun && !errors.Is(err, fault.ErrOutcomeUnknown) {
				return fault.OutcomeUnknown(fault.After(err, "some of the keys may have been deleted; repeat the command"))
			}
			if err != nil {
				return err
			}
			more = ops[0].N != 0
		}
	}
	return nil
}
