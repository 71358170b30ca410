package edgefile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/files/table"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// label is a column beside the action that may tell a row's kind, as a status does beside a type.
type label struct {
	column  int
	reading reading
}

// reading is how a label's cells are read.
type reading int

const (
	// words are those of an action. Another word is passed over, unless it hints at a kind.
	words reading = iota
	// The rest are set or not, by a yes, a no or a time.
	pendingIfSet
	pendingUnlessSet
	blockedIfSet
)

var (
	pendingName  = names(`(is)?(pending|requested)`)
	acceptedName = names(`(is)?(accepted|approved|confirmed)(at|on)?`)
	blockedName  = names(`(is)?blocked(at|on)?`)
	// stateName is that of a column which describes a follow, and does not name an act.
	stateName = names(`.*(status|state)`)
)

// addLabel takes a free column for a label, if its name or its cells make it one.
func (p *plan) addLabel(column int) {
	l, name := label{column: column}, strings.TrimPrefix(p.Name(column), envelope)
	switch {
	case pendingName.has(name):
		l.reading = pendingIfSet
	case acceptedName.has(name):
		l.reading = pendingUnlessSet
	case blockedName.has(name):
		l.reading = blockedIfSet
	case !statusName.has(name) && !actionName.has(name) && !holdsActions(p.values(column)):
		return
	}
	p.labels = append(p.labels, l)
}

// tellsKind reports whether a free column is read for the sample's kinds.
func (p *plan) tellsKind(column int) bool {
	return slices.ContainsFunc(p.labels, func(l label) bool {
		return l.column == column && (l.reading != words || slices.ContainsFunc(p.values(column), namesKind))
	})
}

// holdsFlags reports whether a column's cells only say yes or no.
func (p *plan) holdsFlags(column int) bool {
	return len(p.Sample) > 0 && !slices.ContainsFunc(p.values(column), func(cell string) bool { return flagOf(cell) == 0 })
}

// meaning is what a word says of a row.
type meaning struct {
	kind follow.Kind
	ends bool
}

// meaningOf knows the words that name a kind, which "add" and "active" do not.
func meaningOf(cell string) (m meaning, known bool) {
	switch strings.ToLower(cell) {
	case "follow", "follows", "followed", "following", "refollow", "subscribe", "subscribed", "accepted", "approved":
		return meaning{follow.KindFollow, false}, true
	case "unfollow", "unfollows", "unfollowed", "un-follow", "unsubscribe", "unsubscribed":
		return meaning{follow.KindFollow, true}, true
	case "request", "requests", "requested", "pending", "follow_request", "follow-request", "follow request", "followrequest":
		return meaning{follow.KindRequest, false}, true
	case "reject", "rejected", "declined", "denied", "withdraw", "withdrawn":
		return meaning{follow.KindRequest, true}, true
	case "block", "blocks", "blocked", "blocking":
		return meaning{follow.KindBlock, false}, true
	case "unblock", "unblocked":
		return meaning{follow.KindBlock, true}, true
	case "mute", "mutes", "muted", "muting":
		return meaning{follow.KindMute, false}, true
	case "unmute", "unmuted":
		return meaning{follow.KindMute, true}, true
	case "private":
		return meaning{follow.KindPrivate, false}, true
	}
	return m, false
}

func namesKind(cell string) bool {
	_, known := meaningOf(cell)
	return known
}

func namesOtherKind(cell string) bool {
	m, _ := meaningOf(cell)
	return m.kind != follow.KindFollow
}

// parseKind sets a row's verb and kind, from its action and its labels.
func (p *plan) parseKind(cells []string, row *Row) (err error) {
	row.Verb, row.Kind = follow.Follow, p.kind
	if cell := table.Cell(cells, p.action); p.action != absent && (cell != "" || !p.isExportedFollow(cells)) {
		if row.Verb, err = p.parseAction(cell); err != nil {
			return err
		} else if err := p.takeWord(p.action, cell, row); err != nil {
			return err
		}
	}
	for _, l := range p.labels {
		switch cell := table.Cell(cells, l.column); {
		case l.reading == words:
			err = p.takeWord(l.column, cell, row)
		case row.Kind != follow.KindFollow && row.Kind != follow.KindRequest:
		case l.reading == blockedIfSet && isSet(cell):
			err = p.errWhoseAct(l.column, cell)
		case l.reading == pendingIfSet && isSet(cell), l.reading == pendingUnlessSet && !isSet(cell):
			row.Kind = follow.KindRequest
		}
		if err != nil {
			return err
		}
	}
	if row.Kind != follow.KindFollow && row.Verb == follow.Follow {
		row.Verb = follow.Add
	} else if row.Kind != follow.KindFollow {
		row.Verb = follow.End
	}
	return nil
}

// takeWord adds what one cell says to what is known of a row.
func (p *plan) takeWord(column int, cell string, row *Row) error {
	m, known := meaningOf(cell)
	if m.ends || column != p.action && isAction(cell) && verbOf(cell) == follow.Unfollow {
		row.Verb = follow.Unfollow
	}
	switch {
	case !known && hintsAtOtherKind(cell):
		return fmt.Errorf("%.40q in column %s may mean that the row is no follow; write request, block or mute, or pass --action-column none", cell, p.Label(column))
	case !known, m.kind == row.Kind:
	case m.kind > follow.KindRequest && stateName.has(p.Name(column)):
		return p.errWhoseAct(column, cell)
	case row.Kind == follow.KindFollow:
		row.Kind = m.kind
	case row.Kind != follow.KindRequest || m.kind != follow.KindFollow:
		return fmt.Errorf("%.40q in column %s does not fit a row of the kind %s; take the row out, or leave --kind out", cell, p.Label(column), row.Kind)
	case strings.EqualFold(cell, "accepted"), strings.EqualFold(cell, "approved"):
		row.Kind = follow.KindFollow // A table of requests may keep those that were granted.
	}
	return nil
}

// hintsAtOtherKind holds for a word of some program's own, such as PENDING_APPROVAL.
func hintsAtOtherKind(cell string) bool {
	cell = strings.ToLower(cell)
	return slices.ContainsFunc([]string{"pending", "request", "waiting", "block", "mute"}, func(word string) bool { return strings.Contains(cell, word) })
}

// errWhoseAct is for a follow that is marked as blocked. Programs differ in who did that.
func (p *plan) errWhoseAct(column int, cell string) error {
	return fmt.Errorf("%.40q in column %s does not say which of the two users did what; import such rows from a file of their own, with --kind", cell, p.Label(column))
}
