package blocklist

import (
	"cmp"
	"fmt"
	"io"
	"net/netip"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/files/listfile"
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
	// another source's ban, and a replacement that is empty or has under half of the
	// source's entries of some kind.
	Force bool `query:"force" doc:"Take public space wider than /8 (IPv6 /16), let allowances overwrite the source's bans, and replace with under half of the source's entries"`
	// Zone is that of the times with no offset in [Import.ReadQuery] and [Import.ReadFile].
	Zone   *time.Location
	DryRun bool `query:"dry-run" doc:"Report what would change, but write and create nothing"`
	// Progress, if not nil, hears how many of the differences SQL has staged.
	Progress func(done, total int)
	// Reserve, if not nil, hears how many bytes of memory the import will need, as that
	// grows. An error ends the import.
	Reserve func(bytes int64) error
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
	report ImportReport
	err    error
}

// ImportReport is what an import did, or in a dry run would do.
type ImportReport struct {
	Revision  int64 `json:"revision" doc:"0 if nothing changed"`
	Added     int   `json:"added"`
	Changed   int   `json:"changed" doc:"Entries whose action, reason or expiry differed"`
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

// FileOptions say what a file leaves unsaid.
type FileOptions struct {
	Kind Kind `query:"kind" value:"kind" doc:"The kind of the values, unless the file has a kind column: ip (default), user or device"`
	// Allow needs no WithAllowances.
	Allow  bool   `query:"allow" doc:"Make allowances of the values that the file gives no action"`
	Column string `query:"column" value:"column" doc:"The values' column or JSON field, by name or number from 1"`
	// Bans that overlap private or loopback addresses, or Protected, are skipped and
	// reported, unless KeepPrivate is set.
	Protected   []netip.Prefix
	KeepPrivate bool `query:"keep-private" doc:"Keep bans that overlap private addresses or trusted proxies"`
}

// ReadFile takes the entries of a plain or gzipped file: a list with or without
// comments, a netset, deny lines, ranges, CSV, JSON, or what CrowdSec or Fail2ban
// prints. Bad lines are reported and passed over. The name is for messages.
func (im *Import) ReadFile(name string, r io.Reader, options FileOptions) error {
	return im.attempt(func() error {
		note := im.note
		if options.Allow && im.options.BansOnly {
			return fault.Invalidf("--allow makes allowances, and --bans-only leaves them out; give one of the two")
		} else if options.Allow {
			note.Action = ban.Allow
		}
		mayAllow := options.Allow || im.options.WithAllowances || im.options.BansOnly
		s, err := listfile.Read(r, listfile.Options{
			Kind: ban.Kind(options.Kind), Column: options.Column, Note: note, Zone: im.options.Zone,
			Protected: options.Protected, KeepPrivate: options.KeepPrivate,
		}, func(e ban.Entry) error {
			if e.Action == ban.Allow && !mayAllow {
				return fault.Invalidf("it allows %s %.100q, which would override every source's bans; "+
					"take its allowances with --with-allowances, or leave them out with --bans-only", e.Key.Kind(), e.Key.Value())
			}
			return im.take(e)
		})
		if err != nil {
			return fmt.Errorf("%s: %w (nothing was stored)", name, err)
		}
		im.scopeIfEmpty[classOf(ban.Kind(cmp.Or(options.Kind, IP)), note.Action)] = true
		im.report.Inputs = append(im.report.Inputs, InputReport{name, s.Format, s.Read, s.Skipped, s.Bad, s.Skips, s.Faults, s.Notes, s.Flags})
		return nil
	})
}
