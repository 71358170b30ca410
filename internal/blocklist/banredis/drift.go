package banredis

import (
	"context"

	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

// Findings is what a reconciliation found wrong, and put right.
type Findings struct {
	Entries int
	// Missing, Extra and Changed count entries, as Redis had them against SQL.
	Missing, Extra, Changed int
	DamagedPages            int
	// Members counts those that the plain sets lacked or should not have had.
	Members int
	// Examples is some of the entries that differed.
	Examples []ban.Entry
}

const mostExamples = 20

// Drift counts all that was wrong.
func (f Findings) Drift() int { return f.Missing + f.Extra + f.Changed + f.DamagedPages + f.Members }

func (f *Findings) add(more Findings) {
	f.Entries += more.Entries
	f.Missing, f.Extra, f.Changed = f.Missing+more.Missing, f.Extra+more.Extra, f.Changed+more.Changed
	f.DamagedPages, f.Members = f.DamagedPages+more.DamagedPages, f.Members+more.Members
	f.Examples = append(f.Examples, more.Examples[:min(len(more.Examples), mostExamples-len(f.Examples))]...)
}

func (f *Findings) count(counter *int, e ban.Hashed) {
	*counter++
	if len(f.Examples) < mostExamples {
		f.Examples = append(f.Examples, e.Entry)
	}
}

// suspect is a page that may differ from what SQL has for it.
type suspect struct {
	stored
	entries []ban.Hashed
}

// compare counts the differences of pages that were read under m. What SQL has
// changed since m is on its way, and is no drift.
func (p *pass) compare(ctx context.Context, m Marker, suspects []suspect, found *Findings) error {
	if len(suspects) == 0 || m.State == Loading || m.Behind() {
		return nil
	}
	changed := map[ban.Hash]bool{}
	for backlog := (ban.Backlog{Head: m.head(), More: true}); backlog.More; {
		var err error
		backlog, err = p.SQL.Since(ctx, backlog.Head)
		if err != nil || backlog.Imported > 0 {
			return err
		}
		for _, change := range backlog.Changes {
			changed[change.Hash] = true
		}
	}
	for _, s := range suspects {
		p.comparePage(s, changed, found)
	}
	return nil
}

func (p *pass) comparePage(s suspect, changed map[ban.Hash]bool, found *Findings) {
	page, err := p.Format.Decode(s.data, "")
	if err != nil {
		found.DamagedPages++
		return
	}
	inFilter := 0
	for held, right := range ban.Pairs(ban.Unexpired(page.Entries, p.now()), s.entries) {
		switch {
		case changed[max(held.Hash, right.Hash)], right.Note != nil && right.Expires <= p.now():
		case right.Note == nil:
			found.count(&found.Extra, held)
		case held.Note == nil && p.Format.Filtered(right.Entry) && page.Filter.Has(right.Hash):
			inFilter++
		case held.Note == nil:
			found.count(&found.Missing, right)
		case *held.Note != *right.Note && (!p.Format.Bare(held.Entry) || !p.Format.Bare(right.Entry)):
			found.count(&found.Changed, right)
		}
	}
	for at := range changed {
		if s.id.Start() <= at && at < s.id.End() {
			return // A filter cannot say whether its count includes that change.
		}
	}
	found.Extra += max(page.Filter.Count-inFilter, 0)
}

// membersWereSettled reports whether only drift can have changed the plain sets in
// a step under m, and not an import, an expiry or a change on its way from SQL.
func (p *pass) membersWereSettled(ctx context.Context, m Marker) bool {
	if !p.Verify || p.NeedsReconcile(p.began) || min(p.began.SweepAt, m.SweepAt) <= p.now() {
		return false
	}
	if p.SQL == nil {
		return true
	}
	head, _ := p.SQL.Head(ctx) // The members are right either way.
	return head == m.head() && !m.Behind()
}
