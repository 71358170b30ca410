package banpage

import (
	"encoding/binary"

	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

// Event is an item of a list's feed.
type Event struct {
	// Verdicts is what each changed key's own entries now add up to. Being a
	// state and not a change, it may be applied to a scan from any later moment.
	Verdicts []KeyVerdict
	// Reload says that more has changed than Verdicts tells.
	Reload bool
	// Revision is the history of a list that has no SQL. Its Number is not stored here.
	ban.Revision
}

// KeyVerdict is the verdict of one key's own entries.
type KeyVerdict struct {
	Key ban.Key
	ban.Verdict
}

const reloadFlag, importFlag, renewedFlag = 1, 2, 4

const eventVersion = 1

// EncodeEvent returns an event's bytes.
func EncodeEvent(e Event) string {
	buf := []byte{eventVersion, 0}
	if e.Reload {
		buf[1] |= reloadFlag
	}
	buf = binary.AppendUvarint(buf, uint64(len(e.Verdicts)))
	for _, v := range e.Verdicts {
		buf = appendExpiry(appendExpiry(wire.AppendBytes(buf, string(v.Key)), v.BanUntil), v.AllowUntil)
	}
	buf = appendRecords(wire.AppendBytes(binary.AppendVarint(buf, e.Time), e.Caller), e.Changes)
	if i := e.Import; i != nil {
		buf[1] |= importFlag
		buf = wire.AppendBytes(wire.AppendBytes(wire.AppendBytes(buf, i.Source), i.Reason), i.Operator)
		for _, count := range []int{i.Added, i.Changed, i.Removed} {
			buf = binary.AppendUvarint(buf, uint64(count))
		}
		if i.Renewed > 0 {
			buf[1] |= renewedFlag
			buf = binary.AppendUvarint(buf, uint64(i.Renewed))
		}
	}
	return string(wire.Seal(buf, 0))
}

// DecodeEvent is the inverse of EncodeEvent, but leaves the changes unhashed.
func DecodeEvent(stored string) (e Event, err error) {
	r, err := open(stored, eventVersion)
	if err != nil {
		return e, err
	}
	flags := r.Byte()
	e.Reload = flags&reloadFlag != 0
	for range r.count() {
		e.Verdicts = append(e.Verdicts, KeyVerdict{r.key(), ban.Verdict{BanUntil: r.expiry(), AllowUntil: r.expiry()}})
	}
	e.Time, e.Caller = r.Varint(), r.text()
	notes := r.notes()
	for range r.count() {
		e.Changes = append(e.Changes, ban.Hashed{Entry: ban.Entry{Key: r.key(), Note: pick(&r, notes)}})
	}
	if flags&importFlag != 0 {
		e.Import = &ban.Import{
			Source: r.text(), Reason: r.text(), Operator: r.text(),
			Added: int(r.Uvarint()), Changed: int(r.Uvarint()), Removed: int(r.Uvarint()),
		}
		if flags&renewedFlag != 0 {
			e.Import.Renewed = int(r.Uvarint())
		}
	}
	return e, r.Close()
}
