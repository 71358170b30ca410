package page

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/redoubt/redoubt/internal/series/chunk"
	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/point"
)

// plainHead is what the model keeps of a series.
type plainHead struct {
	directory []byte
	points    []point.Point
	commit    layout.Commit
}

// trial drives a page and a model of it with one seed. blocks stands for Redis.
type trial struct {
	*testing.T
	*rand.Rand
	editor    *Editor
	model     [Size]plainHead
	stored    *Manifest
	blocks    map[uint64][]byte
	issued    map[uint64]bool
	footprint int64
	now       int64
	entry     uint64
}

func newTrial(t *testing.T, seed uint64) *trial {
	return &trial{T: t, Rand: rand.New(rand.NewPCG(seed, 0)), editor: New().Edit(), stored: New(), blocks: map[uint64][]byte{}, issued: map[uint64]bool{}}
}

func (tr *trial) check(err error) {
	tr.Helper()
	if err != nil {
		tr.Fatal(err)
	}
}

// scrape gives one in every few series n new points, as a fold does.
func (tr *trial) scrape(every, n int) {
	tr.entry++
	for slot := tr.IntN(every); slot < Size; slot += every {
		h, points := &tr.model[slot], make([]point.Point, n)
		for i := range points {
			points[i] = point.Point{Time: tr.now + int64(10*i+slot%3), Value: tr.Float64()}
		}
		h.points, h.commit = append(h.points, points...), layout.Commit{Folded: tr.entry}
		if points[0].Time > tr.editor.Slots[slot].Latest {
			tr.editor.Append(slot, chunk.Encode(points), h.commit)
		} else {
			tr.replace(slot)
		}
	}
	tr.now += int64(10 * n)
}

func (tr *trial) replace(slot int) {
	h := tr.model[slot]
	tr.editor.Replace(slot, &layout.Head{Commit: h.commit, Tail: chunk.EncodeAll(nil, h.points), Expired: point.Never}, h.directory)
}

// edit changes some neighbouring series in every way that a head can change.
func (tr *trial) edit() {
	first := tr.IntN(Size)
	for slot := first; slot < min(Size, first+1<<tr.IntN(8)); slot++ {
		h := &tr.model[slot]
		h.points, h.directory = slices.Clone(h.points[len(h.points)*tr.IntN(3)/2:]), nil
		if tr.IntN(3) == 0 {
			h.directory = fmt.Append(nil, "directory ", tr.Uint64())
			h.commit.Partial, h.commit.Through = tr.entry+1, -tr.now
		}
		tr.replace(slot)
	}
}

// merge takes each block for damaged with the given odds.
func (tr *trial) merge(m Merge, odds float64) {
	if len(m.Blocks) == 0 {
		return
	}
	contents := make([]*Content, len(m.Blocks))
	for i, b := range m.Blocks {
		if tr.Float64() >= odds {
			contents[i] = tr.open(b)
		}
	}
	tr.editor.Absorb(m, contents)
}

func (tr *trial) open(b Block) *Content {
	content, err := b.Open(tr.blocks[b.Number])
	tr.check(err)
	return content
}

// flush stores the changes, and goes on from the stored manifest.
func (tr *trial) flush() {
	u, changed := tr.editor.Flush()
	if !changed {
		return
	}
	for _, b := range u.Put {
		if tr.issued[b.Number] {
			tr.Fatalf("block number %d was used twice", b.Number)
		}
		tr.blocks[b.Number], tr.issued[b.Number] = b.Data, true
	}
	for _, b := range u.Drop {
		delete(tr.blocks, b.Number)
	}
	m, err := Parse(u.Manifest)
	tr.check(err)
	dropped := slices.DeleteFunc(slices.Concat(tr.stored.runs...), func(b Block) bool { return tr.blocks[b.Number] != nil })
	if superseded := slices.Collect(tr.stored.Superseded(m)); !slices.Equal(superseded, dropped) {
		tr.Fatalf("%v are superseded, and %v were dropped", superseded, dropped)
	}
	tr.stored, _ = Parse(u.Manifest) // The editor will change m.
	tr.footprint += u.Grown
	if m.Footprint() != tr.footprint {
		tr.Fatalf("the footprint is %d, and its changes add up to %d", m.Footprint(), tr.footprint)
	}
	listed := slices.Concat(m.runs...)
	if len(listed) != len(tr.blocks) {
		tr.Fatalf("%d blocks are stored, and %d listed", len(tr.blocks), len(listed))
	}
	for _, b := range listed {
		if b.Size > maxBlockSize && len(tr.slotsIn(b)) > 1 {
			tr.Fatalf("a block of several records has %d bytes", b.Size)
		}
	}
	tr.editor = m.Edit()
}

// slotsIn returns those that have a record in a block, whether or not it counts.
func (tr *trial) slotsIn(b Block) (slots []int) {
	var start uint32
	for slot, end := range tr.open(b).ends {
		if end > start {
			slots, start = append(slots, slot), end
		}
	}
	return slots
}

// compare reads a series from a time on, as a reader does.
func (tr *trial) compare(slot int, from int64) {
	var whole Record
	for b := range tr.editor.Blocks(slot, from) {
		record, err := tr.open(b).Record(slot)
		tr.check(err)
		whole.Extend(record)
	}
	whole.Extend(tr.editor.Pending(slot))
	got, err := chunk.Decode(nil, whole.Tail, point.Always)
	tr.check(err)
	want, early := tr.model[slot], func(p point.Point) bool { return p.Time < from }
	switch {
	case !slices.Equal(slices.DeleteFunc(got, early), slices.DeleteFunc(slices.Clone(want.points), early)):
		tr.Fatalf("slot %d has other points from %d on", slot, from)
	case from == math.MinInt64 && !bytes.Equal(whole.Directory, want.directory):
		tr.Fatalf("slot %d has directory %q, want %q", slot, whole.Directory, want.directory)
	case tr.editor.Slots[slot].Commit != want.commit:
		tr.Fatalf("slot %d has commit point %v, want %v", slot, tr.editor.Slots[slot].Commit, want.commit)
	}
}

func TestAPageMatchesItsModel(t *testing.T) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			tr, damageOdds := newTrial(t, seed), float64(seed%2)/5
			for range 150 {
				switch n := tr.IntN(16); {
				case n < 6:
					tr.scrape(1<<tr.IntN(8), 1+tr.IntN(1<<tr.IntN(6)))
				case n < 7:
					tr.edit()
				case n < 10:
					tr.merge(tr.editor.DueMerge(), damageOdds)
				case n < 11:
					tr.merge([]Merge{tr.editor.CleaningMerge(), tr.editor.SettlingMerge()}[tr.IntN(2)], damageOdds)
				default:
					tr.flush()
				}
				tr.compare(tr.IntN(Size), math.MinInt64)
				tr.compare(tr.IntN(Size), tr.Int64N(tr.now+1))
			}

			tr.merge(tr.editor.CleaningMerge(), 0)
			tr.flush()
			for slot := range Size {
				tr.compare(slot, math.MinInt64)
			}
			for _, b := range slices.Concat(tr.editor.runs...) {
				if held, live := tr.slotsIn(b), slices.Collect(b.live.all()); !slices.Equal(held, live) {
					t.Fatalf("after cleaning, a block has records of %v, and only %v count", held, live)
				}
			}
		})
	}
}

func TestSteadyFoldsKeepRunsFewAndRewriteLittle(t *testing.T) {
	const folds = 256
	tr, written := newTrial(t, 1), 0
	for range folds {
		tr.scrape(8, 4)
		tr.merge(tr.editor.DueMerge(), 0)
		written += tr.editor.PendingSize()
		tr.flush()
		if runs := len(tr.editor.runs); runs > 16 {
			t.Fatalf("the page has %d runs", runs)
		}
	}
	if stored := sizeOf(slices.Concat(tr.editor.runs...)); written > 8*stored {
		t.Errorf("%d bytes were written for %d that are stored", written, stored)
	}
}

func TestARecordTooLargeForABlockHasOneToItself(t *testing.T) {
	tr := newTrial(t, 1)
	tr.scrape(1, 1)
	for range 3 {
		tr.model[7].points = append(tr.model[7].points, tr.noise(chunk.MaxPoints)...)
	}
	tr.replace(7)
	tr.flush()
	for b := range tr.editor.Blocks(7, math.MinInt64) {
		if slots := tr.slotsIn(b); b.Size <= maxBlockSize || len(slots) != 1 {
			t.Errorf("its block has %d bytes and slots %v", b.Size, slots)
		}
	}
	for slot := range Size {
		tr.compare(slot, math.MinInt64)
	}
}

func (tr *trial) noise(n int) []point.Point {
	points := make([]point.Point, n)
	for i := range points {
		points[i] = point.Point{Time: tr.now, Value: tr.Float64()}
		tr.now++
	}
	return points
}

func TestTheSeriesOfADamagedBlockTakeNoPointsUnread(t *testing.T) {
	tr := newTrial(t, 1)
	for range 2 {
		tr.scrape(1, 1)
		tr.flush()
	}
	tr.merge(tr.editor.SettlingMerge(), 1)
	tr.flush()
	if len(tr.blocks) != 2 || slices.ContainsFunc(tr.editor.Slots[:], func(s Slot) bool { return s.Latest != unknown }) {
		t.Errorf("%d of 2 blocks are left, and the first slot is %+v", len(tr.blocks), tr.editor.Slots[0])
	}
}
