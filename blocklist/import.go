package blocklist

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/files/table"
)

// MaxImport is the most entries in one import, which holds them in memory.
const MaxImport = 20_000_000

// ImportOptions apply to a whole import.
type ImportOptions struct {
	// Source, Reason, Operator and For are those of each entry that does not have its own.
	Source   string `query:"source" value:"name" doc:"Whose entries these are (default import)"`
	Reason   string `query:"reason" value:"text" doc:"Why they are made"`
	Operator string `query:"operator" value:"name" doc:"Who decided"`
	For      time.Duration
	// Caller is as in [Change].
	Caller string
	// An allowance beats every source's bans, so a file that has one is refused unless
	// one of these two is set.
	WithAllowances bool `query:"with-allowances" doc:"Take the files' allowances, which override every source's bans"`
	BansOnly       bool `query:"bans-only" doc:"Leave out the files' allowances"`
	// Bans replace bans, and allowances replace allowances. With WithAllowances, the
	// bans of a kind replace its allowances too.
	Replace bool `query:"replace" doc:"Also remove the source's entries that the input lacks, of the kinds that it has"`
	// Force permits what is likely to be a mistake: new entries that cover more public
	// space than a /8, allowances in place of the source's bans, the shortening of
	// another source's ban, and a replacement that is empty, seems cut short or has under
	// half of the source's entries of some kind.
	Force bool `query:"force" doc:"Take public space wider than /8 (IPv6 /16), let allowances overwrite the source's bans, and replace with input that seems cut short or has under half of the source's entries"`
	// Zone is that of the times with no offset in [Import.ReadQuery] and [Import.ReadFile].
	Zone   *time.Location
	DryRun bool `query:"dry-run" doc:"Report what would change, but write and create nothing"`
	// Expect, if not empty, is a dry run's [Preview.Fingerprint]. The import then stores
	// nothing unless its differences are still those. It is safe to repeat.
	Expect string
	// Progress, if not nil, hears how many of the differences SQL has staged.
	Progress func(done, total int)
	// Reserve, if not nil, hears how many bytes of memory the import will need, as that
	// grows. An error ends the import.
	Reserve func(bytes int64) error
	// Precondition, if not nil, is asked once the import has its turn and knows its
	// differences. An error ends the import, with nothing stored.
	Precondition func(context.Context) error
}

// Import gathers entries, and then stores those that differ from the list's, all
// with one revision. After any of its methods fails, Commit does too. It is not
// safe for concurrent use.
type Import struct {
	list    *List
	options ImportOptions
	note    ban.Note
	// shared is the note of the last entry added, which the next may have too.
	shared  *ban.Note
	entries []ban.Hashed
	// bytes is the memory that entries will have taken by the end.
	bytes int64
	// scopeIfEmpty is what the inputs were said to hold.
	scope, scopeIfEmpty scope
	// lifted counts the rows that say that their value is no longer banned.
	lifted [classes]int
	// excess is nil if the import is forced.
	excess *ban.Excess
	// files are the ends of those that were read, and before has those of the source's last import.
	files  []fileEnd
	before tails
	report ImportReport
	err    error
}

// ImportReport is what an import did, or in a dry run would do.
type ImportReport struct {
	Revision  int64 `json:"revision" doc:"0 if nothing changed"`
	Added     int   `json:"added"`
	Changed   int   `json:"changed" doc:"Entries whose action or reason differed"`
	Renewed   int   `json:"renewed" doc:"Entries of which only the expiry differed"`
	Unchanged int   `json:"unchanged"`
	Removed   int   `json:"removed"`
	// Of repeats, an allowance is kept before a ban, and a longer term before a shorter.
	Repeated          int           `json:"repeated" doc:"Entries left out because their value and source came twice"`
	Expired           int           `json:"expired" doc:"Entries left out because their time had passed"`
	IgnoredAllowances int           `json:"ignored_allowances,omitempty" doc:"Allowances left out by bans-only"`
	Overruled         int           `json:"overruled,omitempty" doc:"Bans left out because their source allows the same value"`
	Spared            int           `json:"spared,omitempty" doc:"The source's entries that replace left, since the import has none of their kind and action"`
	NotInPlainSets    int           `json:"not_in_plain_sets,omitempty" doc:"Bans of ranges, which readers of the list's plain sets do not see"`
	Inputs            []InputReport `json:"inputs"`
	// Preview is nil unless this is a dry run.
	Preview *Preview `json:"-"`
	// Checksum is the same for imports of the same values. It is zero if the import has a
	// term and some entries have another, as [Import.ReadSource] could not renew those.
	Checksum uint64 `json:"-"`
	// Unpublished is as in [Outcome].
	Unpublished error `json:"-"`
}

// InputReport is what was read from one file, set or query.
type InputReport struct {
	Name    string   `json:"name"`
	Format  string   `json:"format"`
	Read    int      `json:"read" doc:"Entries"`
	Skipped int      `json:"skipped" doc:"Entries left out on purpose"`
	Bad     int      `json:"bad" doc:"Lines or rows that could not be read"`
	Skips   []Remark `json:"skips,omitempty" doc:"The first 100 skipped"`
	Faults  []Remark `json:"faults,omitempty" doc:"The first 100 bad lines"`
	Notes   []string `json:"notes,omitempty" doc:"Choices that the import made, such as which column it took"`
	Flags   []string `json:"flags,omitempty" doc:"The words of a command line that makes the same choices"`
	// Ragged is set if a file ends in a bad line, or with no line end.
	Ragged bool `json:"-"`
}

// Remark has the Line of a file or the row of a query, numbered from 1, and a Text about
// it. Line is zero if the input has no lines.
type Remark = table.Remark

// Import begins an import. Nothing is stored until its Commit.
func (l *List) Import(options ImportOptions) *Import {
	now := l.db.termStart()
	im := &Import{list: l, options: options}
	im.note = ban.Note{Action: ban.Ban, Source: cmp.Or(options.Source, "import"), Reason: options.Reason, Operator: options.Operator, Created: now}
	im.note.Expires, im.err = expiry(now, options.For)
	im.err = cmp.Or(im.err, im.note.Check(), checkCaller(options.Caller))
	if options.WithAllowances && options.BansOnly {
		im.err = fault.Invalidf("an import cannot both take allowances and leave them out; give --with-allowances or --bans-only")
	}
	return im
}

// attempt runs do unless the import has failed, and keeps its error.
func (im *Import) attempt(do func() error) error {
	if im.err == nil {
		im.err = do()
	}
	return im.err
}

// Add takes an entry. An empty Action is [Ban]. An allowance that the program itself
// adds needs no WithAllowances.
func (im *Import) Add(e Entry) error {
	return im.attempt(func() error {
		entry, err := im.parse(e)
		if err != nil {
			return err
		}
		return im.take(entry)
	})
}

func (im *Import) parse(e Entry) (ban.Entry, error) {
	key, err := ban.ParseKey(ban.Kind(e.Kind), e.Value)
	if err != nil {
		return ban.Entry{}, err
	} else if e.Action != "" && e.Action != Ban && e.Action != Allow {
		return ban.Entry{}, fault.Invalidf("%.40q is not an entry's action; use ban or allow", e.Action)
	}
	note := im.note
	note.Action, note.Source = cmp.Or(ban.Action(e.Action), note.Action), cmp.Or(e.Source, note.Source)
	note.Reason, note.Operator = cmp.Or(e.Reason, note.Reason), cmp.Or(e.Operator, note.Operator)
	if !e.Created.IsZero() {
		note.Created = e.Created.UnixMilli()
	}
	if !e.Expires.IsZero() {
		note.Expires = e.Expires.UnixMilli()
	}
	if im.shared == nil || *im.shared != note {
		if err := note.Check(); err != nil {
			return ban.Entry{}, err
		}
		im.shared = new(note)
	}
	return ban.Entry{Key: key, Note: im.shared}, nil
}

func (im *Import) take(e ban.Entry) error {
	if e.Action == ban.Allow && im.options.BansOnly {
		im.report.IgnoredAllowances++
		return nil
	}
	im.scope[classOf(e.Key.Kind(), e.Action)] = true
	switch {
	case im.options.Replace && e.Source != im.note.Source:
		return fault.Invalidf("%s is of source %q, but the import replaces source %q; name that source, or import without replacing", e.Key.Value(), e.Source, im.note.Source)
	case e.Expires <= im.note.Created:
		im.report.Expired++
	case len(im.entries) == MaxImport:
		return fault.Newf(fault.ErrTooLarge, "an import takes up to %d entries; split it", MaxImport)
	default:
		im.entries = append(im.entries, ban.Hashed{Entry: e})
		return im.reserve()
	}
	return nil
}

// An entry is held in a slice that grows, and then among the differences.
const entryBytes, noteBytes = 112, 96

// reserve accounts for the last entry.
func (im *Import) reserve() error {
	if im.options.Reserve == nil {
		return nil
	}
	n := len(im.entries)
	e := im.entries[n-1]
	im.bytes += int64(entryBytes + len(e.Key))
	if n == 1 || e.Note != im.entries[n-2].Note {
		im.bytes += int64(noteBytes + len(e.Source) + len(e.Reason) + len(e.Operator))
	}
	return im.options.Reserve(im.bytes)
}

// ReadSource takes the bans that the import's source has now, with the import's term. Commit then renews them.
func (im *Import) ReadSource(ctx context.Context) error {
	return im.attempt(func() error {
		before := len(im.entries)
		var held, renewed *ban.Note
		return im.list.each(ctx, Filter{Source: im.note.Source, Action: Ban}, 0, func() { im.entries = im.entries[:before] }, func(e ban.Hashed) error {
			if held == nil || e.Reason != held.Reason {
				held, renewed = e.Note, new(im.note)
				renewed.Reason = strings.Clone(e.Reason)
			}
			return im.take(ban.Entry{Key: ban.Key(strings.Clone(string(e.Key))), Note: renewed})
		})
	})
}

func (im *Import) checksum() uint64 {
	var sum checksum
	for _, e := range im.entries {
		if im.options.For != 0 && e.Expires != im.note.Expires {
			return 0
		}
		sum.add(e.Key)
	}
	return uint64(sum)
}
