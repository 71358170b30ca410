// Package api is what the front ends share: the parts of requests and replies that are
// the same for every store, and the way in which another program's protocol plugs into
// the server. Each store's own operations are in a package under it.
package api

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/redoubt/redoubt/internal/base/amount"
	"github.com/redoubt/redoubt/internal/base/fault"
)

// Publication is part of the reply to every change.
type Publication struct {
	Unpublished string `json:"unpublished,omitempty" doc:"Why a change that is stored does not show in every read yet"`
}

// Pending reports whether the change is stored, but not yet published.
func (p Publication) Pending() bool { return p.Unpublished != "" }

// DefaultLimit and MaxLimit are the usual and the largest size of a [Page].
const DefaultLimit, MaxLimit = 100, 10_000

// Page asks for part of a long answer.
type Page struct {
	Limit  int    `query:"limit" doc:"The most items in a page: 100 by default, and up to 10,000"`
	Cursor string `query:"cursor" doc:"The previous page's next"`
}

// File is a file to import.
type File struct {
	Name string
	Open func() io.ReadCloser
}

// ReadEach calls read with one file after another, until that fails.
func ReadEach(files []File, read func(name string, content io.Reader) error) error {
	for _, file := range files {
		content := file.Open()
		err := read(file.Name, content)
		content.Close()
		if err != nil {
			return err
		}
	}
	return nil
}

// InputRemark is about a line or a row of an import, numbered from 1.
type InputRemark struct {
	Line int    `json:"line" doc:"0 if the input has no lines"`
	Text string `json:"text"`
}

// BadInput is the error of an import that passed over some of what noun names.
func BadInput(count int, noun string, dryRun bool) error {
	rest := "the rest is stored"
	if dryRun {
		rest = "the rest would be stored"
	}
	return fault.Newf(ErrIncomplete, "%s could not be read, and %s; correct the input, or accept that with --skip-bad", amount.Of(count, noun), rest)
}

// Message is empty for no error.
func Message(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// Word reads one of a fixed set of words, in any letter case. The store refuses others.
func Word[T ~string](text string) T { return T(strings.ToLower(text)) }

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

// ErrIncomplete is the [fault.ErrInvalid] of a request that was carried out but
// for some of its input.
var ErrIncomplete = fmt.Errorf("%w: incomplete", fault.ErrInvalid)

// KnownBytes returns nil for the size that a server would not tell.
func KnownBytes(size int64) *int64 {
	if size < 0 {
		return nil
	}
	return &size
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
