package edgefile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/files/table"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

func (p *plan) findAction(dynamic bool) {
	if dynamic {
		p.action, p.flags = 2, true
		return
	}
	if len(p.free(p.isFilled)) <= p.missingEnds() {
		return
	}
	candidates := p.free(func(i int) bool {
		values, name := p.values(i), p.Name(i)
		return holdsActions(values) || statusName.has(name) && (slices.ContainsFunc(values, isAction) || slices.ContainsFunc(values, namesOtherKind))
	})
	// Beside a column that only ever says "follow", the one that varies is the action.
	varying := slices.DeleteFunc(slices.Clone(candidates), func(i int) bool {
		return !slices.ContainsFunc(p.values(i), func(cell string) bool { return verbOf(cell) == follow.Unfollow })
	})
	p.action = firstOf(slices.Concat(varying, p.named(flagName), p.named(actionName), candidates))
	p.flags = flagName.has(p.Name(p.action))
}

// holdsActions reports whether cells are a log's actions, whatever their column's name.
func holdsActions(cells []string) bool {
	mentions := func(word string) func(string) bool {
		return func(cell string) bool { return strings.Contains(strings.ToLower(cell), word) }
	}
	isKnown := func(cell string) bool { return verbOf(cell) != 0 || namesOtherKind(cell) }
	return slices.ContainsFunc(cells, isAction) && table.Most(cells, isKnown) ||
		table.All(cells, namesOtherKind) ||
		slices.ContainsFunc(cells, says("unfollow")) ||
		slices.ContainsFunc(cells, mentions("unfollow")) && table.Most(cells, mentions("follow")) ||
		slices.ContainsFunc(cells, unfollowEvent.has) || areLetters(cells)
}

func areLetters(cells []string) bool {
	f, u := table.Count(cells, says("f")), table.Count(cells, says("u"))
	return f > 0 && u > 0 && f+u == len(cells)
}

func says(word string) func(string) bool {
	return func(cell string) bool { return strings.EqualFold(cell, word) }
}

// verbOf returns the verb that a cell names, or 0.
func verbOf(cell string) follow.Verb {
	switch strings.ToLower(cell) {
	case "follow", "follows", "followed", "following", "refollow", "add", "added", "create", "created", "insert",
		"subscribe", "subscribed", "active", "accepted", "approved", "+", "->":
		return follow.Follow
	case "unfollow", "unfollows", "unfollowed", "un-follow", "remove", "removed", "delete", "deleted", "del",
		"unsubscribe", "unsubscribed", "inactive", "-":
		return follow.Unfollow
	}
	return 0
}

// isAction leaves out the dash, which more often fills an empty cell.
func isAction(cell string) bool { return cell != "-" && verbOf(cell) != 0 }

// flagOf is verbOf for the cells that mean an action only in a column known to hold one.
func flagOf(cell string) follow.Verb {
	switch strings.ToLower(cell) {
	case "1", "+1", "true", "t", "yes", "y":
		return follow.Follow
	case "0", "-1", "false", "f", "no", "n":
		return follow.Unfollow
	}
	return 0
}

func (p *plan) parseAction(cell string) (follow.Verb, error) {
	if verb := verbOf(cell); verb != 0 {
		return verb, nil
	} else if namesOtherKind(cell) {
		return follow.Follow, nil // parseKind reads the rest of its meaning.
	}
	switch verb := flagOf(cell); {
	case p.letters && strings.EqualFold(cell, "f"), verb == 0 && followEvent.has(cell):
		return follow.Follow, nil
	case p.letters && strings.EqualFold(cell, "u"), verb == 0 && unfollowEvent.has(cell):
		return follow.Unfollow, nil
	case verb == 0, strings.EqualFold(cell, "f") && !flagName.has(p.Name(p.action)): // It could be false or follow.
		return 0, fmt.Errorf("%.40q in column %s is not an action; write follow, unfollow, request, block or mute, or pass --action-column none", cell, p.Label(p.action))
	case !p.flags:
		p.recent.refusedFlag = true
		return 0, fmt.Errorf("%q in column %s could be either action; pass --action-column %d if 1 and true mean follow, or --action-column none",
			cell, p.Label(p.action), p.action+1)
	default:
		return verb, nil
	}
}
