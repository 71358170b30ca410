package listfile

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/files/table"
)

// maxTitleLines may stand above the first entry or the header.
const maxTitleLines = 10

func (r *reader) readList() error {
	var keys keyArena
	var counts countColumn
	titles, denied := 0, false
	for {
		line, err := r.next()
		if err != nil {
			return err
		}
		number := r.lines.Number()
		if addr, ok := bareAddress(line); ok {
			if counts.breaksOff(line, r.lines) {
				r.Reject(number, fmt.Errorf("%.60q lacks both the count that the other lines have and a line end, so it may be half a line; get a whole copy of the file", line))
			} else {
				r.add(number, keys.key(addr), "")
			}
			continue
		}
		if r.isAside(line) {
			continue
		}
		s := parseStatement(line)
		switch {
		case s.err != nil && r.Read+r.Skipped+r.Bad == 0 && titles < maxTitleLines && isTitle(line):
			titles++
			r.passOver(table.Remark{Line: number, Text: line})
			continue
		case s.err != nil:
			r.Reject(number, s.err)
			continue
		case s.format != "":
			r.Format = s.format
		}
		for _, rule := range s.rules {
			if why := rule.whySkipped(r.options.Note.Action); why != "" {
				r.skip(number, why)
				continue
			}
			denied = denied || rule.action == ban.Ban
			if denied && rule.action == ban.Allow && s.format == "nginx" {
				r.Notef("an allow follows a deny: nginx takes the first match, but here an allowance beats every ban")
			}
			r.add(number, rule.key, rule.action)
		}
	}
}

// bareAddress is the quick way through the commonest lines: an address alone, or
// with a count.
func bareAddress(line string) (netip.Addr, bool) {
	if line == "" || line[0] == '#' {
		return netip.Addr{}, false
	}
	end := len(line)
	for end > 0 && line[end-1]-'0' <= 9 {
		end--
	}
	if end > 0 && (line[end-1] == '\t' || line[end-1] == ' ') {
		line = line[:end-1]
	}
	addr, err := netip.ParseAddr(line)
	return addr, err == nil && addr.Zone() == ""
}

// isTitle reports whether an unreadable line is words, not a spoilt entry or a host name.
func isTitle(line string) bool {
	words := strings.Fields(strings.ToLower(line))
	return !addressLike.MatchString(line) && !strings.Contains(line, "{") && (len(words) > 1 || !strings.ContainsAny(line, ".:0123456789")) &&
		!slices.Contains([]string{"deny", "allow", "add", "all:", "require"}, words[0])
}
