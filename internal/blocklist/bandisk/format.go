package bandisk

import (
	"encoding/binary"
	"time"

	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/blocklist/banindex"
	"github.com/redoubt/redoubt/internal/blocklist/banpage"
	"github.com/redoubt/redoubt/internal/blocklist/banredis"
	"github.com/redoubt/redoubt/internal/blocklist/bansql"
)

// A snapshot that has lost lists is of versionWithLost. All other files are of version.
const version, versionWithLost = 1, 2

// List is a list as a mirror has it.
type List struct {
	Index *banindex.Index
	// Record is zero for the default list before its first change.
	Record bansql.Record
	// Lost is the lists that had the name between the first mirror's and a successor's.
	Lost banindex.Stack
	Progress
	// Confirmed is when it was last known to be current, by this machine's clock.
	Confirmed time.Time
}

// Progress is how far a list had been followed. Its index may have later changes too.
type Progress struct {
	// Epoch, At and Revision are those of the feed in Redis.
	Epoch    string
	At       banredis.Position
	Revision int64
	// Head is the revision from which SQL can be followed, or is zero.
	Head ban.Head
}

// Each file starts with the token of what it adds to: the changes with the
// snapshot's, and the confirmation with the changes'.
func begin(version byte, token string) []byte { return wire.AppendBytes([]byte{version}, token) }

func open(data []byte, version byte) (r wire.Reader, token string, err error) {
	r, err = wire.Open(data, version)
	return r, string(r.Bytes()), err
}

func appendState(buf []byte, token string, list List) []byte {
	buf = binary.AppendVarint(wire.AppendBytes(buf, token), list.Confirmed.UnixMilli())
	buf = binary.AppendVarint(wire.AppendBytes(buf, list.Epoch), list.Revision)
	buf = binary.AppendVarint(wire.AppendBytes(buf, list.At.Token), list.At.Seq)
	buf = binary.AppendVarint(wire.AppendBytes(buf, list.Head.Token), list.Head.Revision)
	return appendChanges(buf, list.Index)
}

func appendChanges(buf []byte, index *banindex.Index) []byte {
	return wire.AppendBytes(buf, banpage.EncodeEvent(banpage.Event{Verdicts: index.Changes()}))
}

func readChanges(r *wire.Reader) ([]banpage.KeyVerdict, error) {
	event, err := banpage.DecodeEvent(string(r.Bytes()))
	return event.Verdicts, err
}

// state is all that has happened to a list since it was loaded.
type state struct {
	token string
	Progress
	confirmed time.Time
	changes   []banpage.KeyVerdict
}

// readState reads the end of a file.
func readState(r *wire.Reader) (s state, err error) {
	s.token, s.confirmed = string(r.Bytes()), time.UnixMilli(r.Varint())
	s.Epoch, s.Revision = string(r.Bytes()), r.Varint()
	s.At.Token, s.At.Seq = string(r.Bytes()), r.Varint()
	s.Head.Token, s.Head.Revision = string(r.Bytes()), r.Varint()
	if s.changes, err = readChanges(r); err != nil {
		return s, err
	}
	return s, r.Close()
}

func encodeSnapshot(token string, list List) []byte {
	buf := begin(version, token)
	if len(list.Lost) > 0 {
		buf = appendLost(begin(versionWithLost, token), list.Lost)
	}
	buf = wire.AppendBytes(binary.AppendVarint(buf, list.Record.Identity), list.Record.Settings)
	var blocks byte
	if list.Index.Hasher().Blocks {
		blocks = 1
	}
	buf = wire.AppendBytes(append(buf, blocks), list.Index.AppendLoaded(nil))
	return wire.Seal(appendState(buf, token, list), 0)
}

// decodeSnapshot returns a List to which its state has yet to be applied.
func decodeSnapshot(data []byte) (list List, s state, err error) {
	var r wire.Reader
	if len(data) > 0 && data[0] == versionWithLost {
		r, _, err = open(data, versionWithLost)
		if err == nil {
			list.Lost, err = readLost(&r)
		}
	} else {
		r, _, err = open(data, version)
	}
	if err != nil {
		return list, s, err
	}
	list.Record = bansql.Record{Identity: r.Varint(), Settings: string(r.Bytes())}
	hasher := ban.Hasher{Seed: uint64(list.Record.Identity), Blocks: r.Byte() == 1}
	if list.Index, err = banindex.Decode(r.Bytes(), hasher); err != nil {
		return list, s, err
	}
	s, err = readState(&r)
	return list, s, err
}

func appendLost(buf []byte, lost banindex.Stack) []byte {
	buf = binary.AppendUvarint(buf, uint64(len(lost)))
	for _, index := range lost {
		buf = binary.AppendUvarint(buf, index.Hasher().Seed)
		buf = appendChanges(wire.AppendBytes(buf, index.AppendLoaded(nil)), index)
	}
	return buf
}

func readLost(r *wire.Reader) (lost banindex.Stack, err error) {
	for range r.Count(len(r.Rest())) {
		hasher := ban.Hasher{Seed: r.Uvarint()}
		index, err := banindex.Decode(r.Bytes(), hasher)
		if err != nil {
			return nil, err
		}
		changes, err := readChanges(r)
		if err != nil {
			return nil, err
		}
		index.Update(changes)
		lost = append(lost, index)
	}
	return lost, nil
}

func encodeChanges(snapshot, token string, list List) []byte {
	return wire.Seal(appendState(begin(version, snapshot), token, list), 0)
}

func decodeChanges(data []byte) (snapshot string, s state, err error) {
	r, snapshot, err := open(data, version)
	if err != nil {
		return "", s, err
	}
	s, err = readState(&r)
	return snapshot, s, err
}

func encodeConfirmation(token string, at time.Time) []byte {
	return wire.Seal(binary.AppendVarint(begin(version, token), at.UnixMilli()), 0)
}

// decodeConfirmation returns zeros for one that is unreadable, as after a power cut.
// The list then only seems older than it is.
func decodeConfirmation(data []byte) (token string, at time.Time) {
	r, token, err := open(data, version)
	if err != nil {
		return "", time.Time{}
	}
	return token, time.UnixMilli(r.Varint())
}
