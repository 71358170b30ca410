package listfile

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/files/table"
)

// What fail2ban-client prints.
var (
	// "status JAIL" draws a tree, of which one line has the bans.
	statusJail = regexp.MustCompile(`^(?:Status for the jail|[\s|\x60-]+Jail): (\S+)`)
	statusBans = regexp.MustCompile(`^[\s|\x60-]+Banned IP list:(.*)`)
	// "banned" gives a list from Python, in which a colon follows the name of a jail.
	pythonList   = regexp.MustCompile(`^\[\{?u?'.*\]$`)
	pythonString = regexp.MustCompile(`'([^']*)'(:?)`)
	// "get JAIL banip --with-time" gives the start, the seconds and the end, in local time.
	timedBan = regexp.MustCompile(`^(\S+)\s+[\d-]{10} [\d:]{8} \+ (-?\d+) = ([\d-]{10} [\d:]{8})$`)
)

// findFail2ban returns what reads a line of the file, or nil if it is not from Fail2ban.
func (r *reader) findFail2ban(lines []string) (func(line string), error) {
	first := strings.TrimSpace(table.Cell(lines, 0))
	switch {
	case strings.HasPrefix(first, "These IP addresses/networks are ignored"):
		return nil, fault.Invalidf("these are the addresses that Fail2ban never bans; get its bans with: fail2ban-client banned")
	case slices.ContainsFunc(lines, statusBans.MatchString):
		return r.statusReader(), nil
	case pythonList.MatchString(first):
		return r.readPythonList, nil
	case table.Most(lines, func(line string) bool { return timedBan.MatchString(strings.TrimSpace(line)) }):
		r.noteZone()
		return r.readTimedBan, nil
	case len(lines) == 1 && r.lines.PeekedAll() && isRunOfAddresses(first):
		return func(line string) { r.addJailed("", splitFields(line)...) }, nil
	}
	return nil, nil
}

// isRunOfAddresses reports whether a line is as "get JAIL banip" prints it. Two addresses
// may also be a network and its mask, or its ends, or the cells of a table.
func isRunOfAddresses(line string) bool {
	fields := splitFields(line)
	if len(fields) == 2 && (isBlock(fields[0], fields[1]) || strings.ContainsAny(line, ",;|\t")) {
		return false
	}
	return len(fields) > 1 && table.All(fields, isAddress) && !slices.ContainsFunc(fields, isMask)
}

func (r *reader) readFail2ban(read func(line string)) error {
	r.Format = "fail2ban"
	for {
		line, err := r.next()
		if err != nil {
			return err
		}
		if !r.isAside(line) {
			read(strings.TrimRight(line, " \t"))
		}
	}
}

func (r *reader) statusReader() func(line string) {
	var jail string
	return func(line string) {
		jail = cmp.Or(table.Cell(statusJail.FindStringSubmatch(line), 1), jail)
		r.addJailed(jail, splitFields(table.Cell(statusBans.FindStringSubmatch(line), 1))...)
	}
}

func (r *reader) readPythonList(line string) {
	if !pythonList.MatchString(strings.TrimSpace(line)) {
		r.Reject(r.lines.Number(), fmt.Errorf("%.60q is not a whole list of bans; take it out", line))
		return
	}
	var jail string
	for _, found := range pythonString.FindAllStringSubmatch(line, -1) {
		if found[2] == ":" {
			jail = found[1]
		} else {
			r.addJailed(jail, found[1])
		}
	}
}

// addJailed hands over addresses. Their jail is their reason, unless the import has one.
func (r *reader) addJailed(jail string, addresses ...string) {
	for _, address := range addresses {
		key, err := parseAddress(address)
		switch {
		case err != nil:
			r.Reject(r.lines.Number(), err)
		case jail == "":
			r.add(r.lines.Number(), key, "")
		default:
			r.addBan(r.lines.Number(), key, cmp.Or(r.options.Note.Reason, jail), r.options.Note.Expires)
		}
	}
}

func (r *reader) readTimedBan(line string) {
	found := timedBan.FindStringSubmatch(strings.TrimSpace(line))
	key, badAddress := parseAddress(table.Cell(found, 1))
	end, badEnd := time.ParseInLocation(time.DateTime, table.Cell(found, 3), cmp.Or(r.options.Zone, time.UTC))
	switch {
	case badAddress != nil || badEnd != nil:
		r.Reject(r.lines.Number(), fmt.Errorf("%.100q is not an address with the start, length and end of its ban; correct it", line))
	case found[2] == "-1":
		r.addBan(r.lines.Number(), key, "", ban.Never)
	default:
		r.addBan(r.lines.Number(), key, "", end.UnixMilli())
	}
}
