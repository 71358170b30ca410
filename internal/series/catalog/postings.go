package catalog

import (
	"cmp"
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/series/labels"
)

// postings has the series of each label and value. It has no empty list or map.
type postings map[string]map[string]*postingList

// postingList is the words of a bitmap of refs that are not zero, in order. Neighbours
// share most labels, so this is smaller than a list of refs and quicker to intersect.
type postingList struct{ words []postingWord }

type postingWord struct {
	index int
	bits  uint64
}

func (l *postingList) find(index int) (int, bool) {
	// A new series nearly always has one of the highest refs.
	if last := len(l.words) - 1; last >= 0 && l.words[last].index == index {
		return last, true
	} else if last < 0 || l.words[last].index < index {
		return last + 1, false
	}
	return slices.BinarySearchFunc(l.words, index, func(w postingWord, index int) int { return cmp.Compare(w.index, index) })
}

// addTo takes a nil list for an empty one. It leaves out the refs that b has no room for.
func (l *postingList) addTo(b bitmap) {
	if l == nil {
		return
	}
	for _, w := range l.words {
		if w.index < len(b) {
			b[w.index] |= w.bits
		}
	}
}

// add copies the strings that it keeps, since they would keep a whole page's alive.
func (p postings) add(pair labels.Pair, index int, bits uint64) {
	label, value := pair.Split()
	values := p[label]
	if values == nil {
		values = map[string]*postingList{}
		p[strings.Clone(label)] = values
	}
	list := values[value]
	if list == nil {
		list = new(postingList)
		values[strings.Clone(value)] = list
	}
	i, found := list.find(index)
	if !found {
		list.words = slices.Insert(list.words, i, postingWord{index: index})
	}
	list.words[i].bits |= bits
}

func (p postings) remove(pair labels.Pair, index int, bits uint64) {
	label, value := pair.Split()
	list := p[label][value]
	if list == nil {
		return // Only a malformed key has one pair twice.
	}
	i, found := list.find(index)
	if !found {
		return
	}
	list.words[i].bits &^= bits
	if list.words[i].bits == 0 {
		list.words = slices.Delete(list.words, i, i+1)
	}
	if len(list.words) == 0 {
		delete(p[label], value)
	}
	if len(p[label]) == 0 {
		delete(p, label)
	}
}
