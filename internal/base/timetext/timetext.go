// Package timetext reads times as people and programs write them, and writes
// them as RFC 3339. It never guesses between day and month.
package timetext

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
)

// Parse reads one time: RFC 3339 or another spelling of a date, a Unix epoch
// whose unit follows from its size, now, or now±duration. A time with no offset
// is in zone, and a nil zone is UTC. Errors match fault.ErrInvalid.
func Parse(text string, now time.Time, zone *time.Location) (time.Time, error) {
	zone = cmp.Or(zone, time.UTC)
	t, err := parse(strings.TrimSpace(text), now, zone)
	if err == nil && !inRange(t) {
		err = errRange
	}
	if err != nil {
		return time.Time{}, fault.Invalidf("time %.80q: %w; write it as 2026-03-29T14:30:00Z, 2026-03-29, a Unix epoch or now-1h", text, err)
	}
	return t.In(zone), nil
}

func parse(text string, now time.Time, zone *time.Location) (time.Time, error) {
	if len(text) >= len("now") && strings.EqualFold(text[:len("now")], "now") {
		return shifted(now.In(zone), text[len("now"):])
	}
	if n, ok := scanNumber(text); ok {
		if isCompactDate(text) && !hasEpochLength(text) {
			return time.Time{}, errors.New("it could be a date or a Unix epoch")
		}
		return n.since1970(n.likelyUnit())
	}
	s, ok := scan(text)
	if !ok {
		return time.Time{}, errSpelling
	}
	if s.yearLast {
		if s.day != s.month && s.provenOrder() == unknownOrder {
			return time.Time{}, errAmbiguous
		}
		s = s.inOrder(s.provenOrder())
	}
	t, repeat, err := s.in(zone)
	if repeat != 0 {
		return time.Time{}, errors.New("it happens twice in " + zone.String() + ", so it needs an offset")
	}
	return t, err
}

// Format writes t as RFC 3339 in its own zone, with only as many fractional
// digits as it needs.
func Format(t time.Time) string { return string(Append(nil, t)) }

// Append appends what Format returns.
func Append(dst []byte, t time.Time) []byte {
	// RFC 3339 has no room for the seconds in an offset such as local mean time's.
	if _, offset := t.Zone(); offset%60 != 0 {
		t = t.UTC()
	}
	return t.AppendFormat(dst, time.RFC3339Nano)
}

// The Unix seconds of 0001-01-01T00:00:00Z and 9999-12-31T23:59:59Z.
const firstSecond, lastSecond = -62135596800, 253402300799

func inRange(t time.Time) bool { return firstSecond <= t.Unix() && t.Unix() <= lastSecond }

var (
	errSpelling = errors.New("it is not a known spelling of a time")
	errRange    = errors.New("it is outside the years 0001 to 9999")
)
