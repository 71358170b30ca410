package edgefile

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/files/table"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// A block that is read as a follow shows a user to the very person whom they shut out. So a
// file's kind comes from an option, its header or its cells, and a mere sign of one stops the import.

var kindsByName = map[string]follow.Kind{
	"follow": follow.KindFollow, "request": follow.KindRequest, "block": follow.KindBlock, "mute": follow.KindMute, "private": follow.KindPrivate,
	"follows": follow.KindFollow, "requests": follow.KindRequest, "blocks": follow.KindBlock, "mutes": follow.KindMute,
}

// ParseKind reads a kind's name, in any case, singular or plural.
func ParseKind(name string) (follow.Kind, error) {
	kind, known := kindsByName[strings.ToLower(name)]
	if !known {
		return 0, fault.Invalidf("the kind %.40q is unknown; use follow, request, block, mute or private", name)
	}
	return kind, nil
}

func (o Options) checkKind() error {
	if o.Kind == "" {
		return nil
	}
	kind, err := ParseKind(o.Kind)
	if kind == follow.KindPrivate && o.Follower+o.FollowerColumn != "" {
		return fault.Invalidf("a file of private accounts has one user in each row; name their column with --followee-column, and no follower")
	}
	return err
}

// findKinds settles the kind of the file, and finds the columns that can overrule it in a row.
func (r *reader) findKinds(p *plan) error {
	if !isNone(r.options.ActionColumn) {
		for _, column := range p.free(func(int) bool { return true }) {
			p.addLabel(column)
		}
	}
	if p.kindStated {
		return nil
	}
	for _, end := range p.ends {
		if kind := kindMentioned(p.Name(end)); kind == follow.KindBlock || kind == follow.KindMute {
			p.kind, p.kindStated = kind, true
			return nil
		}
	}
	if sign := r.signOfOtherKind(p); sign != "" {
		return fault.Invalidf("%s, so the rows may not be follows; say what they are with --kind follow, request, block or mute", sign)
	}
	return nil
}

// signOfOtherKind says why a file that states no kind may hold something else than follows, or returns "".
func (r *reader) signOfOtherKind(p *plan) string {
	for _, l := range p.labels {
		codes := p.values(l.column)
		if l.reading == words && table.All(codes, isCode) && len(slices.Compact(codes)) > 1 {
			return fmt.Sprintf("column %s holds codes, which are not read", p.Label(l.column))
		}
	}
	// A flag can tell a request from a follow, but only words can tell a block.
	flagged := false
	for _, l := range p.labels {
		if l.reading == words && p.tellsKind(l.column) {
			return ""
		}
		flagged = flagged || l.reading != words
	}
	if slices.ContainsFunc(p.values(p.action), namesKind) {
		return ""
	}
	doubts := func(name string) bool {
		return MayNotBeFollows(name) && (!flagged || kindMentioned(name) != follow.KindRequest)
	}
	// Beside a follower and a followee, another column only describes the follow, unless it dates the row.
	ofFollows := pairRank(p.Name(p.ends[0]), p.Name(p.ends[1])) == followPair
	for column := range p.width() {
		if doubts(p.Name(column)) && !p.tellsKind(column) && (!ofFollows || column == p.time) {
			return "a column is named " + p.Label(column)
		}
	}
	for _, title := range p.Titles {
		if doubts(title.Text) {
			return fmt.Sprintf("line %d says %.80q", title.Line, title.Text)
		}
	}
	switch name := filepath.Base(r.name); {
	case doubts(name):
		return fmt.Sprintf("the file is named %.80q", name)
	case doubts(r.lines.ArrayKey()):
		return fmt.Sprintf("the array is named %.80q", r.lines.ArrayKey())
	case p.oneEnd && p.HeaderLine == 0 && !p.IsJSON() && p.usualForm(p.ends[1]) == accounts:
		return "this is a bare list of accounts, as Mastodon's export of blocks is"
	}
	return ""
}

// isCode holds for a number or a letter that only the program which wrote it can read.
func isCode(cell string) bool { return len(cell) == 1 || len(cell) == 2 && table.IsDigits(cell[1:]) }

// wordOfName matches each word of blocked_accounts.csv, blockedUserId or BLOCKS.
var wordOfName = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+`)

var mentions = [follow.Kinds]pattern{
	follow.KindRequest: names(`(follow)?request(s|ed|er|or|ee)?(by)?(id)?|pending`),
	follow.KindBlock:   names(`(user)?block(s|ed|er|ee|ing|list)?(by)?(user|account)?s?(id)?`),
	follow.KindMute:    names(`(user)?mut(e|es|ed|er|ee|ing)(by)?(user|account)?s?(id)?`),
}

// shunning is what other programs call a block or a mute, though not which.
var shunning = names(`(user)?(ban(s|ned)?|ignor(e|es|ed|ing)|(black|deny|ban|ignore)list(s|ed)?|hidenotifications)(user|account)?s?(id)?`)

// MayNotBeFollows reports whether a name or a query has a word that speaks of another kind.
func MayNotBeFollows(text string) bool {
	return kindMentioned(text) != follow.KindFollow || shunning.has(text) || slices.ContainsFunc(wordOfName.FindAllString(text, -1), shunning.has)
}

// kindMentioned returns the kind that a word in a name speaks of, or else KindFollow.
func kindMentioned(name string) follow.Kind {
	for _, kind := range []follow.Kind{follow.KindBlock, follow.KindMute, follow.KindRequest} {
		if slices.ContainsFunc(wordOfName.FindAllString(name, -1), mentions[kind].has) {
			return kind
		}
	}
	return follow.KindFollow
}

// findSpareEnds looks for the two pairs of columns that an export has. JSON may bring either late.
func (p *plan) findSpareEnds() {
	p.spareEnds = nil
	if p.Index("kind") < 0 || slices.Contains(p.ends[:], absent) {
		return
	}
	for _, pair := range [][]string{columns[:2], columns[3:5]} {
		if ends := [2]int{p.Index(pair[0]), p.Index(pair[1])}; ends[0] != absent && !slices.Contains(p.ends[:], ends[0]) {
			p.spareEnds = append(p.spareEnds, ends)
		}
	}
}

// endsOf returns the columns that have a row's users.
func (p *plan) endsOf(cells []string) [2]int {
	for _, spare := range p.spareEnds {
		if table.Cell(cells, p.ends[0]) == "" && table.Cell(cells, p.ends[1]) == "" && table.Cell(cells, spare[0]) != "" {
			return spare
		}
	}
	return p.ends
}

// isExportedFollow reports whether a record is a follow of an export as JSON, where only the other edges have a kind.
func (p *plan) isExportedFollow(cells []string) bool {
	return p.IsJSON() && p.spareEnds != nil && p.Name(p.endsOf(cells)[0]) == columns[0]
}
