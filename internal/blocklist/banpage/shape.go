// Package banpage is the bytes of a blocklist in Redis: its pages, their
// filters and the events of its feed. docs/internals/blocklists.md describes them.
package banpage

import (
	"math/bits"

	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

// ID numbers a page as a heap does: page 1 spans all hashes, and the halves of
// page n are 2n and 2n+1.
type ID int64

// IDAt returns the page that holds a hash when there are 2^level pages.
func IDAt(level int, at ban.Hash) ID { return ID(1<<level | at>>(ban.HashBits-level)) }

// Level returns how often page 1 was halved to give this page.
func (id ID) Level() int { return bits.Len64(uint64(id)) - 1 }

// Start returns the page's first hash.
func (id ID) Start() ban.Hash { return ban.Hash(id^1<<id.Level()) << (ban.HashBits - id.Level()) }

// End returns the hash after the page's last.
func (id ID) End() ban.Hash { return id.Start() + ban.End>>id.Level() }

// Shape says which pages a list has. It grows from the first hash to the last.
type Shape struct {
	// Hashes before Frontier are in pages of level Next, and the others in pages of Level.
	Level, Next int
	Frontier    ban.Hash
}

const (
	// pageWeight is the most that the average page weighs, and twice the least.
	pageWeight = 512
	maxLevel   = 24
)

// LevelFor returns the level that suits a list of the given weight.
func LevelFor(weight int64) int {
	return min(bits.Len64(uint64(max(weight-1, 0)/pageWeight)), maxLevel)
}

// PageAt returns the page that holds a hash.
func (s Shape) PageAt(at ban.Hash) ID {
	if at < s.Frontier {
		return IDAt(s.Next, at)
	}
	return IDAt(s.Level, at)
}

// PagesFrom returns up to n pages in a row, from the one that holds a hash.
func (s Shape) PagesFrom(at ban.Hash, n int) (ids []ID) {
	for ; at < ban.End && len(ids) < n; at = ids[len(ids)-1].End() {
		ids = append(ids, s.PageAt(at))
	}
	return ids
}

// Valid reports whether a list can have this shape.
func (s Shape) Valid() bool {
	return 0 <= s.Level && s.Level <= s.Next && s.Next <= maxLevel && 0 <= s.Frontier && s.Frontier < ban.End
}
