package banpage

import (
	"encoding/binary"
	"maps"
	"slices"

	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

// Encode returns the page of some entries, which are in order. Equal entries give alike pages.
func (f Format) Encode(stamp uint64, entries []ban.Hashed) string {
	var w pageWriter
	// An import's keys lie all over memory, and a loop this short fetches many at once.
	for _, e := range entries {
		w.tagged[e.Key.Tag()]++
	}
	var filtered []ban.Hash
	for i, e := range entries {
		switch {
		case f.Filtered(e.Entry):
			filtered = append(filtered, e.Hash)
		case f.Bare(e.Entry):
			w.addToBlock(e.Entry)
		default:
			w.addToRun(e.Entry)
		}
		if w.block != nil && (i+1 == len(entries) || entries[i+1].Hash != e.Hash) {
			w.endBlock()
		}
	}
	runs, notes := make([]byte, 0, 64+4*w.inRuns), make([]*ban.Note, 0, w.inRuns)
	for _, run := range w.runs {
		runs, notes = run.appendTo(runs, notes)
	}
	buf := make([]byte, 0, 256+len(runs)+len(w.blocks))
	buf = appendNotes(binary.LittleEndian.AppendUint64(append(buf, pageVersion), stamp), notes)
	buf = append(binary.AppendUvarint(append(buf, runs...), w.blockCount), w.blocks...)
	buf = newFilter(filtered, f.ErrorRate).Append(buf)
	return string(wire.Seal(buf, 0))
}

type pageWriter struct {
	// runs is in the order of their forms. They have inRuns entries.
	runs   []*runWriter
	inRuns int
	// tagged counts the entries of each tag that has no run yet.
	tagged [ban.TagDevice + 1]int

	// block is each source's ids at the present hash.
	block      map[string][]uint64
	blocks     []byte
	blockCount uint64
}

// mostReserved is for a bitmap's page, most of whose entries go to blocks.
const mostReserved = pageWeight

func (w *pageWriter) addToRun(e ban.Entry) {
	var n numbers
	form := n.split(e.Key)
	i := 0
	for i < len(w.runs) && w.runs[i].form < form {
		i++
	}
	if i == len(w.runs) || w.runs[i].form != form {
		w.runs = slices.Insert(w.runs, i, newRunWriter(form, min(w.tagged[form.tag()], mostReserved)))
		w.tagged[form.tag()] = 0
	}
	w.runs[i].add(e, &n)
	w.inRuns++
}

func (w *pageWriter) addToBlock(e ban.Entry) {
	if w.block == nil {
		w.block = map[string][]uint64{}
	}
	id, _ := e.Key.Number()
	w.block[e.Source] = append(w.block[e.Source], id)
}

func (w *pageWriter) endBlock() {
	for _, source := range slices.Sorted(maps.Keys(w.block)) {
		ids := w.block[source]
		// Two blocks share a hash only by chance.
		if len(ids) >= fewestInBlock && ids[0]/blockIDs == ids[len(ids)-1]/blockIDs {
			w.blocks = encodeBlock(w.blocks, source, ids)
			w.blockCount++
			continue
		}
		note := bareNote(source)
		for _, id := range ids {
			w.addToRun(ban.Entry{Key: ban.NumberKey(id), Note: note})
		}
	}
	w.block = nil
}
