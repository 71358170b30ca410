package labels

import "strings"

// Pair is one of a series' labels with its value, as they stand in its key. The pair of
// NameLabel is the name alone.
type Pair string

// PairOf returns the pair of a label and a value.
func PairOf(label, value string) Pair {
	if label == NameLabel {
		return Pair(value)
	}
	return Pair(label + Separator + value)
}

// Split is the inverse of PairOf.
func (p Pair) Split() (label, value string) {
	label, value, found := strings.Cut(string(p), Separator)
	if !found {
		return NameLabel, label
	}
	return label, value
}

// AppendPairs appends the name's pair and then the labels'. Joined by Separator, they are the key.
func (id ID) AppendPairs(pairs []Pair) []Pair {
	if id.key == "" {
		return pairs
	}
	start, inValue := 0, true
	for i := range len(id.key) {
		if id.key[i] != Separator[0] {
			continue
		}
		if inValue {
			pairs, start = append(pairs, Pair(id.key[start:i])), i+1
		}
		inValue = !inValue
	}
	return append(pairs, Pair(id.key[start:]))
}
