package listfile

import (
	"slices"
	"strings"
	"unicode"

	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/files/table"
)

// hasWord reports whether a text, or one of its words, passes a test.
func hasWord(text string, test func(string) bool) bool {
	return test(text) || slices.ContainsFunc(strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) }), test)
}

// leaf returns the last part of a JSON field's path.
func leaf(name string) string { return name[strings.LastIndex(name, ".")+1:] }

// The names of columns.
var (
	addressNames = table.NewWords(`ip ips ipv4 ipv6 ipaddress ipaddr address addr host network net cidr range subnet srcip dstip sourceip clientip`)
	firstNames   = table.NewWords(`first start begin from firstip startip beginip fromip ipfirst ipstart ipfrom iprangestart rangestart startaddress firstaddress networkstartip`)
	lastNames    = table.NewWords(`last end to lastip endip toip iplast ipend ipto iprangeend rangeend endaddress lastaddress networklastip`)
	maskNames    = table.NewWords(`mask netmask subnetmask subnet bits maskbits prefix prefixlen prefixlength masklen cidr`)
	kindNames    = table.NewWords(`kind type`)
	statusNames  = table.NewWords(`action status state verdict policy decision disposition list listtype rule mode access`)
	allowedNames = table.NewWords(`allow allowed isallowed whitelist whitelisted iswhitelisted allowlist allowlisted isallowlisted trusted simulated`)
	bannedNames  = table.NewWords(`banned isbanned blocked isblocked blacklisted isblacklisted`)
	activeNames  = table.NewWords(`active isactive enabled isenabled status`)

	// idNames are the headers of a kind's ids, and vagueNames those of any.
	idNames = map[ban.Kind]table.Words{
		ban.User:   table.NewWords(`user users userid userids uid username usernames login account accountid memberid customerid playerid`),
		ban.Device: table.NewWords(`device devices deviceid deviceids udid imei idfa gaid fingerprint hwid`),
	}
	vagueNames  = table.NewWords(`id ids value identifier uuid name email`)
	expiryNames = table.NewWords(`expires expiresat expiry expiration expire until validuntil banneduntil ttl duration`)
	otherNames  = table.NewWords(`reason comment note source operator created createdat date time expires count`)
)

// What their cells say.
var (
	allowWords  = table.NewWords(`allow allowed allowlist allowlisted whitelist whitelisted safelist permit permitted accept accepted`)
	passWords   = table.NewWords(`pass white trusted ignore ignored exempt bypass skip captcha challenge simulated`)
	banWords    = table.NewWords(`ban banned block blocked deny denied drop reject blacklist blacklisted blocklist denylist`)
	liftedWords = table.NewWords(`lifted unban unbanned unblock unblocked removed deleted revoked expired inactive disabled delisted`)
	yesWords    = table.NewWords(`true yes y t 1`)
	noWords     = table.NewWords(`false no n f 0`)
)

// contradicts reports whether a field says the opposite of the action of the import.
func contradicts(field string, action ban.Action) bool {
	if field == "" || field[0] <= '9' {
		return false
	} else if action == ban.Allow {
		return banWords.Has(field)
	}
	return allowWords.Has(field)
}

// objection returns the test of whether a cell of the named column speaks against
// importing its row.
func objection(name string, kind ban.Kind, action ban.Action) func(cell string) bool {
	var against []table.Words
	switch banning := action != ban.Allow; {
	case allowedNames.Has(name) && banning, bannedNames.Has(name) && !banning:
		against = append(against, yesWords)
	case allowedNames.Has(name), bannedNames.Has(name), activeNames.Has(name):
		against = append(against, noWords)
	}
	isStatus := hasWord(name, statusNames.Has)
	if isStatus {
		against = append(against, liftedWords)
		if action != ban.Allow {
			against = append(against, passWords)
		}
	}
	isKind := kindNames.Has(name)
	return func(cell string) bool {
		if isKind {
			if named := ban.Kind(strings.ToLower(cell)); named != kind && slices.Contains(ban.Kinds, named) {
				return true
			}
		}
		if isStatus && hasWord(cell, func(word string) bool { return contradicts(word, action) }) {
			return true
		}
		return contradicts(cell, action) || slices.ContainsFunc(against, func(set table.Words) bool { return set.Has(cell) })
	}
}

// qualifies reports whether a column changes what the value beside it means.
func qualifies(name string) bool {
	return slices.ContainsFunc([]table.Words{lastNames, maskNames, statusNames, allowedNames, bannedNames, activeNames},
		func(set table.Words) bool { return set.Has(name) })
}
