package edgefile

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/redoubt/redoubt/internal/base/timetext"
)

// form is how a cell is spelled, in the words of a message. It shows whether a first row is
// like the others, and whether two columns can hold the same users.
type form string

const (
	numbers     form = "whole numbers"
	amounts     form = "fractions or amounts, or ids in a number format from a spreadsheet"
	times       form = "times"
	truthValues form = "only true and false"
	addresses   form = "IP addresses"
	accounts    form = "accounts"
	// The other forms are all names.
	plainWords form = "names"
	actions    form = "actions"
	letters    form = "letters"
	codes      form = "codes"
)

var (
	wholeNumber = regexp.MustCompile(`^'?-?\d+'?$`)
	amount      = regexp.MustCompile(`^'?[-+]?\p{Sc}?\d[\d.,' \x{a0}\x{202f}]*(E\+\d+)? ?[%\p{Sc}]?$`)
	// anyTime is only asked what a cell looks like, so it never changes.
	anyTime, _ = timetext.NewColumn("", nil)
)

func formOf(cell string) form {
	host, _, _ := strings.Cut(cell, "/")
	_, noAddress := netip.ParseAddr(host)
	_, noPort := netip.ParseAddrPort(host)
	switch {
	case wholeNumber.MatchString(cell):
		return numbers
	case noAddress == nil || noPort == nil:
		return addresses
	case slices.Contains([]timetext.Kind{timetext.Clock, timetext.Date, timetext.DateTime}, anyTime.Kind(cell)):
		return times
	case amount.MatchString(cell):
		return amounts
	case truthValue.has(cell):
		return truthValues
	case strings.Index(cell, "@") > 0:
		return accounts
	case verbOf(cell) != 0:
		return actions
	case strings.ContainsAny(cell, "@/{") || strings.ContainsFunc(cell, unicode.IsDigit):
		return codes
	case len(cell) == 1:
		return letters
	}
	return plainWords
}

// usualForm returns the form of over half of a column's cells. Names count as one form,
// which is also that of a column with no usual one.
func (p *plan) usualForm(column int) form {
	values, counts := p.values(column), map[form]int{}
	for _, cell := range values {
		counts[formOf(cell)]++
	}
	for _, f := range []form{numbers, amounts, times, truthValues, addresses, accounts} {
		if 2*counts[f] > len(values) {
			return f
		}
	}
	return plainWords
}
