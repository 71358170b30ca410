package blocklistapi

import (
	"encoding/json"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/front/api"
)

// Value is an address, a range or an id. It encodes byte for byte: as a string, or
// as {"base64":…} where JSON's strings would not be exact.
type Value string

type encodedValue struct {
	Base64 []byte `json:"base64"`
}

// isText is false for bytes that are not UTF-8, and for U+FFFD, which JSON
// libraries put in their place.
func isText(s string) bool { return !strings.ContainsRune(s, utf8.RuneError) }

// MarshalJSON implements [json.Marshaler].
func (v Value) MarshalJSON() ([]byte, error) {
	if isText(string(v)) {
		return json.Marshal(string(v))
	}
	return json.Marshal(encodedValue{[]byte(v)})
}

// UnmarshalJSON implements [json.Unmarshaler].
func (v *Value) UnmarshalJSON(data []byte) error {
	var text string
	var encoded encodedValue
	switch {
	case json.Unmarshal(data, &text) == nil && isText(text):
		*v = Value(text)
	case json.Unmarshal(data, &encoded) == nil && encoded.Base64 != nil:
		*v = Value(encoded.Base64)
	default:
		return fault.Invalidf(`%.80s is not a value; send a string, or {"base64":"…"} for an id that has U+FFFD or is not UTF-8`, data)
	}
	return nil
}

// Entry is a ban or an allowance.
type Entry struct {
	Kind     blocklist.Kind   `json:"kind,omitempty" enum:"ip,user,device"`
	Value    Value            `json:"value,omitempty"`
	Action   blocklist.Action `json:"action" doc:"ban or allow; in the history also remove, or import, which has no kind or value"`
	Source   string           `json:"source,omitempty"`
	Reason   string           `json:"reason,omitempty"`
	Operator string           `json:"operator,omitempty"`
	Created  *time.Time       `json:"created,omitempty"`
	Expires  *time.Time       `json:"expires,omitempty" doc:"Absent if it never does"`
	Hits     int64            `json:"hits,omitempty" doc:"The visitors that the ban has denied; only a check and hits give it"`
	LastHit  *time.Time       `json:"last_hit,omitempty"`
}

func entryOf(e blocklist.Entry) Entry {
	return Entry{e.Kind, Value(e.Value), e.Action, e.Source, e.Reason, e.Operator, api.TimeOf(e.Created), api.TimeOf(e.Expires), 0, nil}
}

// Decision says whether a value is blocked, and why.
type Decision struct {
	Kind        blocklist.Kind `json:"kind" enum:"ip,user,device"`
	Value       Value          `json:"value"`
	Blocked     bool           `json:"blocked"`
	Entries     []Entry        `json:"entries" doc:"All that cover the value; the first decided"`
	Unconfirmed bool           `json:"unconfirmed,omitempty" doc:"Whether only a Bloom filter says that the value is banned"`
}

func decisionOf(d blocklist.Decision) Decision {
	return Decision{d.Kind, Value(d.Value), d.Blocked, api.Each(d.Entries, entryOf), d.Unconfirmed}
}
