// Package handrolled recognises time series in other programs' keys. It groups
// keys by the shape of their names, samples each group, and keeps those that
// package adopt can read.
package handrolled

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"

	"github.com/redoubt/redoubt/internal/ops/keyscan"
	"github.com/redoubt/redoubt/internal/series/chunk"
)

const (
	// Less than this is not worth adopting.
	fewestElements = 256
	fewestInSeries = 16

	// More words than this in one place are names of things, as in cpu:alice.
	wordsInPlace, firstWords = 8, 256

	// These bound the memory of a census, and the reading that follows it.
	maxFamilies, maxSeries, maxSampled = 10_000, 1_000_000, 100
	sampledSeries                      = 4
	longestName, longestNumber         = 512, 32
)

// Census groups the keys of a scan.
type Census struct {
	now time.Time
	// words has those that were met after each start of a shape.
	words    map[place]map[string]bool
	families map[place]*Family
	series   int
	// overflowed is set once a key has been left out for want of room.
	overflowed bool
}

// place is a shape, or the start of one, among the keys of a type in a database.
type place struct {
	database    int
	kind, shape string
	format      *timeFormat
}

// Family is the keys of one type whose names differ only in ids and times.
type Family struct {
	Database int
	// Type is as TYPE spells it.
	Type string
	// Elements counts one for each string.
	Keys, Elements int64

	shape  shape
	format *timeFormat
	// series has a hash of each name without its time.
	series  map[uint64]struct{}
	samples []*sample
}

// sample is the earliest keys of one series, and later what was read of them.
type sample struct {
	series uint64
	keys   []member
	reading
}

type member struct {
	keyscan.Key
	// node is the address of the server that has it.
	node string
	time time.Time
}

// NewCensus returns an empty Census. Times in keys are recognised up to shortly after now.
func NewCensus(now time.Time) *Census {
	return &Census{now: now, words: map[place]map[string]bool{}, families: map[place]*Family{}}
}

// isPlain reports whether text would reach a shell unchanged by way of a terminal.
func isPlain(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) })
}

// Add counts a key, if it might hold a series or a piece of one.
func (c *Census) Add(node string, database int, key keyscan.Key) {
	isString, elements := key.Type == "string", key.Length
	if isString {
		elements = 1
	} else if key.Type != "zset" && key.Type != "hash" && key.Type != "stream" {
		return
	}
	if key.Length == 0 || isString && key.Length > longestNumber || len(key.Name) > longestName || !isPlain(key.Name) {
		return
	}
	t := findTime(key.Name, c.now)
	if t.format == nil && elements < fewestInSeries || isString && t.format.countsBuckets() {
		return
	}
	c.overflowed = c.overflowed || len(c.families) >= maxFamilies || c.series >= maxSeries
	if c.overflowed {
		return
	}

	at, s := place{database, key.Type, "", t.format}, shapeOf(key.Name, t)
	for i := range s {
		at.shape = s[:i].String()
		if c.words[at] == nil {
			c.words[at] = map[string]bool{}
		}
		if word := s[i].word; c.isCrowded(at) && !c.words[at][word] && word != anyTime {
			s[i].word = anyID
		} else {
			c.words[at][word] = true
		}
	}
	at.shape = s.String()
	f := c.families[at]
	if f == nil {
		f = &Family{Database: database, Type: key.Type, shape: s, format: t.format, series: map[uint64]struct{}{}}
		c.families[at] = f
	}
	c.series -= len(f.series)
	f.add(xxhash.Sum64String(key.Name[:t.start]+key.Name[t.end:]), member{key, node, t.at}, elements)
	c.series += len(f.series)
}

func (c *Census) isCrowded(at place) bool {
	if at.shape == "" {
		return len(c.words[at]) > firstWords
	}
	return len(c.words[at]) > wordsInPlace
}

func (f *Family) add(series uint64, m member, elements int64) {
	f.Keys, f.Elements, f.series[series] = f.Keys+1, f.Elements+elements, struct{}{}
	i := slices.IndexFunc(f.samples, func(s *sample) bool { return s.series == series })
	if i < 0 && len(f.samples) == sampledSeries {
		return
	} else if i < 0 {
		i, f.samples = len(f.samples), append(f.samples, &sample{series: series})
	}
	s := f.samples[i]
	s.keys = append(s.keys, m)
	if len(s.keys) == 2*chunk.MaxPoints {
		s.keepEarliest()
	}
}

// keepEarliest leaves a run with no gaps, which compresses as the whole series will.
func (s *sample) keepEarliest() {
	slices.SortFunc(s.keys, func(a, b member) int { return a.time.Compare(b.time) })
	s.keys = slices.CompactFunc(s.keys, func(a, b member) bool { return a.Name == b.Name })
	s.keys = s.keys[:min(len(s.keys), chunk.MaxPoints)]
}

// Families ends the census, and returns those that are worth sampling, largest
// first. all is false if there were too many for it to have them all.
func (c *Census) Families() (families []*Family, all bool) {
	// The first words of a place were taken at face value before it proved crowded.
	joined := map[place]*Family{}
	for _, at := range slices.SortedFunc(maps.Keys(c.families), func(a, b place) int { return cmp.Compare(a.shape, b.shape) }) {
		f := c.families[at]
		general := slices.Clone(f.shape)
		for i, p := range f.shape {
			at.shape = f.shape[:i].String()
			if c.isCrowded(at) && p.word != anyTime {
				general[i].word = anyID
			}
		}
		f.shape, at.shape = general, general.String()
		if first := joined[at]; first == nil {
			joined[at], families = f, append(families, f)
		} else {
			first.Keys, first.Elements = first.Keys+f.Keys, first.Elements+f.Elements
			first.samples = append(first.samples, f.samples...)
			first.samples = first.samples[:min(len(first.samples), sampledSeries)]
			maps.Copy(first.series, f.series)
		}
	}
	families = slices.DeleteFunc(families, func(f *Family) bool {
		return f.Elements < max(fewestElements, fewestInSeries*int64(len(f.series)))
	})
	slices.SortStableFunc(families, func(a, b *Family) int { return cmp.Compare(b.Elements, a.Elements) })
	return families[:min(len(families), maxSampled)], !c.overflowed && len(families) <= maxSampled
}
