package bouncer

import (
	"cmp"
	"iter"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/blocklist/banledger"
)

// query is a request's parameters. As in CrowdSec, those that are unknown are ignored.
type query struct {
	startup bool
	// filters spells all but startup.
	filters string

	// scopes and the words that are sought in scenarios are in lower case.
	scopes, origins, containing, notContaining []string
	value, remedy                              string
	// values is each key that value may name.
	values []ban.Key
	// addresses must be within a decision's, or if contains is false the other way round.
	addresses     ban.Key
	contains      bool
	offset, limit int
}

func parseQuery(raw, defaultScopes string) (q query, err error) {
	given, err := url.ParseQuery(raw)
	if err != nil {
		return q, fault.Invalidf("the query string is malformed (%w); percent-encode its values", err)
	}
	q.startup = given.Get("startup") == "true"
	given.Del("startup")
	q.filters, q.value, q.remedy = given.Encode(), given.Get("value"), given.Get("type")
	q.scopes, q.origins = words(strings.ToLower(cmp.Or(given.Get("scopes"), given.Get("scope"), defaultScopes))), words(given.Get("origins"))
	q.containing, q.notContaining = words(strings.ToLower(given.Get("scenarios_containing"))), words(strings.ToLower(given.Get("scenarios_not_containing")))
	for _, kind := range ban.Kinds {
		if key, err := ban.ParseKey(kind, q.value); err == nil {
			q.values = append(q.values, key)
		}
	}
	if given.Has("value") && q.value == "" {
		return q, fault.Invalidf("?value is empty; give one, or leave it out")
	}
	if given.Has("id_gt") {
		return q, fault.Invalidf("decisions are not in the order of their ids; page with ?limit and ?offset")
	}
	if given.Has("ip") || given.Has("range") {
		q.addresses, err = ban.ParseKey(ban.IP, cmp.Or(given.Get("ip"), given.Get("range")))
		if err != nil {
			return q, err
		}
	}
	q.contains, err = strconv.ParseBool(cmp.Or(given.Get("contains"), "true"))
	if err != nil {
		return q, fault.Invalidf("?contains is neither true nor false; use one of those")
	}
	for name, into := range map[string]*int{"offset": &q.offset, "limit": &q.limit} {
		*into, err = strconv.Atoi(cmp.Or(given.Get(name), "0"))
		if err != nil || *into < 0 {
			return q, fault.Invalidf("?%s is not a count; give a whole number", name)
		}
	}
	return q, nil
}

func words(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
}

// subject returns the one visitor whom the query asks about, if it does.
func (q query) subject() ban.Key {
	if q.addresses != "" && !q.addresses.IsRange() && q.contains {
		return q.addresses
	}
	for _, key := range q.values {
		if key.Kind() != ban.IP && slices.Equal(q.scopes, []string{string(key.Kind())}) {
			return key
		}
	}
	return ""
}

func (q query) selection() banledger.Selection {
	s := banledger.Selection{Terms: q.picksTerms, Key: q.picksKey, Among: q.values}
	if s.Among == nil && q.addresses != "" && q.contains {
		first, _ := q.addresses.Bounds()
		for bits := range first.BitLen() + 1 {
			s.Among = append(s.Among, ban.PrefixKey(netip.PrefixFrom(first, bits)))
		}
	}
	return s
}

func (q query) picksTerms(t *banledger.Terms) bool {
	if q.remedy != "" && q.remedy != remedy {
		return false
	}
	// A mirror and a Bloom filter know no source, and then the ban stands.
	if t.Source == "" {
		return true
	}
	if len(q.origins) > 0 && !slices.Contains(q.origins, origin) && !slices.Contains(q.origins, t.Source) {
		return false
	}
	inScenario := func(word string) bool { return strings.Contains(strings.ToLower(scenarioOf(t)), word) }
	return (len(q.containing) == 0 || slices.ContainsFunc(q.containing, inScenario)) && !slices.ContainsFunc(q.notContaining, inScenario)
}

func (q query) picksKey(key ban.Key) bool {
	switch {
	case q.addresses != "" && q.contains && !key.Covers(q.addresses):
		return false
	case q.addresses != "" && !q.contains && !q.addresses.Covers(key):
		return false
	case q.value != "" && !slices.Contains(q.values, key):
		return false
	}
	return len(q.scopes) == 0 || slices.ContainsFunc(q.scopes, func(scope string) bool { return strings.EqualFold(scope, scopeOf(key)) })
}

// page applies the offset and the limit.
func (q query) page(records iter.Seq[banledger.Record]) iter.Seq[banledger.Record] {
	return func(yield func(banledger.Record) bool) {
		n := -q.offset
		for record := range records {
			n++
			if n > 0 && (!yield(record) || n == q.limit) {
				return
			}
		}
	}
}
