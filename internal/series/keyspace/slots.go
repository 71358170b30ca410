package keyspace

import "slices"

// create returns a new key, or nil after a failure.
func (w *writer) create(name string, settings Settings) *key {
	id, stored, err := (&Attributes{Settings: settings}).Encode(name)
	if w.fail(err) {
		return nil
	}
	w.remove(w.byName[name]) // It has expired.
	slot, err := w.tx.Create(id, stored)
	if w.fail(err) {
		return nil
	}
	w.edits++
	k, err := w.insert(name, slot)
	if w.fail(err) {
		return nil
	}
	w.touch(k)
	k.edited, k.hasLast, k.last, k.stored = true, true, none, none
	return k
}

// edit changes a key's attributes and labels.
func (w *writer) edit(k *key, change func(*Attributes)) { w.editAs(k, k.name, change) }

// editAs also gives it a name, which no other key may have.
func (w *writer) editAs(k *key, name string, change func(*Attributes)) {
	slot, _ := w.tx.KeyAt(k.ref)
	a, err := Decode(slot.ID, slot.Attributes)
	if w.fail(err) {
		return
	}
	change(&a)
	id, stored, err := a.Encode(name)
	if w.fail(err) || id == slot.ID && stored == slot.Attributes {
		return
	}
	attributes, err := w.attributes(id, stored)
	if w.fail(err) || w.fail(w.tx.Replace(k.ref, id, stored)) {
		return
	}
	w.edits++
	w.touch(k)
	delete(w.byName, k.name)
	w.byName[name] = k
	sameRules := len(attributes.Rules) == len(k.Rules)
	k.name, k.Attributes, k.edited = name, attributes, true
	if !sameRules {
		k.resetRules()
	}
}

// remove deletes a key, which may be nil, with its samples.
func (w *writer) remove(k *key) {
	if k == nil || w.failure != nil {
		return
	}
	w.tx.Remove(k.ref)
	w.edits++
	w.touch(k)
	k.edited = true
	w.drop(k)
}

// flush removes keys until none is left, or until the transaction is full if it need not take all.
func (w *writer) flush(all bool) (finished bool) {
	for slot := range w.tx.Keys() {
		if !all && w.tx.Full() {
			return false
		}
		if k := w.at(slot.Ref); k != nil {
			w.remove(k)
			continue
		}
		w.tx.Remove(slot.Ref)
		w.edits++
	}
	return true
}

func (w *writer) alter(k *key, args *Args) {
	w.edit(k, func(a *Attributes) {
		if args.Fields&SetRetention != 0 {
			a.Retention = args.Settings.Retention
		}
		if args.Fields&SetChunkSize != 0 {
			a.ChunkSize = args.Settings.ChunkSize
		}
		if args.Fields&SetPolicy != 0 {
			a.Policy = args.Settings.Policy
		}
		if args.Fields&SetIgnore != 0 {
			a.Ignore = args.Settings.Ignore
		}
		if args.Fields&SetLabels != 0 {
			a.Labels = args.Settings.Labels
		}
	})
}

func (w *writer) rename(op *Op, k *key) error {
	from, to := string(op.Key), string(op.args().Other)
	switch {
	case w.in.shardOf(to) != w.index:
		return ErrCrossShard
	case k == nil:
		return ErrNoKey
	case op.Kind == RenameIfFree && w.find(to) != nil:
		return nil
	}
	op.N = 1
	if to == from {
		return nil
	}
	w.remove(w.lookup(to))
	w.prune(k)
	if source, _ := w.source(k); source != nil {
		w.prune(source)
		w.edit(source, func(a *Attributes) { a.Rules[a.ruleTo(from)].Destination = to })
	}
	for _, r := range k.Rules {
		if destination := w.destination(k, r); destination != nil {
			w.edit(destination, func(a *Attributes) { a.Source = to })
		}
	}
	w.editAs(k, to, func(*Attributes) {})
	return nil
}

// prune takes from a key's attributes the rules, and the source, whose other end is gone.
func (w *writer) prune(k *key) {
	gone := func(r Rule) bool { return w.destination(k, r) == nil }
	source, _ := w.source(k)
	if k.HasSource == (source != nil) && !slices.ContainsFunc(k.Rules, gone) {
		return
	}
	w.edit(k, func(a *Attributes) { a.Rules, a.HasSource = slices.DeleteFunc(a.Rules, gone), source != nil })
}

func (w *writer) createRule(op *Op, k *key) error {
	args := op.args()
	name := string(args.Other)
	switch {
	case !args.Aggregator.Valid() || args.Grid.Width <= 0 || args.Grid.Align < 0:
		return errBadRule
	case name == string(op.Key):
		return ErrSameKey
	case w.in.shardOf(name) != w.index:
		return ErrCrossShard
	case k == nil:
		return ErrNoKey
	case w.hasSource(k):
		return ErrSourceHasSource
	}
	destination := w.find(name)
	switch {
	case destination == nil:
		return ErrNoKey
	case slices.ContainsFunc(destination.Rules, func(r Rule) bool { return w.destination(destination, r) != nil }):
		return ErrDestinationHasRules
	case w.hasSource(destination):
		return ErrDestinationTaken
	}
	rule := Rule{Destination: name, Aggregator: args.Aggregator, Grid: args.Grid, since: w.lastOf(k).Time + 1}
	w.prune(k)
	w.prune(destination)
	w.edit(k, func(a *Attributes) { a.Rules = append(a.Rules, rule) })
	w.edit(destination, func(a *Attributes) { a.Source, a.HasSource = k.name, true })
	return nil
}

func (w *writer) deleteRule(k *key, name string) error {
	i := k.ruleTo(name)
	if i < 0 {
		return ErrNoRule
	}
	destination := w.destination(k, k.Rules[i])
	if destination == nil {
		return ErrNoRule
	}
	w.edit(k, func(a *Attributes) { a.Rules = slices.Delete(a.Rules, i, i+1) })
	w.edit(destination, func(a *Attributes) { a.HasSource = false })
	return nil
}

// destination returns the key to which a rule writes, or nil if that is gone.
func (w *writer) destination(k *key, r Rule) *key {
	if d := w.find(r.Destination); d != nil && k.writesTo(k.name, d.Attributes, d.name) {
		return d
	}
	return nil
}

// source returns the key whose rule writes to k, or nil, and the index of that rule.
func (w *writer) source(k *key) (*key, int) {
	if !k.HasSource {
		return nil, 0
	}
	if s := w.find(k.Source); s != nil && s.writesTo(s.name, k.Attributes, k.name) {
		return s, s.ruleTo(k.name)
	}
	return nil, 0
}

func (w *writer) hasSource(k *key) bool {
	source, _ := w.source(k)
	return source != nil
}

// applyExpiry returns the op's N.
func (w *writer) applyExpiry(op *Op, k *key) int64 {
	switch {
	case k == nil && op.Kind == ExpiryTime:
		return -2
	case k == nil:
		return 0
	case op.Kind == ExpiryTime && k.ExpiresAt == 0:
		return -1
	case op.Kind == ExpiryTime:
		return k.ExpiresAt
	case op.Kind == Persist:
		had := k.ExpiresAt != 0
		w.edit(k, func(a *Attributes) { a.ExpiresAt = 0 })
		return count(had)
	case !op.args().When.allow(k.ExpiresAt, op.Time):
		return 0
	case op.Time <= w.now:
		w.remove(k)
	default:
		w.edit(k, func(a *Attributes) { a.ExpiresAt = op.Time })
	}
	return 1
}

// allow reports whether an expiry, which is zero for none, may be replaced by the next.
func (c Conditions) allow(old, next int64) bool {
	met := IfNoExpiry | IfEarlier
	switch {
	case old == 0:
	case next > old:
		met = IfExpiry | IfLater
	case next < old:
		met = IfExpiry | IfEarlier
	default:
		met = IfExpiry
	}
	return c&^met == 0
}
