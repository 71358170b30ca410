// Package banhits counts a mirror's denials by entry and source, in bounded memory, until
// they can be stored.
//
// Every hit is counted for its source, which is "" where that cannot be known. It is counted
// for its entry too, unless so many entries are being hit that the least hit must make way.
package banhits

import (
	"cmp"
	"encoding/binary"
	"hash/maphash"
	"maps"
	"net/netip"
	"slices"
	"sync"

	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

// Entry names a ban. With no key, it stands for all the bans of its source.
type Entry struct {
	Key    ban.Key
	Source string
}

// Source is a source's name, made ready for counting.
type Source struct {
	name string
	hash uint64
}

var keySeed, sourceSeed = maphash.MakeSeed(), maphash.MakeSeed()

// NewSource takes the empty name for a source that has yet to be found.
func NewSource(name string) *Source { return &Source{name, maphash.String(sourceSeed, name)} }

// Unknown is that source.
var Unknown = NewSource("")

// Name returns what NewSource was given.
func (s *Source) Name() string { return s.name }

// Count is some hits, and the time of the last in Unix milliseconds.
type Count struct{ Hits, Last int64 }

// Plus returns the count of both.
func (c Count) Plus(other Count) Count { return Count{c.Hits + other.Hits, max(c.Last, other.Last)} }

// Tally is an entry's count.
type Tally struct {
	Entry
	Count
}

// MostHitFirst orders tallies.
func MostHitFirst(a, b Tally) int {
	if a.Count != b.Count {
		return cmp.Or(cmp.Compare(b.Hits, a.Hits), cmp.Compare(b.Last, a.Last))
	}
	return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Source, b.Source))
}

const (
	// MostSources is how many sources are told apart. The hits of any others are those of "".
	MostSources = 1000
	// MostTotals is lower, since each total is a series in a monitoring system.
	MostTotals  = 100
	mostEntries = 16384
)

// Counter is safe for concurrent use.
type Counter struct {
	table   table
	crowded chan struct{}

	mu sync.Mutex
	// These wait to be taken. The hits in unsourced are in none of the others yet.
	entries, sources, unsourced counted
	totals                      map[string]int64
}

type counted map[Entry]Count

// NewCounter returns one that has seen no hit.
func NewCounter() *Counter {
	c := &Counter{crowded: make(chan struct{}, 1), totals: map[string]int64{}}
	c.table.init()
	c.forget()
	return c
}

// Add counts a hit of the entry whose key is a tag and a value. It never waits, and allocates nothing.
func (c *Counter) Add(tag ban.Tag, value string, source *Source) {
	if len(value) > ban.MaxValueBytes { // No entry has it, but a Bloom filter may seem to.
		value = ""
	}
	c.signal(c.table.add(maphash.String(keySeed, value), tag, value, source))
}

// AddAddress is Add for the entry of one valid address.
func (c *Counter) AddAddress(addr netip.Addr, source *Source) {
	addr = addr.Unmap()
	if !addr.Is4() {
		bits := addr.As16()
		c.Add(ban.TagIPv6, string(bits[:]), source)
		return
	}
	bits := addr.As4()
	hash := uint64(binary.BigEndian.Uint32(bits[:])) * 0x9e3779b97f4a7c15
	c.signal(c.table.add(hash^hash>>32, ban.TagIPv4, string(bits[:]), source))
}

func (c *Counter) signal(crowded bool) {
	if crowded {
		select {
		case c.crowded <- struct{}{}:
		default:
		}
	}
}

// Crowded says when Collect should be called early, lest hits be counted only by source.
func (c *Counter) Crowded() <-chan struct{} { return c.crowded }

// Collect dates the hits that have been added, and lets the other methods see them.
func (c *Counter) Collect(now int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.table.drain(func(e Entry, hits int64) {
		if e.Key != "" && e.Source == "" {
			c.unsourced[e] = c.unsourced[e].Plus(Count{hits, now})
		} else {
			c.add(e, Count{hits, now})
		}
	})
	c.unsourced.trim(c.add)
	c.entries.trim(func(Entry, Count) {})
}

func (c *Counter) add(e Entry, n Count) {
	if e.Key != "" {
		c.entries[e] = c.entries[e].Plus(n)
	}
	all := Entry{Source: e.Source}
	if len(c.sources) >= MostSources && c.sources[all].Hits == 0 {
		all.Source = ""
	}
	c.sources[all] = c.sources[all].Plus(n)
	if len(c.totals) >= MostTotals && c.totals[e.Source] == 0 {
		e.Source = ""
	}
	c.totals[e.Source] += n.Hits
}

// trim removes the least hit if there are too many, and tells of each without its key.
func (m counted) trim(removed func(Entry, Count)) {
	if len(m) <= mostEntries {
		return
	}
	const kept = mostEntries * 3 / 4
	for few := int64(1); len(m) > kept; few *= 2 {
		for e, n := range m {
			if n.Hits <= few && len(m) > kept {
				delete(m, e)
				removed(Entry{Source: e.Source}, n)
			}
		}
	}
}

func (m counted) mostHit(limit int) []Tally {
	tallies := make([]Tally, 0, len(m))
	for e, n := range m {
		tallies = append(tallies, Tally{e, n})
	}
	if len(tallies) > limit {
		slices.SortFunc(tallies, MostHitFirst)
	}
	return tallies[:min(len(tallies), limit)]
}

// Unsourced returns the most hit of the keys whose source has yet to be found.
func (c *Counter) Unsourced(limit int) (keys []ban.Key) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, t := range c.unsourced.mostHit(limit) {
		keys = append(keys, t.Key)
	}
	return keys
}

// Attribute gives such keys their sources, which are empty where none could be found.
func (c *Counter) Attribute(keys []ban.Key, sources []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, key := range keys {
		if n, waits := c.unsourced[Entry{Key: key}]; waits {
			delete(c.unsourced, Entry{Key: key})
			c.add(Entry{key, sources[i]}, n)
		}
	}
}

// Take removes and returns the counts of all sources, and of the most hit entries.
func (c *Counter) Take(limit int) (sources, entries []Tally) {
	c.mu.Lock()
	defer c.mu.Unlock()
	sources, entries = c.sources.mostHit(len(c.sources)), c.entries.mostHit(limit)
	clear(c.sources)
	for _, t := range entries {
		delete(c.entries, t.Entry)
	}
	if len(entries) > 0 && len(c.entries)+len(c.unsourced) == 0 {
		c.forget() // A map keeps the memory of its largest size.
	}
	return sources, entries
}

// Discard forgets the hits that have not been taken, except in the totals.
func (c *Counter) Discard() {
	c.Collect(0)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, n := range c.unsourced {
		c.totals[""] += n.Hits
	}
	c.forget()
}

func (c *Counter) forget() { c.entries, c.sources, c.unsourced = counted{}, counted{}, counted{} }

// Totals returns the hits of each source since the Counter was made.
func (c *Counter) Totals() map[string]int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.totals)
}
