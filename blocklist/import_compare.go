package blocklist

import (
	"cmp"
	"context"
	"slices"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/blocklist/banpage"
)

// differences is what turns a list into what an import asks for.
type differences struct {
	changes []ban.Hashed
	// weight is that of the new entries.
	weight int64
}

// comparison walks an import's entries beside the list's.
type comparison struct {
	*Import
	differences
	format  banpage.Format
	removal *ban.Note
	added   []ban.Hashed
	preview *previewer
	ends    endChanges
	// had counts the entries of the import's source.
	had [classes]int
}

// stepper hears of all the differences found so far, after each step of a comparison.
type stepper func(context.Context, []ban.Hashed) error

// looksUp reports whether it is quicker to look up each entry than to scan the list. One
// look-up costs as much as a scan of some hundred entries.
func (im *Import) looksUp(in *instance) bool {
	return int64(len(im.entries))*256 < in.redis.Last().Weight && !im.options.Replace
}

// compare finds the differences, and counts them in the report.
func (im *Import) compare(ctx context.Context, in *instance, held ban.Reader, lookUp bool, stepped stepper) (differences, error) {
	r := &im.report
	r.Added, r.Changed, r.Renewed, r.Unchanged, r.Removed, r.Overruled, r.Spared = 0, 0, 0, 0, 0, 0, 0
	removal := im.note
	removal.Action, removal.Expires = ban.Remove, ban.Never
	c := &comparison{Import: im, format: in.redis.Format, removal: &removal, preview: im.newPreviewer(), ends: im.watchEnds()}
	c.changes = make([]ban.Hashed, 0, len(im.entries)) // A renewal changes them all, and growing would copy them often.

	var err error
	if lookUp {
		err = c.lookUp(ctx, held, stepped)
	} else {
		err = c.scan(ctx, held, stepped)
	}
	if err == nil {
		im.compareTails(c.ends)
	}
	if err == nil && im.options.Replace && !im.options.Force {
		err = cmp.Or(im.checkShrinkage(c.had), im.checkWhole(c.changes))
	}
	if err == nil {
		err = c.preview.conclude(im)
	}
	if err == nil && im.options.Precondition != nil {
		err = im.options.Precondition(ctx)
	}
	if err != nil {
		return differences{}, err
	}
	return c.differences, nil
}

func (c *comparison) lookUp(ctx context.Context, held ban.Reader, stepped stepper) error {
	for wanted := range slices.Chunk(c.entries, 500) {
		entries, err := held.At(ctx, ban.HashesOf(wanted))
		if err == nil {
			err = c.step(ctx, entries, wanted, stepped)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *comparison) scan(ctx context.Context, held ban.Reader, stepped stepper) error {
	rest := c.entries
	err := held.Scan(ctx, 0, func(entries []ban.Hashed) error {
		if len(entries) == 0 {
			return stepped(ctx, c.changes)
		}
		var wanted []ban.Hashed
		wanted, rest = ban.Before(rest, entries[len(entries)-1].Hash+1)
		return c.step(ctx, entries, wanted, stepped)
	})
	if err != nil {
		return err
	}
	c.changes = append(c.changes, rest...)
	return c.countAdded(rest)
}

func (c *comparison) step(ctx context.Context, held, wanted []ban.Hashed, stepped stepper) error {
	if err := c.pair(held, wanted); err != nil {
		return err
	}
	return stepped(ctx, c.changes)
}

func (c *comparison) pair(held, wanted []ban.Hashed) error {
	c.added = c.added[:0]
	for old, e := range ban.Pairs(held, wanted) {
		if old.Note == nil {
			c.added = append(c.added, e)
			c.changes = append(c.changes, e)
			continue
		}
		replaceable := c.options.Replace && old.Source == c.removal.Source
		if replaceable {
			c.had[classOf(old.Key.Kind(), old.Action)]++
		}
		switch {
		case e.Note != nil:
			if err := c.overwrite(old, e); err != nil {
				return err
			}
		case replaceable && c.scope.has(old):
			removal := old
			removal.Note = c.removal
			c.changes = append(c.changes, removal)
			c.preview.replace(old, removal)
			markIfWatched(c.ends.removed, old)
			c.report.Removed++
		case replaceable:
			c.report.Spared++
		}
	}
	return c.countAdded(c.added)
}

func (c *comparison) countAdded(entries []ban.Hashed) error {
	c.weight += c.format.Weigh(entries)
	c.report.Added += len(entries)
	c.preview.add(entries)
	markIfWatched(c.ends.added, entries...)
	return c.checkNew(entries)
}

// cutsShortAnothersBan catches a feed whose rows name sources, as an export's do.
func (c *comparison) cutsShortAnothersBan(old, e ban.Hashed) bool {
	foreign := c.options.Source != "" && e.Source != c.options.Source
	return foreign && old.Action == ban.Ban && (e.Action == ban.Allow || e.Expires < old.Expires)
}

// overwrite deals with an entry whose source already has one for its value.
func (c *comparison) overwrite(old, e ban.Hashed) error {
	switch {
	case old.Action == e.Action && old.Expires == e.Expires && (old.Reason == e.Reason || c.format.Bare(e.Entry)):
		c.report.Unchanged++
		return nil
	case !c.scope.has(old) && old.Action == ban.Allow:
		c.report.Overruled++
		return nil
	case !c.scope.has(old) && !c.options.Force:
		return fault.Invalidf("the allowance of %s %.100q would take the place of the ban that source %q has; give allowances a source of their own, or force it (--force)",
			e.Key.Kind(), e.Key.Value(), e.Source)
	case c.cutsShortAnothersBan(old, e) && !c.options.Force:
		return fault.Invalidf("the import is of source %q, but would cut short the ban of %s %.100q that source %q has; check the input, or force it (--force)",
			c.options.Source, e.Key.Kind(), e.Key.Value(), e.Source)
	}
	c.changes = append(c.changes, e)
	c.preview.replace(old, e)
	if old.Action == e.Action && old.Reason == e.Reason {
		c.report.Renewed++
		return nil
	}
	c.report.Changed++
	if old.Action != e.Action {
		return c.excess.Check(e.Entry)
	}
	return nil
}
