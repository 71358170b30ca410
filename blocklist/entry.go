package blocklist

import (
	"cmp"
	"time"

	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

// Kind is what a value names.
type Kind string

const (
	// IP values are an IPv4 or IPv6 address, a CIDR, or a range as FIRST-LAST.
	// ::ffff:192.0.2.1 is 192.0.2.1.
	IP Kind = "ip"
	// User and Device values are 1 to 256 exact bytes.
	User   Kind = "user"
	Device Kind = "device"
)

// Action is what an entry does, or what an [Event] did.
type Action string

const (
	Ban   Action = "ban"
	Allow Action = "allow"
	// Remove and Imported are only in the history.
	Remove   Action = "remove"
	Imported Action = "import"
)

// Entry is a ban or an allowance. A list has one for each kind, value and source.
type Entry struct {
	Kind  Kind
	Value string
	// Action is [Ban] or [Allow].
	Action Action
	// Source and Operator have up to 128 bytes, and Reason up to 512.
	Source, Reason, Operator string
	// Created and Expires are kept to the millisecond. A zero Expires is never.
	Created, Expires time.Time
}

func entryOf(e ban.Entry) Entry {
	return Entry{Kind(e.Key.Kind()), e.Key.Value(), Action(e.Action), e.Source, e.Reason, e.Operator, timeOf(e.Created), timeOf(e.Expires)}
}

func entriesOf(hashed []ban.Hashed) (entries []Entry) {
	for _, e := range hashed {
		entries = append(entries, entryOf(e.Entry))
	}
	return entries
}

func timeOf(ms int64) time.Time {
	if ms == 0 || ms == ban.Never {
		return time.Time{}
	}
	return time.UnixMilli(ms).UTC()
}

// byValue is the order in which people like to read entries.
func byValue(a, b ban.Hashed) int {
	if a.Key.Kind() == ban.IP && b.Key.Kind() == ban.IP {
		aFirst, aLast := a.Key.Bounds()
		bFirst, bLast := b.Key.Bounds()
		return cmp.Or(aFirst.Compare(bFirst), bLast.Compare(aLast), cmp.Compare(a.Source, b.Source))
	}
	return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Source, b.Source))
}
