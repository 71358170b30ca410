package shard

import (
	"context"
	"encoding/json"
	"maps"
	"strconv"
	"strings"
)

// The fold takes what was deleted out of the layout. A sweep removes the copies:
//
//  1. The first sweep after a delete rewrites every cold file that has unused bytes. It cannot
//     tell whose they are, since late points and expiry leave such bytes too.
//  2. After the grace period, it deletes the old files, and trims the log past the delete
//     whether or not a consumer group still awaits those entries.
//  3. It forgets the names of series that were last refused a grace period ago.

// unsweptDelete returns the token of the last delete, unless a sweep has seen to it.
func (s *Shard) unsweptDelete(ctx context.Context) (string, error) {
	fields, err := s.readMarker(ctx, "deleted", "erased")
	if err != nil || fields[0] == fields[1] {
		return "", err
	}
	return fields[0], nil
}

// eraseFromLog has the next trim remove the entries up to each delete whose grace has run out.
func (c *compactor) eraseFromLog(ctx context.Context, sw *sweep) error {
	const deadlinesPerGrace = 24
	fields, err := c.readMarker(ctx, "erasures")
	if err != nil {
		return err
	}
	// Each deadline has the entry through which the log must then be trimmed.
	stored, deadlines := fields.text(), map[int64]uint64{}
	if stored == "" && sw.lastDelete == "" {
		return nil
	}
	_ = json.Unmarshal([]byte(stored), &deadlines) // Only this function writes it.
	// The grace begins at the latest that the time may be, and ends by the earliest.
	grace := c.Tuning.FileGrace.Microseconds()
	newest := sw.latest + grace - sw.latest%(grace/deadlinesPerGrace+1)
	for deadline, entry := range deadlines {
		if deadline > newest { // It was set by a clock that was ahead.
			delete(deadlines, deadline)
			deadlines[newest] = max(deadlines[newest], entry)
		}
	}
	if sw.lastDelete != "" {
		deadlines[newest] = c.lease.at.entry
	}
	var through uint64
	for deadline, entry := range deadlines {
		if deadline <= sw.now {
			through = max(through, entry)
		}
	}
	if through > 0 {
		c.lease.do("HSET", c.keys.marker(), "overdue", through)
	}
	maps.DeleteFunc(deadlines, func(deadline int64, _ uint64) bool { return deadline <= sw.now })
	if len(deadlines) == 0 {
		c.lease.do("HDEL", c.keys.marker(), "erasures")
		return nil
	}
	encoded, _ := json.Marshal(deadlines) // It has only numbers.
	c.lease.do("HSET", c.keys.marker(), "erasures", encoded)
	return nil
}

// forgetCulprits removes the old names among the refusals. A guard's reason may have a name
// too, and is as old as its newest culprit.
func (c *compactor) forgetCulprits(ctx context.Context, sw *sweep) error {
	fields, err := c.set.readHash(ctx, c.keys.refusals())
	recent := map[string]bool{}
	for field, value := range fields {
		guard, place, _ := strings.Cut(field, ":")
		if place == "" || place == "reason" {
			continue
		}
		digits, _, _ := strings.Cut(value, " ")
		if at, _ := strconv.ParseInt(digits, 10, 64); sw.now-at < c.Tuning.FileGrace.Microseconds() {
			recent[guard] = true
		} else {
			c.lease.do("HDEL", c.keys.refusals(), field)
		}
	}
	for field := range fields {
		if guard, isReason := strings.CutSuffix(field, ":reason"); isReason && !recent[guard] {
			c.lease.do("HDEL", c.keys.refusals(), field)
		}
	}
	return err
}
