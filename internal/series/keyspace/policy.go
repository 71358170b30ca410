package keyspace

import (
	"math"
	"slices"
	"strings"
)

// Policy decides what becomes of a sample at a time that the key already has. Keys store these
// numbers, so none may change.
type Policy uint8

// The policies. The zero Policy is one that is not set.
const (
	Block Policy = iota + 1
	First
	Last
	Min
	Max
	Sum
)

var policyNames = []string{Block: "block", First: "first", Last: "last", Min: "min", Max: "max", Sum: "sum"}

// ParsePolicy looks a policy up by name, in any letter case.
func ParsePolicy(name string) (Policy, bool) {
	i := slices.IndexFunc(policyNames, func(known string) bool { return strings.EqualFold(known, name) })
	return Policy(max(i, 0)), i > 0
}

// String returns the name in lower case, and "block" for the zero Policy.
func (p Policy) String() string { return policyNames[max(p, Block)] }

// resolve returns the value to keep, or false if the new one is refused. First and Last prefer
// a number to NaN, and the policies that compare or add refuse to mix the two.
func (p Policy) resolve(old, next float64) (float64, bool) {
	switch {
	case p <= Block, p >= Min && math.IsNaN(old) != math.IsNaN(next):
		return 0, false
	case math.IsNaN(next):
		return old, true
	case math.IsNaN(old):
		return next, true
	case p == Sum:
		return old + next, true
	case p == First, p == Min && old < next, p == Max && old > next:
		return old, true
	}
	return next, true
}
