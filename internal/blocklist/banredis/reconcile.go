package banredis

import (
	"context"
	"slices"
	"time"

	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/blocklist/banpage"
)

// ReconcileOptions say what a reconciliation does beyond the usual.
type ReconcileOptions struct {
	// Verify records the findings in the marker, and looks for strays in the plain sets.
	Verify bool
	// AcceptLoss empties damaged pages that have no SQL to repair them from.
	AcceptLoss bool
	// Imported, if not nil, spares reading an import back from SQL.
	Imported *Imported

	level int
	// strays looks for them in the plain sets, and takes none for drift.
	strays bool
}

// A page splits into at most 2^mostLevelsAtOnce in one step.
const mostLevelsAtOnce = 7

// NeedsReconcile reports whether a reconciliation is due.
func (l *List) NeedsReconcile(m Marker) bool {
	if m.Urgent() || m.Batch != 0 || m.Reconciling || banpage.LevelFor(m.Weight) > m.Level || l.SQL != nil && l.suspect.Load() {
		return true
	}
	// Checks ignore what has expired, so only readers of the plain sets are in a hurry.
	rest := max(50*time.Millisecond<<m.Level, time.Minute)
	if l.PlainSets {
		rest = 2 * time.Millisecond << m.Level
	}
	now := l.now()
	return m.SweepAt <= now && now-m.Reconciled >= rest.Milliseconds()
}

// Urgent reports whether a writer should not leave a reconciliation to the upkeep, which
// may be running nowhere.
func (m Marker) Urgent() bool {
	return m.State == Loading || m.Behind() || m.SweepAt == 0 || banpage.LevelFor(m.Weight) > m.Level+1
}

// Reconcile brings every page to what it should be: its staged differences folded in
// or thrown away, its expired entries gone, split if the list has grown, equal to
// SQL if that is the authority, and matched by the plain sets. It changes no
// answer but to correct it, and may stop at any step.
func (j *Job) Reconcile(ctx context.Context, options ReconcileOptions) (found Findings, err error) {
	for passes := 0; ; passes++ {
		if err := j.look(ctx); err != nil {
			return found, err
		}
		m := j.marker
		level := max(options.level, banpage.LevelFor(m.Weight))
		// A writer that asked for a reconciliation meanwhile found the lease taken.
		asked := m.SweepAt == 0 && passes < 3
		if passes > 0 && level <= m.Level && !asked {
			return found, nil
		}
		if m.Batch == 0 && m.Frontier == 0 {
			m.Next = min(max(level, m.Level), m.Level+mostLevelsAtOnce)
		}
		found.Entries = 0
		p := pass{Job: j, ReconcileOptions: options, began: m, stride: 1, found: &found}
		if err := p.run(ctx); err != nil {
			return found, err
		}
	}
}

// pass is one walk over a list's pages.
type pass struct {
	*Job
	ReconcileOptions
	began         Marker
	allowedRanges []ban.Hashed

	at ban.Hash
	// stride is how many pages the next step takes.
	stride int
	weight int64
	found  *Findings
}

func (p *pass) run(ctx context.Context) (err error) {
	p.suspect.Store(false)
	c := p.newStep()
	c.set("next", int64(p.began.Next))
	c.set("tidying", 1)
	c.set("sweep_at", ban.Never) // Each step lowers it again.
	if _, err := p.step(ctx, c); err != nil {
		return err
	}
	if p.PlainSets {
		if p.allowedRanges, err = p.findAllowedRanges(ctx); err != nil {
			return err
		}
	}
	for p.at < ban.End {
		if err := p.untilFresh(ctx, func(again bool) error { return p.advance(ctx, again) }); err != nil {
			return err
		}
	}
	if p.PlainSets && (p.Verify || p.strays || p.began.State == Loading || p.found.Drift() > 0) {
		if err := p.removeStrays(ctx); err != nil {
			return err
		}
	}
	_, err = p.step(ctx, p.lastStep())
	return err
}

func (p *pass) lastStep() *commit {
	c, now := p.newStep(), p.now()
	c.Set["state"] = Ready
	for field, value := range map[string]int64{"tidying": 0, "tidied": now, "batch": 0, "published": 0, "copied": p.began.Revision, "weight": p.weight} {
		c.set(field, value)
	}
	if p.Verify {
		c.set("verified", now)
		c.set("drift", int64(p.found.Drift()))
	}
	// A page that a change rewrote from SQL may have lost drift that mirrors had
	// loaded, so they start afresh after every comparison.
	if p.SQL != nil && (p.Verify || p.began.State == Loading || p.began.Behind()) || p.found.Drift() > 0 {
		c.event = banpage.EncodeEvent(banpage.Event{Reload: true})
	}
	return c
}

// nextPages picks pages of one level, and no more than one step can write.
func (p *pass) nextPages(m Marker) []banpage.ID {
	level := m.shape().PageAt(p.at).Level()
	ids := m.shape().PagesFrom(p.at, max(min(p.stride, mostPagesPerCall>>(m.Next-level)), 1))
	return slices.DeleteFunc(ids, func(id banpage.ID) bool { return id.Level() != level })
}

// pace doubles the stride while steps are small, and halves it when one is large.
// What Redis holds is no guide: a page may be missing, or a bitmap of many rows.
func (p *pass) pace(c *commit, entries int) {
	mostEntries := 16_000
	if p.PlainSets {
		mostEntries = membersPerCall
	}
	if entries > mostEntries || c.size > bytesPerCall {
		p.stride = max(p.stride/2, 1)
	} else if 2*entries <= mostEntries && 2*c.size <= bytesPerCall {
		p.stride = min(2*p.stride, p.pagesPerCall())
	}
}

// advance reconciles the next few pages. After a writer has been quicker, it starts
// again from one page, and holds this process's write lock.
func (p *pass) advance(ctx context.Context, contended bool) error {
	if contended {
		release, err := p.lockWrites(ctx)
		if err != nil {
			return err
		}
		defer release()
		p.stride = 1
	}
	v, err := p.read(ctx, p.nextPages)
	if err != nil {
		return err
	}
	if v.Epoch != p.began.Epoch {
		return ErrBusy
	}
	c, end := p.newStep(), v.pages[len(v.pages)-1].id.End()
	var found Findings
	entries, err := p.rightEntries(ctx, v, &found)
	if err != nil {
		return err
	}
	found.Entries = len(entries)
	weight := p.Format.Weigh(entries)
	c.admit(entries)
	c.grows = p.began.State == Loading || p.began.Behind()

	var suspects []suspect
	for _, page := range v.pages {
		var here []ban.Hashed
		here, entries = ban.Before(entries, page.id.End())
		if !p.reconcilePage(c, v.Marker, page, here) && p.SQL != nil {
			suspects = append(suspects, suspect{page, here})
		}
	}
	if err := p.compare(ctx, v.Marker, suspects, &found); err != nil {
		return err
	}
	if splits := v.pages[0].id.Level() < v.Next; splits && end < ban.End {
		c.set("frontier", int64(end))
	} else if splits {
		c.set("frontier", 0)
		c.set("level", int64(v.Next))
	}
	done, err := p.step(ctx, c)
	if err != nil {
		return err
	}
	if done.members > 0 && p.membersWereSettled(ctx, v.after(c)) {
		found.Members = done.members
	}
	p.pace(c, found.Entries)
	p.found.add(found)
	p.at, p.weight = end, p.weight+weight
	return nil
}

// rightEntries returns what the pages of a view should hold.
func (p *pass) rightEntries(ctx context.Context, v view, found *Findings) (entries []ban.Hashed, err error) {
	if p.SQL != nil {
		if entries, known, err := p.entriesAfter(ctx, p.Imported, v); known || err != nil {
			return entries, err
		}
		return p.SQL.Sweep(ctx, v.pages[0].id.Start(), v.pages[len(v.pages)-1].id.End())
	}
	ofPages := make([][]ban.Hashed, 0, len(v.pages))
	for _, stored := range v.pages {
		page, err := p.decode(stored, "")
		if err != nil && !p.AcceptLoss {
			return nil, err
		}
		if err != nil {
			found.DamagedPages++
			continue
		}
		ofPages = append(ofPages, page.Entries)
	}
	return ban.Unexpired(slices.Concat(ofPages...), p.now()), nil
}

// reconcilePage adds one page's part to a step, and reports whether it was as it should be.
func (p *pass) reconcilePage(c *commit, m Marker, page stored, entries []ban.Hashed) (right bool) {
	if p.PlainSets {
		old, _ := p.Format.Decode(page.data, "") // What a damaged page had is left to removeStrays.
		c.removeVanished(old.Entries, entries)
		c.setMembers(entries, p.allowedRanges)
		_, assumed := ban.Before(p.allowedRanges, page.id.Start())
		assumed, _ = ban.Before(assumed, page.id.End())
		if !sameAllowedRanges(assumed, entries) {
			c.sweepBy(0)
		}
	}
	if m.Batch != 0 && !m.Published {
		c.put(p.keys.staged(page.id), anyHead, noPage)
	}
	if page.id.Level() < m.Next {
		c.replace(page, noPage)
		for at := page.id.Start(); at < page.id.End(); {
			id := banpage.IDAt(m.Next, at)
			var here []ban.Hashed
			here, entries = ban.Before(entries, id.End())
			c.put(p.keys.page(id), anyHead, p.Format.Encode(c.stamp, here))
			at = id.End()
		}
		return false
	}
	encoded := p.Format.Encode(c.stamp, entries)
	right = page.staged == "" && banpage.Alike(page.data, encoded)
	if !right {
		c.replace(page, encoded)
	} else if p.PlainSets {
		c.replace(page, samePage)
	}
	return right
}
