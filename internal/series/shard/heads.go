package shard

import (
	"context"
	"errors"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/page"
)

// headRead is a series' head to read, and then that head or its damage.
type headRead struct {
	ref uint32
	id  labels.ID
	// from is the first time that matters. The head may say nothing of earlier ones.
	from int64

	head   layout.Head
	damage *keyError
	// keyedSize is the bytes of a head that has a key to itself.
	keyedSize int

	// For a head in a page: its manifest, and what a compactor has yet to store.
	manifest *page.Manifest
	pending  page.Record
	// blocks has those of its page that are being fetched.
	blocks []*blockRead
}

// fail leaves an empty head, for a delete of the whole series to start from.
func (r *headRead) fail(damage *keyError) {
	commit := r.head.Commit
	r.head, r.damage = layout.NewHead(), damage
	r.head.Commit = commit
}

// keyError is a key that is missing or wrong. A reader must see it twice to call it
// damage, since a fold may have replaced the key meanwhile.
type keyError struct {
	key string
	err error
}

// damagedHead names the delete that would remove the damage.
func (s *Shard) damagedHead(id labels.ID, e *keyError) error {
	return fault.Damagedf("%s: series %s: key %s: %w; restore it from a backup, or delete the series", s, id, e.key, e.err)
}

// headKey returns the key at which a series' head starts.
func (s *Shard) headKey(ref uint32) string {
	if ref < s.keyed.Load() {
		return s.keys.head(ref)
	}
	return s.keys.manifest(pageOf(ref))
}

func pageOf(ref uint32) int { return int(ref / page.Size) }
func slotOf(ref uint32) int { return int(ref % page.Size) }

// readStrings returns the log's position and, from the same instant, the first of some
// strings: at least one, and fewer than all if they are large. Its error is errStale if a
// series may have left since the revision named, which may be zero.
func (s *Shard) readStrings(ctx context.Context, named revision, keys []string) (position, []string, error) {
	keys = append([]string{s.keys.revisions()}, keys[:min(len(keys), maxCallItems)]...)
	r, err := s.run(ctx, s.call(snapshotScript, keys, maxCallBytes, named.number, named.token))
	if err != nil {
		return position{}, nil, err
	}
	at := r.position()
	at.lease = r.text()
	s.keyed.Store(at.keyed)
	return at, r, nil
}

// readHeads fills in the first reads, which are in order of ref, as they were at the
// position that it returns. It also returns how many. It asks again if the heads turn out
// not to be where this process last saw them.
func (s *Shard) readHeads(ctx context.Context, named revision, reads []*headRead) (position, int, error) {
	for {
		keyed := s.keyed.Load()
		if reads[0].ref >= keyed {
			at, n, err := s.readManifests(ctx, named, reads)
			if err != nil {
				return at, 0, err
			}
			if reads[0].ref >= at.keyed {
				return at, n, s.assembleHeads(ctx, reads[:n], s.Cache)
			}
			continue
		}
		n := 1
		for n < len(reads) && reads[n].ref < keyed {
			n++
		}
		at, n, err := s.readKeyedHeads(ctx, named, reads[:n])
		if err != nil || reads[n-1].ref < at.keyed {
			return at, n, err
		}
	}
}

func (s *Shard) readKeyedHeads(ctx context.Context, named revision, reads []*headRead) (position, int, error) {
	keys := make([]string, min(len(reads), maxCallItems))
	for i := range keys {
		keys[i] = s.keys.head(reads[i].ref)
	}
	at, stored, err := s.readStrings(ctx, named, keys)
	for i, data := range stored {
		r := reads[i]
		head, owner, bad := layout.ParseKeyed([]byte(data))
		if bad == nil && owner != r.id.Hash() {
			bad = errors.New("it belongs to another series")
		}
		r.head, r.damage, r.keyedSize = head, nil, len(data)
		if bad != nil {
			r.head, r.damage = layout.NewHead(), &keyError{keys[i], bad}
		}
	}
	return at, len(stored), err
}

// assembleHeads makes the reads' heads of their records, about waveBytes of blocks at a time.
func (s *Shard) assembleHeads(ctx context.Context, reads []*headRead, cache *Cache) error {
	for rest := reads; len(rest) > 0; {
		var wanted []*blockRead
		n := 0
		for size, first := 0, 0; n < len(rest) && size < waveBytes; n++ {
			r := rest[n]
			if n > 0 && pageOf(r.ref) != pageOf(rest[n-1].ref) {
				first = len(wanted)
			}
			if r.damage != nil {
				continue
			}
			for b := range r.manifest.Blocks(slotOf(r.ref), r.from) {
				if findBlock(wanted[first:], b) == nil {
					wanted, size = append(wanted, &blockRead{page: pageOf(r.ref), block: b}), size+b.Size
				}
			}
			r.blocks = wanted[first:]
		}
		if err := s.fetchBlocks(ctx, wanted, cache); err != nil {
			return err
		}
		for _, r := range rest[:n] {
			if r.damage == nil {
				s.assemble(r)
			}
		}
		rest = rest[n:]
	}
	return s.readSpilled(ctx, reads)
}

// errLostHead is the damage of a series whose page has gone on without it.
var errLostHead = errors.New("the series' part of it was lost")

func (s *Shard) assemble(r *headRead) {
	blocks := r.blocks
	r.blocks = nil // So that the wave's blocks can be collected.
	slot := r.manifest.Slots[slotOf(r.ref)]
	r.head.Commit = slot.Commit
	if slot.Lost {
		r.fail(&keyError{s.keys.manifest(pageOf(r.ref)), errLostHead})
		return
	}
	var whole page.Record
	for b := range r.manifest.Blocks(slotOf(r.ref), r.from) {
		read := findBlock(blocks, b)
		if read.damage != nil {
			r.fail(read.damage)
			return
		}
		record, err := read.content.Record(slotOf(r.ref))
		if err != nil {
			r.fail(&keyError{s.keys.block(read.page, b.Number), err})
			return
		}
		whole.Extend(record)
	}
	whole.Extend(r.pending)
	var err error
	if r.head, err = layout.Unpack(whole.Directory, whole.Tail, slot.Commit); err != nil {
		r.fail(&keyError{s.keys.manifest(pageOf(r.ref)), err})
	}
}

// readSpilled completes the heads whose directories are parts.
func (s *Shard) readSpilled(ctx context.Context, reads []*headRead) error {
	var heads []*headRead
	var parts []*partRead
	for _, r := range reads {
		if part, spilled := r.head.Spilled(); spilled {
			heads, parts = append(heads, r), append(parts, s.partReads(r.ref, r.id, []layout.Part{part})...)
		}
	}
	if len(parts) == 0 {
		return nil
	}
	if err := s.set.fetch(ctx, parts); err != nil {
		return err
	}
	for i, r := range heads {
		if bad, ok := errors.AsType[*layout.PartError](r.head.ReadSpilled(&parts[i].Content)); ok {
			r.fail(&keyError{s.keys.segment(r.ref, bad.Part.Number), bad.Err})
		}
	}
	return nil
}
