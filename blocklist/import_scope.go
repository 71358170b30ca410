package blocklist

import (
	"slices"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

// class is the bans, or the allowances, of one kind.
type class int

const classes = 6

func classOf(kind ban.Kind, action ban.Action) class {
	c := class(2 * slices.Index(ban.Kinds, kind))
	if action == ban.Allow {
		c++
	}
	return c
}

func (c class) kind() ban.Kind { return ban.Kinds[c/2] }

func (c class) String() string {
	return string(c.kind()) + [...]string{" bans", " allowances"}[c%2]
}

// scope is the classes that an import speaks for. It removes and overwrites no entry of another.
type scope [classes]bool

func (s *scope) has(e ban.Hashed) bool { return s[classOf(e.Key.Kind(), e.Action)] }

// addBans adds the bans of every kind.
func (s *scope) addBans() {
	for _, kind := range ban.Kinds {
		s[classOf(kind, ban.Ban)] = true
	}
}

// settleScope completes the scope, once all the input is read.
func (im *Import) settleScope() {
	if im.scope == (scope{}) {
		im.scope = im.scopeIfEmpty
	}
	if im.scope == (scope{}) {
		im.scope.addBans()
	}
	for _, kind := range ban.Kinds {
		if im.options.WithAllowances && im.scope[classOf(kind, ban.Ban)] {
			im.scope[classOf(kind, ban.Allow)] = true
		}
	}
}

// checkShrinkage refuses an import that would take most of some class from its source.
// had counts the source's entries.
func (im *Import) checkShrinkage(had [classes]int) error {
	var has [classes]int
	for _, e := range im.entries {
		has[classOf(e.Key.Kind(), e.Action)]++
	}
	for c := range class(classes) {
		if known := has[c] + im.lifted[c]; im.scope[c] && 2*known < had[c] && had[c]-known > 5 {
			return fault.Invalidf("the import would replace the %d %s of source %q with %d; check that it is whole, or force it (--force)",
				had[c], c, im.note.Source, has[c])
		}
	}
	return nil
}
