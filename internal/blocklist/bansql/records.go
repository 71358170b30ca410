package bansql

import (
	"encoding/binary"

	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

// The kinds of a list's records in a backup. They name no hash, table or dialect;
// docs/internals/backups.md has their bytes.
const (
	revisionRecord = 1
	changeRecord   = 2
	entryRecord    = 3
)

// savedRevision is a revision without its changes.
type savedRevision struct {
	ban.Head
	request ban.Request
	// imported is set for a staged import. Any other revision has only summary.Changed.
	imported bool
	summary  ban.Import
}

func appendTexts(buf []byte, texts ...string) []byte {
	for _, text := range texts {
		buf = wire.AppendBytes(buf, text)
	}
	return buf
}

func appendNumbers(buf []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		buf = binary.AppendVarint(buf, n)
	}
	return buf
}

func (r savedRevision) appendRecord(buf []byte) []byte {
	imported, s := int64(0), r.summary
	if r.imported {
		imported = 1
	}
	buf = appendNumbers(append(buf, revisionRecord), r.Revision, r.request.Time, imported, int64(s.Added), int64(s.Changed), int64(s.Removed))
	return appendTexts(buf, r.Token, r.request.ID, r.request.Digest, r.request.Caller, s.Source, s.Reason, s.Operator)
}

func readRevision(from *wire.Reader) (r savedRevision) {
	s := &r.summary
	r.Revision, r.request.Time, r.imported = from.Varint(), from.Varint(), from.Varint() != 0
	s.Added, s.Changed, s.Removed = int(from.Varint()), int(from.Varint()), int(from.Varint())
	for _, text := range []*string{&r.Token, &r.request.ID, &r.request.Digest, &r.request.Caller, &s.Source, &s.Reason, &s.Operator} {
		*text = string(from.Bytes())
	}
	return r
}

func appendSavedEntry(buf []byte, e ban.Entry) []byte {
	buf = appendTexts(buf, string(e.Key.Kind()), e.Key.Value(), string(e.Action), e.Source, e.Reason, e.Operator)
	return appendNumbers(buf, e.Created, e.Expires)
}

func readSavedEntry(from *wire.Reader) ban.Entry {
	text := func() string { return string(from.Bytes()) }
	key, err := ban.ParseKey(ban.Kind(text()), text())
	note := &ban.Note{Action: ban.Action(text()), Source: text(), Reason: text(), Operator: text(), Created: from.Varint(), Expires: from.Varint()}
	if err != nil || note.Action != ban.Ban && note.Action != ban.Allow && note.Action != ban.Remove {
		from.Fail()
	}
	return ban.Entry{Key: key, Note: note}
}
