package keyspace

import (
	"strings"

	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/shard"
)

// none is the last sample of a key that has no samples.
var none = Sample{Time: -1}

// key is what a writer has cached of a key. All of it can be read again from the store.
type key struct {
	name string
	// Attributes lack the labels. Keys share them, so they never change.
	*Attributes
	ref uint32
	// latestChange is the key's newest in the draft's changes, counting from 1.
	latestChange int32
	// last is its last sample in the draft, and stored that in the store, if hasLast is set.
	last, stored Sample
	hasLast      bool
	// dropped is set once it has left the cache. The next two are set while it is in the draft's
	// touched keys, and while the draft has changed its slot.
	dropped, touched, edited bool
	// listed is for whoever makes a list of keys, who must clear it.
	listed bool

	rules   *ruleStates
	samples *runs
}

// cache is a writer's keys, by name and by ref.
type cache struct {
	limits limits
	byName map[string]*key
	byRef  []*key
	// expected is the ref after the last that was asked for. Most clients write their keys in the order in which they made them.
	expected uint32
	// sampleCount is the weight of all keys' runs.
	sampleCount int
	// Keys that are made together mostly have the same attributes, so the last are kept.
	lastStored     string
	lastAttributes *Attributes
}

func newCache(limits limits) cache {
	return cache{limits: limits, byName: map[string]*key{}, lastAttributes: &Attributes{}}
}

func (c *cache) at(ref uint32) *key {
	if int(ref) >= len(c.byRef) {
		return nil
	}
	return c.byRef[ref]
}

func (c *cache) attributes(id labels.ID, stored string) (*Attributes, error) {
	if stored != c.lastStored {
		stored = strings.Clone(stored) // It would keep its page of the catalog in memory.
		a, err := decode(id, stored, false)
		if err != nil {
			return nil, err
		}
		c.lastStored, c.lastAttributes = stored, &a
	}
	return c.lastAttributes, nil
}

func (c *cache) insert(name string, slot shard.Key) (*key, error) {
	a, err := c.attributes(slot.ID, slot.Attributes)
	if err != nil {
		return nil, err
	}
	name = strings.Clone(name)
	k := &key{name: name, Attributes: a, ref: slot.Ref}
	k.resetRules()
	for int(k.ref) >= len(c.byRef) {
		c.byRef = append(c.byRef, nil)
	}
	c.byName[name], c.byRef[k.ref] = k, k
	return k, nil
}

func (c *cache) drop(k *key) {
	if !k.dropped {
		c.dropSamples(k)
		delete(c.byName, k.name)
		c.byRef[k.ref], k.dropped = nil, true
	}
}

func (c *cache) dropAll() {
	for _, k := range c.byName {
		c.drop(k)
	}
}

func (c *cache) dropSamples(k *key) {
	if k.samples != nil {
		c.sampleCount -= k.samples.weight
		k.samples = nil
	}
}

// shrink brings the cache within its limits, between drafts. It evicts at random, as the order of a
// map has it: collectors go round their keys in a cycle, in which the least recent is the next needed.
func (c *cache) shrink() {
	if len(c.byName) > c.limits.keys {
		for _, k := range c.byName {
			if len(c.byName) <= c.limits.keys-c.limits.keys/16 {
				break
			}
			c.drop(k)
		}
	}
	if c.sampleCount > c.limits.samples {
		c.shrinkSamples()
	}
}

// shrinkSamples is safe within a draft too, whose changes are kept apart.
func (c *cache) shrinkSamples() {
	for _, k := range c.byName {
		if c.sampleCount <= c.limits.samples/2 {
			return
		}
		c.dropSamples(k)
	}
}

// lookup returns the key of a name even if it has expired, or nil.
func (w *writer) lookup(name string) *key {
	if k := w.byName[name]; k != nil {
		return k
	}
	slot, ok := w.tx.Key(Escape(name))
	if !ok {
		return nil
	}
	k, err := w.insert(name, slot)
	w.fail(err)
	return k
}

// find returns the key of a name, or nil.
func (w *writer) find(name string) *key { return w.unlessExpired(w.lookup(name)) }

// keyOf is find for an op's key. It allocates nothing for one that is cached.
func (w *writer) keyOf(op *Op) *key {
	k := op.key
	if k == nil || k.dropped || k.name != string(op.Key) {
		k = w.at(w.expected)
		if k == nil || k.name != string(op.Key) {
			k = w.byName[string(op.Key)]
		}
		if k == nil {
			k = w.lookup(string(op.Key))
		}
		if k != nil {
			w.expected = k.ref + 1
		}
		op.key = k
	}
	return w.unlessExpired(k)
}

func (w *writer) unlessExpired(k *key) *key {
	if k == nil || k.expired(w.now) {
		return nil
	}
	return k
}

// touch must come before the draft changes a key's cached state.
func (w *writer) touch(k *key) {
	if k.touched {
		return
	}
	k.touched, w.touched = true, append(w.touched, k)
	if k.rules != nil {
		k.rules.saved = append(k.rules.saved[:0], k.rules.open...)
	}
}

// keep makes the draft's state of a key the stored one.
func (k *key) keep() { k.stored, k.latestChange, k.touched, k.edited = k.last, 0, false, false }

// undo takes a key back to before the draft, so that a conflict over other keys costs it no read.
func (w *writer) undo(k *key) {
	if k.edited {
		w.drop(k)
		return
	}
	if k.latestChange != 0 {
		w.dropSamples(k)
	}
	if k.rules != nil {
		copy(k.rules.open, k.rules.saved)
	}
	k.last, k.latestChange, k.touched = k.stored, 0, false
}
