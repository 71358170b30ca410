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
	batchRecord    = 4
	noteRecord     = 5
	renewalRecord  = 6
	importedRecord = 7
	retiredRecord  = 8
)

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

func (r storedRevision) appendRecord(buf []byte) []byte {
	s := r.summary
	buf = appendNumbers(append(buf, revisionRecord), r.Revision, r.request.Time, flag(r.weight > 0), int64(s.Added), int64(s.Changed), int64(s.Removed), int64(s.Renewed))
	return appendTexts(buf, r.Token, r.request.ID, r.request.Digest, r.request.Caller, s.Source, s.Reason, s.Operator)
}

// readRevision gives a batch the weight 1. Only a copy that replays it needs more, and a new copy starts after the last.
func readRevision(from *wire.Reader) (r storedRevision) {
	s := &r.summary
	r.Revision, r.request.Time, r.weight = from.Varint(), from.Varint(), from.Varint()
	s.Added, s.Changed, s.Removed, s.Renewed = int(from.Varint()), int(from.Varint()), int(from.Varint()), int(from.Varint())
	for _, text := range []*string{&r.Token, &r.request.ID, &r.request.Digest, &r.request.Caller, &s.Source, &s.Reason, &s.Operator} {
		*text = string(from.Bytes())
	}
	return r
}

func appendSavedKey(buf []byte, key ban.Key) []byte {
	return appendTexts(buf, string(key.Kind()), key.Value())
}

func readSavedKey(from *wire.Reader) ban.Key {
	key, err := ban.ParseKey(ban.Kind(from.Bytes()), string(from.Bytes()))
	if err != nil {
		from.Fail()
	}
	return key
}

func appendSavedNote(buf []byte, n *ban.Note) []byte {
	return appendNumbers(appendTexts(buf, string(n.Action), n.Source, n.Reason, n.Operator), n.Created, n.Expires)
}

func readSavedNote(from *wire.Reader) *ban.Note {
	text := func() string { return string(from.Bytes()) }
	n := &ban.Note{Action: ban.Action(text()), Source: text(), Reason: text(), Operator: text(), Created: from.Varint(), Expires: from.Varint()}
	if !knownAction(n.Action) {
		from.Fail()
	}
	return n
}
