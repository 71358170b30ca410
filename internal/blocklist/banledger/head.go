package banledger

import (
	"encoding/binary"
	"slices"

	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

const version = 1

// Origin is the state of the list that a ledger has reached. It is zero for no list.
type Origin struct {
	Identity int64
	Epoch    string
	Seq      int64
	SeqToken string
}

// Head is all of a ledger but its pages.
type Head struct {
	// Lineage is random. It tells a ledger from one that has replaced it after a loss.
	Lineage uint64
	// Stamp is the latest that was issued. If it is past Settled, a revision is half
	// stored, or provisional.
	Stamp, Settled int64
	Origin
	// AllowanceEnds is when the first allowance expires.
	AllowanceEnds int64
	// Allowed is a few ranges that together hold every allowed address, and perhaps more.
	Allowed []ban.Key
}

// TokenBytes is how much of a stored head tells it from any other.
const TokenBytes = 9

// EncodeHead returns the head, and a checksum of each page.
func (l *Ledger) EncodeHead(token uint64) string {
	buf := binary.LittleEndian.AppendUint64([]byte{version}, token)
	buf = binary.LittleEndian.AppendUint64(buf, l.Lineage)
	for _, n := range []int64{l.Stamp, l.Settled, l.AllowanceEnds, l.Identity, l.Seq} {
		buf = binary.AppendVarint(buf, n)
	}
	buf = wire.AppendBytes(wire.AppendBytes(buf, l.Epoch), l.SeqToken)
	buf = binary.AppendUvarint(buf, uint64(len(l.Allowed)))
	for _, key := range l.Allowed {
		buf = wire.AppendBytes(buf, string(key))
	}
	for _, page := range l.Pages {
		buf = binary.LittleEndian.AppendUint64(buf, page.Sum())
	}
	return string(wire.Seal(buf, 0))
}

// DecodeHead is the inverse of [Ledger.EncodeHead].
func DecodeHead(stored string) (h Head, sums [PageCount]uint64, err error) {
	r, err := wire.Open([]byte(stored), version)
	if err != nil {
		return h, sums, err
	}
	r.Uint64()
	h.Lineage = r.Uint64()
	h.Stamp, h.Settled, h.AllowanceEnds, h.Identity, h.Seq = r.Varint(), r.Varint(), r.Varint(), r.Varint(), r.Varint()
	h.Epoch, h.SeqToken = string(r.Bytes()), string(r.Bytes())
	for range r.Count(len(stored)) {
		key := ban.Key(r.Bytes())
		if !key.Valid() {
			r.Fail()
		}
		h.Allowed = append(h.Allowed, key)
	}
	for i := range sums {
		sums[i] = r.Uint64()
	}
	return h, sums, r.Close()
}

// StandsAlone reports whether a change to a key's entries can affect only the records of
// that very key. covering is the entries that cover it now.
func (h *Head) StandsAlone(key ban.Key, covering []ban.Entry) bool {
	for _, e := range covering {
		if e.Action == ban.Allow && e.Key == key || e.Action == ban.Ban && e.Key != key {
			return false
		}
	}
	if !key.IsRange() {
		return true
	}
	_, aligned := key.Range().Prefix()
	return aligned && !slices.ContainsFunc(h.Allowed, key.Overlaps)
}

// hulls returns a few ranges that hold all the addresses of some keys.
func hulls(keys []ban.Key) (hulls []ban.Key) {
	const perFamily = 128
	var v4, v6 []ban.Key
	for _, key := range ban.NewSet(keys).Ranges() {
		if first, _ := key.Bounds(); first.Is4() {
			v4 = append(v4, key)
		} else {
			v6 = append(v6, key)
		}
	}
	for _, family := range [][]ban.Key{v4, v6} {
		for run := range slices.Chunk(family, len(family)/perFamily+1) {
			first, _ := run[0].Bounds()
			_, last := run[len(run)-1].Bounds()
			hulls = append(hulls, ban.RangeKey(first, last))
		}
	}
	return hulls
}
