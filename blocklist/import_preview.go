package blocklist

import (
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

// Preview is what a dry run says beyond its counts.
type Preview struct {
	// Fingerprint stands for the differences, in [ImportOptions.Expect].
	Fingerprint string
	// Source is the import's own, whose entries a replacement removes.
	Source string
	// Shortened counts the changed and renewed entries that would end sooner.
	Shortened int
	// Removals and Shortenings are up to 100 of those entries each, as they are now.
	Removals, Shortenings []Entry
}

const mostPreviewed = 100

// previewer sums up differences as a comparison finds them. A nil one does nothing.
type previewer struct {
	// sum does not depend on their order, which a list that is yet to be created lacks.
	sum                   uint64
	shortened             int
	removals, shortenings []ban.Hashed
	text                  []byte
}

func (im *Import) newPreviewer() *previewer {
	if !im.options.DryRun && im.options.Expect == "" {
		return nil
	}
	return &previewer{}
}

func (p *previewer) add(entries []ban.Hashed) {
	for i := 0; p != nil && i < len(entries); i++ {
		p.count(&ban.Note{}, entries[i])
	}
}

// replace takes an entry, and the change or the removal that takes its place.
func (p *previewer) replace(old, e ban.Hashed) {
	switch {
	case p == nil:
		return
	case e.Action == ban.Remove:
		p.removals = keepSome(p.removals, old)
	case e.Expires < old.Expires:
		p.shortened++
		p.shortenings = keepSome(p.shortenings, old)
	case e.Action == old.Action && e.Reason == old.Reason:
		return // Any repeat of an import that has a term lengthens its entries.
	}
	p.count(old.Note, e)
}

func keepSome(kept []ban.Hashed, e ban.Hashed) []ban.Hashed {
	if len(kept) == mostPreviewed {
		return kept
	}
	return append(kept, e)
}

// count leaves out the new expiry, since a term starts when its import does.
func (p *previewer) count(old *ban.Note, e ban.Hashed) {
	p.text = fmt.Appendf(p.text[:0], "%q %q %s %q %s %q %d", e.Key, e.Source, e.Action, e.Reason, old.Action, old.Reason, old.Expires)
	p.sum += xxhash.Sum64(p.text)
}

// conclude refuses differences other than those expected, and gives a dry run its Preview.
// An import that has already been stored has none, and passes.
func (p *previewer) conclude(im *Import) error {
	if p == nil {
		return nil
	}
	r, fingerprint := &im.report, fmt.Sprintf("%016x", p.sum)
	if im.options.Expect != "" && im.options.Expect != fingerprint && p.sum != 0 {
		return fault.Newf(fault.ErrConflict, "the list or the input has changed since the preview, and the import would now add %d, change %d and remove %d; "+
			"nothing was stored, so preview it again", r.Added, r.Changed+r.Renewed, r.Removed)
	}
	if im.options.DryRun {
		slices.SortFunc(p.removals, byValue)
		slices.SortFunc(p.shortenings, byValue)
		r.Preview = &Preview{fingerprint, im.note.Source, p.shortened, entriesOf(p.removals), entriesOf(p.shortenings)}
	}
	return nil
}
