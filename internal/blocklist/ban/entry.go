package ban

import (
	"math"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/redoubt/redoubt/internal/base/fault"
)

// Action is what an entry does. As a change, an entry may also remove.
type Action string

const (
	Ban    Action = "ban"
	Allow  Action = "allow"
	Remove Action = "remove"
)

// Never is the expiry of a permanent entry.
const Never = math.MaxInt64

// The limits on a note's text, in bytes.
const (
	MaxSourceBytes   = 128
	MaxOperatorBytes = 128
	MaxReasonBytes   = 512
)

// Note is all of an entry but its key. Times are Unix milliseconds, and an entry
// holds until just before Expires.
type Note struct {
	Action                   Action
	Source, Reason, Operator string
	Created, Expires         int64
}

// Entry is identified by its key and source. The entries of a batch share one
// note, which is never changed.
type Entry struct {
	Key Key
	*Note
}

// Check refuses a note whose text cannot be stored as it is.
func (n *Note) Check() error {
	if n.Action != Ban && n.Action != Allow && n.Action != Remove {
		return fault.Invalidf("%.40q is not an action; use ban or allow", n.Action)
	}
	if err := CheckName("source", n.Source, MaxSourceBytes); err != nil {
		return err
	}
	if err := CheckName("operator", n.Operator, MaxOperatorBytes); err != nil {
		return err
	}
	return checkText("reason", n.Reason, MaxReasonBytes, func(r rune) bool { return r == 0 })
}

// CheckName refuses text that is too long or is not one printable line.
func CheckName(what, name string, limit int) error {
	return checkText(what, name, limit, unicode.IsControl)
}

func checkText(what, text string, limit int, refused func(rune) bool) error {
	if len(text) > limit {
		return fault.Invalidf("the %s has %d bytes, and the limit is %d; shorten it", what, len(text), limit)
	}
	if !utf8.ValidString(text) || strings.ContainsFunc(text, refused) {
		return fault.Invalidf("the %s %.40q is not plain UTF-8 text; take out the control characters", what, text)
	}
	return nil
}

// Verdict is what the entries that cover a value add up to: until when it is
// banned, and until when allowed. The zero Verdict is that of no entry.
type Verdict struct{ BanUntil, AllowUntil int64 }

// Verdict returns that of this note alone.
func (n *Note) Verdict() Verdict {
	if n.Action == Allow {
		return Verdict{AllowUntil: n.Expires}
	}
	return Verdict{BanUntil: n.Expires}
}

// And returns the verdict of both sets of entries.
func (v Verdict) And(other Verdict) Verdict {
	return Verdict{max(v.BanUntil, other.BanUntil), max(v.AllowUntil, other.AllowUntil)}
}

// Blocks reports whether the value is blocked at a time. An allowance beats a ban.
func (v Verdict) Blocks(now int64) bool { return v.BanUntil > now && v.AllowUntil <= now }
