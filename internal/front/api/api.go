// Package api is what the front ends share: the parts of requests and replies that are
// the same for every store, and the way in which another program's protocol plugs into
// the server. Each store's own operations are in a package under it.
//
// An operation is described once, by the tags of its request and its reply. A field with
// a query tag is both a query parameter and the flag of that name, and so is a field of
// a JSON body. Its doc tag is the help of both, and its value tag is what the flag's help
// calls its argument. Errors call a field by its flag, and the server
// respells that as the parameter or the field of its route.
package api

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
)

// Publication is part of the reply to every change.
type Publication struct {
	Unpublished string `json:"unpublished,omitempty" doc:"Why a change that is stored does not show in every read yet"`
}

// Pending reports whether the change is stored, but not yet published.
func (p Publication) Pending() bool { return p.Unpublished != "" }

// MaxLimit is the largest size of a [Page].
const MaxLimit = 10_000

// Page asks for part of a long answer.
type Page struct {
	Limit  int    `query:"limit" doc:"The most items in a page, up to 10,000 (default 100)"`
	Cursor string `query:"cursor" doc:"Where to continue: the cursor that the previous page gave"`
}

// Message is empty for no error.
func Message(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// Word reads one of a fixed set of words, in any letter case. The store refuses others.
func Word[T, Text ~string](text Text) T { return T(strings.ToLower(string(text))) }

// TimeOf is nil for the zero time.
func TimeOf(t time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	return new(t.UTC())
}

// Each converts a slice. The result is never nil, so that it encodes as [].
func Each[From, To any](from []From, convert func(From) To) []To {
	to := make([]To, len(from))
	for i, element := range from {
		to[i] = convert(element)
	}
	return to
}

// KnownBytes returns nil for the size that a server would not tell.
func KnownBytes(size int64) *int64 {
	if size < 0 {
		return nil
	}
	return &size
}

// TimeZone is part of every request that may have times with no offset.
type TimeZone struct {
	TZ string `query:"tz" value:"zone" doc:"The IANA zone of times with no offset, such as Europe/Berlin (default UTC)"`
}

// ParseZone reads the value of --tz. The empty name is UTC.
func ParseZone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, fault.Invalidf("--tz: %.80q is not a time zone; use an IANA name such as Europe/Berlin, or UTC", name)
	}
	return zone, nil
}

// Scalar is the text of a JSON number or string, so that no digit is lost on
// the way to its parser. It is empty only for a member that was left out.
type Scalar string

// UnmarshalJSON implements [json.Unmarshaler].
func (s *Scalar) UnmarshalJSON(data []byte) error {
	var text string
	if data[0] == '"' {
		if err := json.Unmarshal(data, &text); err != nil {
			return err
		}
	}
	*s = Scalar(cmp.Or(text, string(data)))
	return nil
}

// Dropped names a store, a list or a graph that is gone.
type Dropped struct {
	Name string `json:"dropped"`
}

// Accepted names a store or a graph whose loss is no longer an alert.
type Accepted struct {
	Name string `json:"accepted"`
}

// Measure is part of a request to describe a list or a graph.
type Measure struct {
	Memory bool `query:"memory" doc:"Also measure what it takes in Redis, by looking at every key"`
}
