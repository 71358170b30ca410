package blocklist

import (
	"context"
	"encoding/binary"
	"math"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

// Churn removes entries from all over a file, and a cut removes a run at its end. So a source
// remembers the last entries of its files, and a replacement is judged by what it does to those.

const (
	// tailEntries is how many a source remembers, of all its files together.
	tailEntries = 128
	// fewLines may be deleted from the end of any file by hand, and more from one of up to handKept
	// entries. A download as small as that arrives all at once.
	fewLines, handKept = 10, 1000
	// cutOdds is how much likelier than churn a cut must be. Churn that hits all entries alike
	// passes for a cut less than once in so many imports.
	cutOdds = 100_000
	// turnoverLasts is how long a feed is trusted to drop its last entries, after it last did so.
	turnoverLasts = 30 * 24 * time.Hour
)

// tail has the fingerprints of a file's last entries, from the last backwards.
type tail []uint32

func fingerprint(key ban.Key) uint32 { return uint32(xxhash.Sum64String(string(key))) }

func tailOf(entries []ban.Hashed) tail {
	t := make(tail, min(len(entries), tailEntries))
	for i := range t {
		t[i] = fingerprint(entries[len(entries)-1-i].Key)
	}
	return t
}

// isCutOff reports whether a cut explains the removals from a tail far better than churn does, which
// takes each entry with some chance. An entry may outlive a cut, by having moved up in the file.
func (t tail) isCutOff(removed map[uint32]bool, churn float64) bool {
	const outlives = 0.1 // As often as it would outlive churn alone.
	odds, gone := 0.0, 0
	for _, entry := range t {
		if !removed[entry] {
			odds += math.Log(outlives)
			continue
		}
		odds, gone = odds+math.Log((1-outlives*(1-churn))/churn), gone+1
		if gone > fewLines && odds > math.Log(cutOdds) {
			return true
		}
	}
	return false
}

// wasRewritten reports whether a tail ends in more new entries than a cut would happen upon, if
// they have some share of the file. The very last does not count, since a cut may have made it.
func (t tail) wasRewritten(added map[uint32]bool, share float64) bool {
	odds := 1.0
	for i := 1; i < len(t) && added[t[i]] && odds <= cutOdds; i++ {
		odds /= share
	}
	return odds > cutOdds
}

// tails is what a source remembers of the last import of its files.
type tails struct {
	files   []tail
	entries int
	// turnedOver is when the end of a file last went as part of the feed's churn, as it does if
	// the newest come first. The order of such a feed is no evidence.
	turnedOver int64
}

const tailsVersion = 1

func (t tails) encode() string {
	buf := binary.AppendVarint(binary.AppendVarint([]byte{tailsVersion}, int64(t.entries)), t.turnedOver)
	for _, file := range t.files {
		buf = binary.AppendUvarint(buf, uint64(len(file)))
		for _, entry := range file {
			buf = binary.LittleEndian.AppendUint32(buf, entry)
		}
	}
	return string(wire.Seal(buf, 0))
}

// decodeTails returns no tails for a record that it cannot read.
func decodeTails(record string) (t tails) {
	r, err := wire.Open([]byte(record), tailsVersion)
	if err != nil {
		return tails{}
	}
	t.entries, t.turnedOver = int(r.Varint()), r.Varint()
	for len(r.Rest()) > 0 {
		file := make(tail, r.Count(tailEntries))
		for i := range file {
			file[i] = r.Uint32()
		}
		t.files = append(t.files, file)
	}
	return t
}

// endChanges tells which entries of the old tails a replacement removes, and which of the new ones it adds.
type endChanges struct{ removed, added map[uint32]bool }

// watchEnds returns no maps unless there are tails to compare.
func (im *Import) watchEnds() endChanges {
	if !im.options.Replace || len(im.files) == 0 || len(im.before.files) != len(im.files) {
		return endChanges{}
	}
	c := endChanges{map[uint32]bool{}, map[uint32]bool{}}
	for i, f := range im.files {
		for _, entry := range im.before.files[i] {
			c.removed[entry] = false
		}
		for _, entry := range f.tail {
			c.added[entry] = false
		}
	}
	return c
}

func markIfWatched(watched map[uint32]bool, entries ...ban.Hashed) {
	for i := 0; watched != nil && i < len(entries); i++ {
		entry := fingerprint(entries[i].Key)
		if _, ok := watched[entry]; ok {
			watched[entry] = true
		}
	}
}

func (im *Import) recallTails(ctx context.Context) {
	if len(im.files) == 0 {
		return
	}
	ctx, cancel := peer.Hurry(ctx)
	defer cancel()
	im.before = decodeTails(im.list.db.failFast.Tails(ctx, im.list.name, im.note.Source))
}

// compareTails marks the files that have lost their ends, unless that is the feed's way. An import
// that is forced, and adds as well as removes, teaches that it is.
func (im *Import) compareTails(ends endChanges) {
	r, now, removed := &im.report, im.note.Created, ends.removed
	if removed == nil {
		return
	}
	churn, newShare := float64(r.Removed)/float64(im.had()), float64(r.Added)/float64(len(im.entries))
	turnsOver := im.before.turnedOver != 0 && now-im.before.turnedOver < turnoverLasts.Milliseconds()
	for i, t := range im.before.files {
		f := &im.files[i]
		cutOff := t.isCutOff(removed, churn) && !f.tail.wasRewritten(ends.added, newShare)
		trickles := len(t) > 0 && removed[t[0]] && r.Removed <= fewLines
		if turnsOver && (cutOff || trickles) || cutOff && im.options.Force && !im.mostlyRemoves() {
			im.before.turnedOver = now
		}
		f.lostTail = cutOff && !turnsOver && (im.had() > handKept || f.symptom != "")
	}
}

// noteTails follows a commit. A small addition to a source says nothing of how its feed ends.
func (im *Import) noteTails(ctx context.Context) {
	if len(im.files) == 0 || !im.options.Replace && 2*len(im.entries) < im.before.entries {
		return
	}
	after := tails{entries: len(im.entries), turnedOver: im.before.turnedOver}
	for _, f := range im.files[:min(len(im.files), tailEntries)] {
		after.files = append(after.files, f.tail[:min(len(f.tail), tailEntries/len(im.files))])
	}
	im.list.db.failFast.NoteTails(ctx, im.list.name, im.note.Source, after.encode())
}
