package watch

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/ops/keyscan"
)

const (
	mostElements, mostStringBytes = 100_000, 16 << 20
	// A round scans this many steps of each primary's keys, and follows this many of the largest.
	stepsPerRound, followedKeys = 10, 10
	// A name is kept in the state, so a key with an absurd one is not followed.
	longestName = 1024
)

// key is one of the largest. Its name may be any bytes.
type key struct {
	Name   []byte `json:"name"`
	Type   string `json:"type"`
	Length int64  `json:"length"`
}

// fullness is 1 at the limit.
func (k key) fullness() float64 {
	if k.Type == "string" {
		return float64(k.Length) / mostStringBytes
	}
	return float64(k.Length) / mostElements
}

// text is the name as it is if it prints, and else quoted.
func (k key) text() string {
	quoted := strconv.QuoteToGraphic(string(k.Name))
	if bare := quoted[1 : len(quoted)-1]; bare == string(k.Name) && bare != "" {
		return bare
	}
	return quoted
}

// lookAtKeys measures the largest keys again, and scans on for larger ones.
func (r *round) lookAtKeys(ctx context.Context, node *redis.Client, s *scope) error {
	scanner, followed := keyscan.Scanner{Node: node, Skip: r.boundedByDesign}, make([]string, len(s.Largest))
	for i, k := range s.Largest {
		followed[i] = string(k.Name)
	}
	page, err := scanner.Measure(ctx, followed)
	if err != nil {
		return err
	}
	s.Largest = r.largest(nil, page.Keys)
	for range stepsPerRound {
		if page, err = scanner.Step(ctx, s.Cursor); err != nil {
			return err
		}
		s.Largest, s.Cursor = r.largest(s.Largest, page.Keys), page.Next
		if s.Cursor == 0 {
			break
		}
	}
	for _, k := range s.Largest {
		amount := humanize.Comma(k.Length) + " elements"
		if k.Type == "string" {
			amount = size(k.Length)
		} else {
			s.read(keyElements, float64(k.Length), k.text())
		}
		if k.fullness() > 1 {
			s.Found.raise(BigKey, "key "+k.text(), "this %s has %s, so reading or deleting it whole stalls Redis; split or trim it, and see redoubt doctor", k.Type, amount)
		}
	}
	return nil
}

// largest adds to known those keys that are at a hundredth of the limit, and keeps the largest.
func (r *round) largest(known []key, found []keyscan.Key) []key {
	for _, f := range found {
		k := key{[]byte(f.Name), f.Type, f.Length}
		if k.fullness() >= 0.01 && len(f.Name) <= longestName &&
			!slices.ContainsFunc(known, func(other key) bool { return string(other.Name) == f.Name }) {
			known = append(known, k)
		}
	}
	slices.SortStableFunc(known, func(a, b key) int { return cmp.Compare(b.fullness(), a.fullness()) })
	return known[:min(len(known), followedKeys)]
}

// boundedByDesign reports whether a key is a store's and no news: slices come and go
// by the thousand, and logs and plain sets are meant to be large.
func (r *round) boundedByDesign(name string) bool {
	rest, ours := strings.CutPrefix(name, r.Prefix+":")
	kind, _, _ := strings.Cut(rest, ":")
	return ours && slices.Contains([]string{"ts", "block", "g", "watch"}, kind)
}
