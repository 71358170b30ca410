package edgefile

import (
	"regexp"
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/files/table"
)

// pattern matches whole names, whatever their case and punctuation.
type pattern struct{ folded *regexp.Regexp }

func names(expression string) pattern { return pattern{regexp.MustCompile(`^(` + expression + `)$`)} }

func (p pattern) has(name string) bool {
	const maxNameBytes = 60
	return name != "" && len(name) <= maxNameBytes && p.folded.MatchString(table.Fold(name))
}

// user is the words for a user or an id, which may surround those for a side.
const user = `(id|idstr|uid|uuid|did|pk|key|user|account|acct|member|profile|person|node|vertex|name|screenname|login|handle|email|numeric)`

func side(words string) pattern { return names(user + `*(` + words + `)` + user + `*`) }

// sideNames are the names of a follower and of a followee, the most telling pair first.
var sideNames = [][2]pattern{
	{side(`follower|followedby|subscriber|fan|watcher`), side(`followee|followed|following|follows|follow|leader|subscribedto|subscribee|publisher|watched`)},
	{side(`source|src|from|start|actor|sender|requester|subject|origin`), side(`target|tgt|dst|dest|destination|to|end|friend|receiver|recipient|addressee|object`)},
	{side(`blocker|blockedby|muter|mutedby|requestedby|requestor`), side(`blockee|blocked|blocking|blocks|block|mutee|muted|muting|mutes|mute|requestee|requested`)},
	{names(user + `+(1|a|one)` + user + `*|u|a|i|x|v1`), names(user + `+(2|b|two)` + user + `*|v|b|j|y|v2`)},
}

// These are places in sideNames. The numbered pair has names that ids have too, such as user1.
const followPair, sourcePair, kindPair, numberedPair = 0, 1, 2, 3

// timeNames are the names of a follow's time, the most telling first.
var timeNames = []pattern{
	names(`(follow|followed|following|subscribed|event)(at|on|time|date|timestamp|ts|since)(utc|ms)?|since`),
	names(`(unix|epoch)?(time|timestamp|datetime|ts|t|at|when|epoch|unix)(utc|s|sec|seconds|ms|millis|us|ns)?|(create|created|creation|inserted|added|occurred)(at|on|time|date|ts)?(utc|ms)?|datecreated|zeit|zeitpunkt|zeitstempel|horodatage`),
	names(`date|day|datum|fecha`),
}

var (
	userName    = names(user + `+`)
	idName      = names(`.*(id|idstr|pk|key)|id.*`)
	rowName     = names(`id|pk|key|index|row|rownum|no|nr|unnamed0`)
	weightName  = names(`.*(weight|count|amount|score|rating|value)s?|w|sign|strength|cost|distance|bytes|size`)
	followName  = names(`follow(er|ee|ed|ing)s?`)
	proseWord   = names(`and|of|the|for|with|in|is|are|list|edges|graph|network`)
	preposition = names(`to|from`)
	sampleUser  = names(`.|user.`)
	truthValue  = names(`true|false`)
	// vagueName heads ranges, coordinates and readings as often as edges.
	vagueName = names(`start|end|a|b|x|y`)
	// unclearName could be either side, or a count, and so cannot be read by its place.
	unclearName = names(`.*(follow|subscri|friend|fans).*`)

	actionName = names(`(action|event|op|operation|verb|change)(type|name)?`)
	// flagName is that of an action given as yes or no.
	flagName = names(`(is)?active|isfollow(ing)?`)
	// statusName is that of an action only if some cell is one.
	statusName    = names(`(follow|friend|friendship|request|relation|relationship|edge|link)?(status|state|type|kind)|relation|relationship`)
	followEvent   = names(`user(followed|follow)|follow(user|event|created|added)`)
	unfollowEvent = names(`user(unfollowed|unfollow)|unfollow(user|event)|follow(deleted|removed)`)
	endedName     = names(`(is)?(deleted|removed|unfollowed|ended)(at|on|time|date)?|unfollow(time|date)`)
	typeName      = names(`type|edgetype|direction`)
)

// namesSide reports whether a name says by itself which end of an edge it is.
func namesSide(name string) bool {
	return slices.ContainsFunc(sideNames[:numberedPair], func(pair [2]pattern) bool { return pair[0].has(name) || pair[1].has(name) })
}

// pairRank returns the place in sideNames of the pair that two names make, or absent.
func pairRank(follower, followee string) int {
	if vagueName.has(follower) && vagueName.has(followee) {
		return absent
	}
	rank := slices.IndexFunc(sideNames, func(pair [2]pattern) bool { return pair[0].has(follower) && pair[1].has(followee) })
	if _, twins := findTwins([]string{follower, followee}); twins && rank == absent {
		return sourcePair
	}
	return rank
}

// namesFollows reports whether two names that make no pair speak of edges all the same.
// "user,follows" and "user_id,target_id" do, and "name,origin" does not.
func namesFollows(a, b string) bool {
	return unclearName.has(a) || unclearName.has(b) || sideNames[kindPair][0].has(a) || sideNames[kindPair][1].has(b) ||
		idName.has(a) && idName.has(b) && (namesSide(a) || namesSide(b))
}

// findTwins returns the two names that differ only in a word for their side, as
// source_page and target_page do, follower first.
func findTwins(names []string) (twins [2]int, found bool) {
	const maxNames = 100
	var folded []string
	for _, name := range names[:min(len(names), maxNames)] {
		folded = append(folded, table.Fold(name))
	}
	for _, words := range [][2]string{{"follower", "followee"}, {"follower", "followed"}, {"follower", "following"}, {"source", "target"}, {"source", "destination"}, {"src", "dst"}, {"from", "to"}} {
		for i, name := range folded {
			if twin := strings.Replace(name, words[0], words[1], 1); twin != name && slices.Contains(folded, twin) && !weightName.has(name) {
				return [2]int{i, slices.Index(folded, twin)}, true
			}
		}
	}
	return twins, false
}

func namesTime(name string) bool {
	return slices.ContainsFunc(timeNames, func(p pattern) bool { return p.has(name) })
}

func isKnownName(name string) bool {
	numbered := sideNames[numberedPair]
	return namesSide(name) || namesTime(name) ||
		slices.ContainsFunc([]pattern{numbered[0], numbered[1], userName, weightName, actionName, statusName}, func(p pattern) bool { return p.has(name) })
}

// isMissing reports whether a cell is what a program writes for no value.
func isMissing(cell string) bool {
	switch cell {
	case "NULL", "null", `\N`, "NA", "N/A", "n/a", "<NA>", "NaN", "nan", "NaT", "None", "undefined", "#N/A", "#NV":
		return true
	}
	// A spreadsheet's errors, such as #REF!, have this form in every language.
	return len(cell) > 2 && cell[0] == '#' && strings.ContainsAny(cell[len(cell)-1:], "!?") && cell == strings.ToUpper(cell)
}
