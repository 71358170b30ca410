package banhits

import (
	"runtime"
	"sync/atomic"

	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

// table counts hits with no lock and no allocation. Writers use one side while the other is
// drained. Its invariants:
//
//  1. A hit adds one to begun, and as its last step adds one to exactly one count of that side.
//     So a side that is out of use is at rest once its counts add up to what was begun on it.
//  2. A hit for whose entry there is no room is counted for its source, or failing that in rest.
type table struct {
	// begun has the side in use in its top bit, and that side's hits in the others.
	begun atomic.Uint64
	sides [2]side
}

const sideBit = 1 << 63

type side struct {
	entries, sources counts
	rest             atomic.Int64
}

func (t *table) init() {
	for i := range t.sides {
		t.sides[i].entries.init(2048)
		t.sides[i].sources.init(256)
	}
}

// add takes a hash that stands for the value, and reports whether the table should be drained soon.
func (t *table) add(hash uint64, tag ban.Tag, value string, source *Source) (crowded bool) {
	hash ^= source.hash + uint64(tag)
	s := &t.sides[t.begun.Add(1)/sideBit]
	hits := s.entries.find(hash)
	if hits == nil && !s.entries.full.Load() {
		hits, crowded = s.entries.insert(hash, tag, value, source.name)
	}
	if hits == nil {
		hits = s.sources.find(source.hash)
	}
	if hits == nil {
		hits, _ = s.sources.insert(source.hash, 0, "", source.name)
	}
	if hits == nil {
		hits = &s.rest
	}
	hits.Add(1)
	return crowded
}

// drain visits the hits since the last drain. Calls must not overlap.
func (t *table) drain(visit func(e Entry, hits int64)) {
	begun := t.begun.Load()
	if begun%sideBit == 0 {
		return
	}
	begun = t.begun.Swap(^begun & sideBit)
	s := &t.sides[begun/sideBit]
	for s.entries.sum()+s.sources.sum()+s.rest.Load() != int64(begun%sideBit) {
		runtime.Gosched()
	}
	s.entries.drain(visit)
	s.sources.drain(visit)
	if rest := s.rest.Swap(0); rest > 0 {
		visit(Entry{}, rest)
	}
}

// counts is a hash table of a fixed size, of which at most half is used. It tells entries
// apart by 64 bits of a seeded hash, so that a writer never waits for another to copy its names.
type counts struct {
	slots []slot
	// seen has 16 bits for each slot, and one set for each entry. In a flood most hits are of no
	// entry, and it says so without a walk over the slots.
	seen  []atomic.Uint32
	names []byte
	// used has the slots that are taken in its high half, and the bytes of names in its low half.
	used atomic.Uint64
	// full is set once there has been no room.
	full atomic.Bool
}

type slot struct {
	hash atomic.Uint64
	hits atomic.Int64
	// These are for the writer that took the slot, and then for the drain.
	at                    uint32
	valueSize, sourceSize uint16
}

// init takes a power of two.
func (c *counts) init(slots int) {
	c.slots, c.seen, c.names = make([]slot, slots), make([]atomic.Uint32, slots/2), make([]byte, 16*slots)
}

func (c *counts) seenBit(hash uint64) (word *atomic.Uint32, mask uint32) {
	return &c.seen[hash>>40&uint64(len(c.seen)-1)], 1 << (hash >> 32 % 32)
}

// taken is in the hash of each slot that is.
const taken = 1 << 63

// find returns an entry's count, or nil if it has none.
func (c *counts) find(hash uint64) *atomic.Int64 {
	if word, mask := c.seenBit(hash); word.Load()&mask == 0 {
		return nil
	}
	for i := hash; ; i++ {
		switch s := &c.slots[i&uint64(len(c.slots)-1)]; s.hash.Load() {
		case hash | taken:
			return &s.hits
		case 0:
			return nil
		}
	}
}

// insert is find that makes a count if there is room. It reports crowded to the
// one writer that takes the table past a quarter of its room.
func (c *counts) insert(hash uint64, tag ban.Tag, value, source string) (hits *atomic.Int64, crowded bool) {
	hash |= taken
	size, reserved := uint64(1+len(value)+len(source)), uint64(0)
	for i := hash; ; i++ {
		s := &c.slots[i&uint64(len(c.slots)-1)]
		held := s.hash.Load()
		if held == 0 && reserved == 0 {
			reserved = c.reserve(size)
			if reserved == 0 {
				return nil, false
			}
			word, mask := c.seenBit(hash)
			word.Or(mask)
			crowded = c.exceeds(reserved, 4) && !c.exceeds(reserved-1<<32-size, 4)
		}
		if held == 0 && s.hash.CompareAndSwap(0, hash) {
			s.at, s.valueSize, s.sourceSize = uint32(reserved-size), uint16(len(value)), uint16(len(source))
			names := c.names[s.at:]
			names[0] = byte(tag)
			copy(names[1+copy(names[1:], value):], source)
			return &s.hits, crowded
		}
		if s.hash.Load() == hash {
			return &s.hits, crowded
		}
	}
}

// reserve takes room for a slot and its names, and returns what is then used, or 0 if there is none.
func (c *counts) reserve(size uint64) (used uint64) {
	if c.full.Load() {
		return 0
	}
	used = c.used.Add(1<<32 + size)
	if c.exceeds(used, 1) {
		c.full.Store(true)
		return 0
	}
	return used
}

// exceeds reports whether used is more than one of so many parts of the room.
func (c *counts) exceeds(used uint64, parts int) bool {
	return int(used>>32)*parts > len(c.slots)/2 || int(uint32(used))*parts > len(c.names)
}

func (c *counts) sum() (hits int64) {
	for i := range c.slots {
		hits += c.slots[i].hits.Load()
	}
	return hits
}

func (c *counts) drain(visit func(e Entry, hits int64)) {
	for i := range c.slots {
		s := &c.slots[i]
		if s.hash.Load() == 0 {
			continue
		}
		names := string(c.names[s.at:][:1+s.valueSize+s.sourceSize])
		e := Entry{Source: names[1+s.valueSize:]}
		if s.valueSize > 0 {
			e.Key = ban.Key(names[:1+s.valueSize])
		}
		visit(e, s.hits.Load())
	}
	clear(c.slots)
	clear(c.seen)
	c.used.Store(0)
	c.full.Store(false)
}
