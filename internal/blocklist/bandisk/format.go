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

const version = 1

// List is a list as a mirror has it.
type List struct {
	Index *banindex.Index
	// Record is zero for the default list before its first change.
	Record bansql.Record
	Hasher ban.Hasher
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
	Head bansql.Head
}

// Each file starts with the token of what it adds to: the changes with the
// snapshot's, and the confirmation with the changes'.
func begin(token string) []byte { return wire.AppendBytes([]byte{version}, token) }

func open(data []byte) (r wire.Reader, token string, err error) {
	r, err = wire.Open(data, version)
	return r, string(r.Bytes()), err
}

func appendState(buf []byte, token string, c List) []byte {
	buf = binary.AppendVarint(wire.AppendBytes(buf, token), c.Confirmed.UnixMilli())
	buf = binary.AppendVarint(wire.AppendBytes(buf, c.Epoch), c.Revision)
	buf = binary.AppendVarint(wire.AppendBytes(buf, c.At.Token), c.At.Seq)
	buf = binary.AppendVarint(wire.AppendBytes(buf, c.Head.Token), c.Head.Revision)
	return wire.AppendBytes(buf, banpage.EncodeEvent(banpage.Event{Verdicts: c.Index.Changes()}))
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
	event, err := banpage.DecodeEvent(string(r.Bytes()))
	if err != nil {
		return s, err
	}
	s.changes = event.Verdicts
	return s, r.Close()
}

func encodeSnapshot(token string, c List) []byte {
	buf := wire.AppendBytes(binary.AppendVarint(begin(token), c.Record.Identity), c.Record.Settings)
	var blocks byte
	if c.Hasher.Blocks {
		blocks = 1
	}
	buf = wire.AppendBytes(append(buf, blocks), c.Index.AppendLoaded(nil))
	return wire.Seal(appendState(buf, token, c), 0)
}

// decodeSnapshot returns a List to which its state has yet to be applied.
func decodeSnapshot(data []byte) (c List, s state, err error) {
	r, _, err := open(data)
	if err != nil {
		return c, s, err
	}
	c.Record = bansql.Record{Identity: r.Varint(), Settings: string(r.Bytes())}
	c.Hasher = ban.Hasher{Seed: uint64(c.Record.Identity), Blocks: r.Byte() == 1}
	if c.Index, err = banindex.Decode(r.Bytes(), c.Hasher); err != nil {
		return c, s, err
	}
	s, err = readState(&r)
	return c, s, err
}

func encodeChanges(snapshot, token string, c List) []byte {
	return wire.Seal(appendState(begin(snapshot), token, c), 0)
}

func decodeChanges(data []byte) (snapshot string, s state, err error) {
	r, snapshot, err := open(data)
	if err != nil {
		return "", s, err
	}
	s, err = readState(&r)
	return snapshot, s, err
}

func encodeConfirmation(token string, at time.Time) []byte {
	return wire.Seal(binary.AppendVarint(begin(token), at.UnixMilli()), 0)
}

// decodeConfirmation returns zeros for one that is unreadable, as after a power cut.
// The copy then only seems older than it is.
func decodeConfirmation(data []byte) (token string, at time.Time) {
	r, token, err := open(data)
	if err != nil {
		return "", time.Time{}
	}
	return token, time.UnixMilli(r.Varint())
}
