package listfile

import (
	"slices"
	"strings"
	"unicode"

	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/files/table"
)

type wordSet map[string]bool

func words(list string) wordSet {
	set := wordSet{}
	for word := range strings.FieldsSeq(list) {
		set[word] = true
	}
	return set
}

// has ignores case and punctuation, so that "User ID" is userid.
func (s wordSet) has(name string) bool { return len(name) <= 40 && s[table.Fold(name)] }

// hasWord reports whether a text, or one of its words, passes a test.
func hasWord(text string, test func(string) bool) bool {
	return test(text) || slices.ContainsFunc(strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) }), test)
}

// leaf returns the last part of a JSON field's path.
func leaf(name string) string { return name[strings.LastIndex(name, ".")+1:] }

// The names of columns.
var (
	addressNames = words(`ip ips ipv4 ipv6 ipaddress ipaddr address addr host network net cidr range subnet srcip dstip sourceip clientip`)
	firstNames   = words(`first start begin from firstip startip beginip fromip ipfirst ipstart ipfrom iprangestart rangestart startaddress firstaddress networkstartip`)
	lastNames    = words(`last end to lastip endip toip iplast ipend ipto iprangeend rangeend endaddress lastaddress networklastip`)
	maskNames    = words(`mask netmask subnetmask subnet bits maskbits prefix prefixlen prefixlength masklen cidr`)
	kindNames    = words(`kind type`)
	statusNames  = words(`action status state verdict policy decision disposition list listtype rule mode access`)
	allowedNames = words(`allow allowed isallowed whitelist whitelisted iswhitelisted allowlist allowlisted isallowlisted trusted simulated`)
	bannedNames  = words(`banned isbanned blocked isblocked blacklisted isblacklisted`)
	activeNames  = words(`active isactive enabled isenabled status`)

	// idNames are the headers of a kind's ids, and vagueNames those of any.
	idNames = map[ban.Kind]wordSet{
		ban.User:   words(`user users userid userids uid username usernames login account accountid memberid customerid playerid`),
		ban.Device: words(`device devices deviceid deviceids udid imei idfa gaid fingerprint hwid`),
	}
	vagueNames = words(`id ids value identifier uuid name email`)
	otherNames = words(`reason comment note source operator created createdat date time expires count`)
)

// What their cells say.
var (
	allowWords  = words(`allow allowed allowlist allowlisted whitelist whitelisted safelist permit permitted accept accepted`)
	passWords   = words(`pass white trusted ignore ignored exempt bypass skip captcha challenge simulated`)
	banWords    = words(`ban banned block blocked deny denied drop reject blacklist blacklisted blocklist denylist`)
	liftedWords = words(`lifted unban unbanned unblock unblocked removed deleted revoked expired inactive disabled delisted`)
	yesWords    = words(`true yes y t 1`)
	noWords     = words(`false no n f 0`)
)

// contradicts reports whether a field says the opposite of the action of the import.
func contradicts(field string, action ban.Action) bool {
	if field == "" || field[0] <= '9' {
		return false
	} else if action == ban.Allow {
		return banWords.has(field)
	}
	return allowWords.has(field)
}

// objection returns the test of whether a cell of the named column speaks against
// importing its row.
func objection(name string, kind ban.Kind, action ban.Action) func(cell string) bool {
	var against []wordSet
	switch banning := action != ban.Allow; {
	case allowedNames.has(name) && banning, bannedNames.has(name) && !banning:
		against = append(against, yesWords)
	case allowedNames.has(name), bannedNames.has(name), activeNames.has(name):
		against = append(against, noWords)
	}
	isStatus := hasWord(name, statusNames.has)
	if isStatus {
		against = append(against, liftedWords)
		if action != ban.Allow {
			against = append(against, passWords)
		}
	}
	isKind := kindNames.has(name)
	return func(cell string) bool {
		if isKind {
			if named := ban.Kind(strings.ToLower(cell)); named != kind && slices.Contains(ban.Kinds, named) {
				return true
			}
		}
		if isStatus && hasWord(cell, func(word string) bool { return contradicts(word, action) }) {
			return true
		}
		return contradicts(cell, action) || slices.ContainsFunc(against, func(set wordSet) bool { return set.has(cell) })
	}
}

// qualifies reports whether a column changes what the value beside it means.
func qualifies(name string) bool {
	return slices.ContainsFunc([]wordSet{lastNames, maskNames, statusNames, allowedNames, bannedNames, activeNames},
		func(set wordSet) bool { return set.has(name) })
}
