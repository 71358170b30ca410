package listfile

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

// statement is one line of a list of addresses. Some, such as Apache's Order, have
// no rule.
type statement struct {
	// format is set if only one has such lines.
	format string
	rules  []rule
	err    error
}

type rule struct {
	key ban.Key
	// action is set if the line's syntax gives one.
	action ban.Action
	// extras are the other fields of the line.
	extras []string
	// skip says why the rule is never imported.
	skip string
}

func (r rule) whySkipped(action ban.Action) string {
	for _, field := range r.extras {
		if contradicts(field, action) {
			return fmt.Sprintf("%s is marked %.40q", r.key.Value(), field)
		}
	}
	return r.skip
}

var (
	apacheRule  = regexp.MustCompile(`(?i)^(?:(deny\s+from|require\s+not\s+ip)|allow\s+from|require\s+ip)\s+(.*)`)
	apacheFrame = regexp.MustCompile(`(?i)^(order\s+(allow|deny)\s*,\s*(allow|deny)|</?require(all|any)>|require\s+all\s+granted)$`)
	ipsetFrame  = regexp.MustCompile(`^(create\s+\S+\s+(hash|bitmap):.*|flush\s+\S+)$`)
	hostsRule   = regexp.MustCompile(`^(?:(?i:ALL)|[a-z][a-z0-9.-]*d)(?:[ ,]+[a-z][a-z0-9.-]*)*\s*:\s*(.*)`)
	p2pRule     = regexp.MustCompile(`:\s*([\d.]{7,15}\s*-\s*[\d.]{7,15})\s*$`)
	spacedMarks = []string{" -", "- ", "\t-", " –", "– ", " /", "/ "}
	spacedMark  = regexp.MustCompile(`\s*([-–/])\s*([\d:]|[[:xdigit:]]+:)`)
)

func parseStatement(line string) statement {
	line = strings.TrimSpace(line)
	text := cutComment(line)
	fields := splitFields(text)
	if len(fields) == 0 {
		return statement{}
	}
	if (fields[0] == "deny" || fields[0] == "allow") && strings.HasSuffix(text, ";") && isNginx(text, fields) {
		return parseNginx(text)
	}
	plain := parsePlain(text, fields)
	if plain.err == nil || isAddress(fields[0]) {
		return plain
	}
	if match := apacheRule.FindStringSubmatch(text); match != nil {
		return parseMany("apache", match[2], actionOf(match[1] != ""))
	}
	// A name in the P2P format may hold a # or start with any word.
	if match := p2pRule.FindStringSubmatch(line); match != nil {
		return parseMany("p2p", strings.Join(strings.Fields(match[1]), ""), "")
	}
	switch word := strings.ToLower(fields[0]); {
	case (word == "deny" || word == "allow") && isNginx(text, fields):
		return parseNginx(text)
	case word == "add" && len(fields) >= 3:
		return parseIPSet(strings.Fields(text))
	case strings.EqualFold(strings.Join(fields, " "), "require all denied"):
		return parseMany("apache", "all", ban.Ban)
	case apacheFrame.MatchString(text), ipsetFrame.MatchString(text):
		return statement{}
	}
	if match := hostsRule.FindStringSubmatch(text); match != nil {
		return parseHosts(match[1])
	}
	if len(fields) > 1 && !addressLike.MatchString(fields[0]) {
		plain.err = fmt.Errorf("%.100q does not start with an address; put a # before a comment, or pick a column with --column", text)
	}
	return plain
}

// isNginx tells a directive from a table's row that starts with its action.
func isNginx(text string, fields []string) bool {
	return strings.IndexAny(text, " \t") == len(fields[0])
}

func actionOf(banned bool) ban.Action {
	if banned {
		return ban.Ban
	}
	return ban.Allow
}

// cutComment drops what follows # or //, or a semicolon that stands between blanks.
func cutComment(line string) string {
	for _, mark := range []string{"#", "//", " ; "} {
		// The slashes of a URL start no comment.
		if i := strings.Index(line, mark); i >= 0 && !strings.HasPrefix(line[max(i-1, 0):], "://") {
			line = line[:i]
		}
	}
	return strings.TrimSpace(line)
}

// splitFields cuts at blanks and separators, though not inside "first - last".
func splitFields(text string) []string {
	if slices.ContainsFunc(spacedMarks, func(mark string) bool { return strings.Contains(text, mark) }) {
		text = spacedMark.ReplaceAllString(text, "$1$2")
	}
	return strings.FieldsFunc(text, func(r rune) bool {
		switch r {
		case ' ', '\t', '\u00a0', '\ufeff', ',', ';', '|', '"', '\'':
			return true
		}
		return false
	})
}

// parsePlain reads a line that starts with its address.
func parsePlain(text string, fields []string) statement {
	key, err := parseAddress(fields[0])
	extras := fields[1:]
	switch {
	case err != nil || len(extras) == 0:
	case isMask(extras[0]):
		key, err = withMask(fields[0], extras[0])
		extras = extras[1:]
	case len(extras) > 1 && (strings.EqualFold(extras[0], "netmask") || strings.EqualFold(extras[0], "mask")):
		key, err = withMask(fields[0], extras[1])
		extras = extras[2:]
	case len(extras) > 1 && isAddress(extras[0]):
		// DShield's rows are first, last and bits, and the bits bear the range out.
		span, _ := ban.ParseKey(ban.IP, fields[0]+"-"+extras[0])
		if block, _ := withMask(fields[0], extras[1]); span != "" && span == block {
			key, extras = span, extras[2:]
		}
	}
	if err == nil && slices.ContainsFunc(extras, isAddress) {
		err = fmt.Errorf("%.100q has several addresses; put one on each line, or pick one with --column", text)
	}
	if err != nil {
		return statement{err: err}
	}
	r := rule{key: key, extras: extras}
	// In ipfilter.dat, a level above 127 lets the range through.
	if len(extras) > 0 && len(extras[0]) == 3 && strings.Contains(fields[0], "-") && strings.Contains(text, ",") {
		if level, _ := strconv.Atoi(extras[0]); level > 127 && level <= 255 {
			r.skip = fmt.Sprintf("%s has access level %d, which does not block", key.Value(), level)
		}
	}
	return statement{rules: []rule{r}}
}

// parseMany reads the values of a directive.
func parseMany(format, values string, action ban.Action) statement {
	s := statement{format: format}
	for _, value := range splitFields(values) {
		if strings.EqualFold(value, "all") {
			s.rules = append(s.rules, rule{skip: "a rule for all addresses is never imported"})
			continue
		}
		key, err := parseAddress(value)
		if err != nil {
			return statement{err: err}
		}
		s.rules = append(s.rules, rule{key: key, action: action})
	}
	if s.rules == nil {
		s.err = errors.New("the rule has no address; add one")
	}
	return s
}

func parseNginx(text string) statement {
	s := statement{format: "nginx"}
	for directive := range strings.SplitSeq(text, ";") {
		words := strings.Fields(strings.ToLower(directive))
		if len(words) == 0 {
			continue
		}
		if len(words) != 2 || words[0] != "deny" && words[0] != "allow" {
			return statement{err: fmt.Errorf("%.100q is not a rule; write deny or allow, and one address", directive)}
		}
		one := parseMany(s.format, words[1], actionOf(words[0] == "deny"))
		if one.err != nil {
			return one
		}
		s.rules = append(s.rules, one.rules...)
	}
	return s
}

// parseIPSet reads "add SET ADDRESS [OPTION]...".
func parseIPSet(words []string) statement {
	if len(words) < 3 {
		return statement{err: errors.New("the rule has no address; add one")}
	}
	key, err := parseAddress(words[2])
	if err != nil {
		return statement{err: err}
	}
	r := rule{key: key, extras: strings.FieldsFunc(words[1], func(r rune) bool { return strings.ContainsRune("-_.46", r) })}
	if slices.Contains(words[3:], "nomatch") {
		r.skip = key.Value() + " is marked nomatch"
	}
	return statement{format: "ipset", rules: []rule{r}}
}

// parseHosts reads what follows the daemons in hosts.deny: clients, then options.
func parseHosts(text string) statement {
	clients, options, bracketed := text, "", false
	for i, c := range text {
		bracketed = c == '[' || bracketed && c != ']'
		if c == ':' && !bracketed && !isAddress(text) {
			clients, options = text[:i], text[i:]
			break
		}
	}
	var action ban.Action
	if last := options[strings.LastIndex(options, ":")+1:]; strings.EqualFold(strings.TrimSpace(last), "allow") {
		action = ban.Allow
	}
	return parseMany("hosts.deny", clients, action)
}
