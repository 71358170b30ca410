package graphredis

import (
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// damage is keys of a user's that are missing or unreadable.
type damage struct {
	error
	user follow.User
	// repairArgs is repair.lua's arguments.
	repairArgs []any
	// next, if set, is to be stored, and follows those arguments.
	next *draft
}

func (d damage) Unwrap() error { return d.error }

func (g *Graph) damage(u follow.User, repairArgs ...any) damage {
	return damage{error: g.damaged(u), user: u, repairArgs: repairArgs}
}

// rewrite is the damage whose repair is to store a draft in place of what was found.
func (g *Graph) rewrite(found stored, next draft) damage {
	d := g.damage(next.user, "user", found.entry, found.head, found.body)
	d.next = &next
	return d
}

// misread is the damage of a user of whom only so much can be read.
func (g *Graph) misread(u follow.User, found stored, readable head) error {
	d, _ := readable.draft(u)
	return g.rewrite(found, d)
}

func (g *Graph) damaged(u follow.User) error {
	return fault.Damagedf("graph %s has lost part of the lists of user %s: keys were evicted, deleted or overwritten; run graph verify, which restores them from the other direction", g.Name, u)
}

func (g *Graph) lostUsers() error {
	return fault.Damagedf("graph %s has lost the lists of some users: keys were evicted, deleted or overwritten; run graph verify, which restores them from the other direction", g.Name)
}
