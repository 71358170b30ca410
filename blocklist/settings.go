package blocklist

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/blocklist/banpage"
)

// Authority is where a change is first stored, and what the rest must match.
type Authority string

const (
	// Redis alone holds the list, with a history of its last few thousand changes.
	Redis Authority = "redis"
	// SQL holds the list and its whole audit log, and Redis a copy that repairs itself.
	SQL Authority = "sql"
)

// Structure is how Redis holds a list's permanent bans of single values. Ranges,
// allowances and entries that expire are always held as in [Set].
type Structure string

const (
	// Set holds each entry whole.
	Set Structure = "set"
	// Bitmap holds a numeric user id as one bit for each source, where ids are
	// dense. Redis then has its reason, operator and time only in the history.
	Bitmap Structure = "bitmap"
	// Bloom holds only a filter, which is sure of a value that is not banned, and
	// asks SQL about the others.
	Bloom Structure = "bloom"
)

// Settings are fixed when a list is created, but for [List.MoveToSQL]. The zero value is a [Set] in [Redis].
type Settings struct {
	Authority   Authority `json:"authority" required:"false" value:"name" doc:"Where a change is first stored: redis (default) or sql"`
	Structure   Structure `json:"structure" required:"false" value:"name" doc:"How Redis holds permanent bans: set (default), bitmap or bloom"`
	ErrorRate   float64   `json:"error_rate,omitzero" value:"share" doc:"The share of innocent values that a Bloom filter takes for banned (default 0.001)"`
	Unconfirmed bool      `json:"unconfirmed,omitzero" doc:"Block a Bloom filter's hits without asking SQL"`
	// Ranges cannot be in a plain set. [Info] has the sets' keys.
	PlainSets bool `json:"plain_sets,omitzero" doc:"Also keep a Redis set of each kind's blocked values, for SISMEMBER"`
}

func (s Settings) withDefaults() Settings {
	s.Authority, s.Structure = cmp.Or(s.Authority, Redis), cmp.Or(s.Structure, Set)
	if s.Structure == Bloom {
		s.ErrorRate = cmp.Or(s.ErrorRate, 0.001)
	}
	return s
}

func (s Settings) validate() error {
	bloom := s.Structure == Bloom
	switch {
	case s.Authority != Redis && s.Authority != SQL:
		return fault.Invalidf("%.40q is not an authority; use redis or sql", s.Authority)
	case s.Structure != Set && s.Structure != Bitmap && !bloom:
		return fault.Invalidf("%.40q is not a structure; use set, bitmap or bloom", s.Structure)
	case bloom && s.Authority != SQL:
		return fault.Invalidf("a Bloom filter cannot list its values or forget one, so it needs SQL behind it; use the sql authority")
	case bloom && !(s.ErrorRate >= 1e-9 && s.ErrorRate <= 0.1):
		return fault.Invalidf("a filter cannot have the error rate %v; use one from 0.000000001 to 0.1", s.ErrorRate)
	case !bloom && (s.ErrorRate != 0 || s.Unconfirmed):
		return fault.Invalidf("structure %s is exact, so it has no error rate and nothing to confirm; leave those out, or use bloom", s.Structure)
	case s.PlainSets && s.Structure != Set:
		return fault.Invalidf("plain sets would take the memory that structure %s saves; use structure set", s.Structure)
	}
	return nil
}

func (s Settings) stored() string {
	text, _ := json.Marshal(s) // A valid error rate is finite.
	return string(text)
}

func parseSettings(name, stored string) (s Settings, err error) {
	decoder := json.NewDecoder(strings.NewReader(stored))
	decoder.DisallowUnknownFields() // Ignoring a setting would break its promise.
	if decoder.Decode(&s) != nil || s.validate() != nil {
		return s, fault.Damagedf("list %s has settings that this version cannot read (%.300s); a newer Redoubt may have written them, so upgrade", name, stored)
	}
	return s, nil
}

func (s Settings) format(identity int64) banpage.Format {
	return banpage.Format{Hasher: ban.Hasher{Seed: uint64(identity), Blocks: s.Structure == Bitmap}, ErrorRate: s.ErrorRate}
}
