package plan

import (
	"math"
	"slices"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/blocklist/banpage"
)

// The keys of a list, as docs/internals/blocklists.md has them.

// listOverhead is a list's marker, the start of its feed and other keys of its own.
var listOverhead = footprint{5500, 4}

// hashedList is entries as one structure would hold them.
type hashedList struct {
	format  banpage.Format
	entries []ban.Hashed
	weight  int64
}

func hashEntries(s blocklist.Structure, entries []ban.Entry) hashedList {
	l := hashedList{format: banpage.Format{Hasher: ban.Hasher{Blocks: s == blocklist.Bitmap}}}
	if s == blocklist.Bloom {
		l.format.ErrorRate = 0.001
	}
	for _, e := range entries {
		l.entries = append(l.entries, ban.Hashed{Hash: l.format.Hash(e.Key), Entry: e})
	}
	ban.Sort(l.entries, ban.Compare)
	l.entries = slices.CompactFunc(l.entries, func(a, b ban.Hashed) bool { return ban.Compare(a, b) == 0 })
	l.weight = l.format.Weigh(l.entries)
	return l
}

// applies is false if the structure holds every entry just as a set does.
func (l hashedList) applies(s blocklist.Structure) bool {
	return s == blocklist.Set || slices.ContainsFunc(l.entries, func(e ban.Hashed) bool { return l.format.Bare(e.Entry) || l.format.Filtered(e.Entry) })
}

// pages encodes all 2^level of them, and adds up their bytes.
func (l hashedList) pages(level int) (pages []string, bytes float64) {
	rest := l.entries
	for id := banpage.IDAt(level, 0); id.Level() == level; id++ {
		n := 0
		for n < len(rest) && rest[n].Hash < id.End() {
			n++
		}
		page := l.format.Encode(0, rest[:n])
		pages, bytes, rest = append(pages, page), bytes+float64(len(page)), rest[n:]
	}
	return pages, bytes
}

// listProfile is what a structure makes of some entries, by the list's own encoder.
type listProfile struct {
	applies bool
	// hashes and weight are for each entry. Entries that share a hash stay together.
	hashes, weight float64
	// A page takes pageBytes, and hashBytes for each of its hashes.
	pageBytes, hashBytes float64
}

func profileList(s blocklist.Structure, entries []ban.Entry) listProfile {
	l := hashEntries(s, entries)
	p := listProfile{applies: l.applies(s)}
	var hashes float64
	for i, e := range l.entries {
		if i == 0 || e.Hash != l.entries[i-1].Hash {
			hashes++
		}
	}
	// Twice the pages for the same entries show what a page itself takes.
	level := banpage.LevelFor(l.weight)
	pages, bytes := l.pages(level)
	_, halved := l.pages(level + 1)
	p.pageBytes = (halved - bytes) / float64(len(pages))
	p.hashBytes = (2*bytes - halved) / hashes
	p.hashes, p.weight = hashes/float64(len(l.entries)), float64(l.weight)/float64(len(l.entries))
	return p
}

// poissonMean returns the mean of f over counts that fall at random around a mean.
func poissonMean(mean float64, f func(count float64) float64) float64 {
	var sum, weights float64
	reach := 5*math.Sqrt(mean) + 5
	for n := math.Floor(max(mean-reach, 0)); n < mean+reach; n += math.Ceil(reach / 100) {
		logFactorial, _ := math.Lgamma(n + 1)
		weight := math.Exp(n*math.Log(mean) - mean - logFactorial)
		sum, weights = sum+weight*f(n), weights+weight
	}
	return sum / weights
}

func (p *listPlan) work(profile listProfile) *working {
	count := float64(p.Entries)
	pages := math.Ldexp(1, banpage.LevelFor(int64(count*profile.weight)))
	name := float64(len(p.hosting.Prefix+":block:{"+p.Name+"}:p:")) + digits(pages)
	page := func(hashes float64) float64 {
		return stringKey(name, profile.pageBytes+hashes*profile.hashBytes).bytes
	}
	w := new(working)
	w.add("entries", count, footprint{bytes: pages * (poissonMean(count*profile.hashes/pages, page) - page(0))})
	w.add("pages", pages, footprint{pages * page(0), pages})
	w.add("list", 1, listOverhead)
	if p.Singly {
		const mostInFeed, eventAndReceipt = 4000, 300
		w.addTransient("changes in the feed", min(count, mostInFeed), eventAndReceipt)
	}
	return w
}
