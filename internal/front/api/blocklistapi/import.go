package blocklistapi

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/front/api"
	"github.com/redoubt/redoubt/internal/front/auth"
)

// Batch is what an import and an adoption both take.
type Batch struct {
	Source   string `query:"source" doc:"Whose entries these are; the default is import"`
	Reason   string `query:"reason"`
	Operator string `query:"operator" doc:"Who decided"`
	For      string `query:"for" doc:"How long the entries last, such as 7d; the default is for ever"`
	Replace  bool   `query:"replace" doc:"Also remove the source's entries that the file lacks, of the kinds that it has"`
	Force    bool   `query:"force" doc:"Take public space wider than /8 (IPv6 /16), let allowances overwrite the source's bans, and replace with under half of the source's entries"`
	DryRun   bool   `query:"dry-run" doc:"Report what would change, and change nothing"`
	SkipBad  bool   `query:"skip-bad" doc:"Do not count unreadable lines as a failure"`
	// Progress, if not nil, hears how many of the differences SQL has staged.
	Progress func(done, total int)
}

// Import asks to load files.
type Import struct {
	Batch
	Kind           string `query:"kind" doc:"ip (default), user or device"`
	Allow          bool   `query:"allow" doc:"Make allowances instead of bans"`
	Column         string `query:"column" doc:"The values' column or JSON field, by name or number from 1"`
	WithAllowances bool   `query:"with-allowances" doc:"Take the file's allowances, which override every source's bans"`
	BansOnly       bool   `query:"bans-only" doc:"Leave out the file's allowances"`
	KeepPrivate    bool   `query:"keep-private" doc:"Keep bans that overlap private addresses or trusted proxies"`
}

// Loaded is the account of an import or an adoption.
type Loaded struct {
	List              string  `json:"list"`
	DryRun            bool    `json:"dry_run,omitempty"`
	Revision          int64   `json:"revision" doc:"0 if nothing changed"`
	Added             int     `json:"added"`
	Changed           int     `json:"changed" doc:"Entries whose action, reason or expiry differed"`
	Unchanged         int     `json:"unchanged"`
	Removed           int     `json:"removed"`
	Repeated          int     `json:"repeated" doc:"Entries left out because their value and source came twice"`
	Expired           int     `json:"expired" doc:"Entries left out because their time had passed"`
	IgnoredAllowances int     `json:"ignored_allowances,omitempty" doc:"Allowances left out by bans-only"`
	Overruled         int     `json:"overruled,omitempty" doc:"Bans left out because their source allows the same value"`
	Spared            int     `json:"spared,omitempty" doc:"The source's entries that replace left, since the import has none of their kind and action"`
	NotInPlainSets    int     `json:"not_in_plain_sets,omitempty" doc:"Bans of ranges, which readers of the list's plain sets do not see"`
	Inputs            []Input `json:"inputs"`
	api.Publication
}

// Input says how one file, set or query was read.
type Input struct {
	Name    string            `json:"name"`
	Format  string            `json:"format"`
	Read    int               `json:"read" doc:"Entries"`
	Skipped int               `json:"skipped" doc:"Entries left out on purpose"`
	Bad     int               `json:"bad" doc:"Lines that could not be read"`
	Skips   []api.InputRemark `json:"skips,omitempty" doc:"The first 100 skipped"`
	Faults  []api.InputRemark `json:"faults,omitempty" doc:"The first 100 bad lines"`
	Notes   []string          `json:"notes,omitempty" doc:"Choices that the import made"`
}

// LoadError is an import or adoption that was carried out in part, with its account.
type LoadError struct {
	Loaded Loaded
	error
}

func (e *LoadError) Unwrap() error { return e.error }

// Import stores the entries of all files, or of none. Bad lines are passed over,
// and are a [*LoadError] at the end.
func (s *Service) Import(ctx context.Context, list string, request Import, files ...api.File) (Loaded, error) {
	options := blocklist.FileOptions{
		Kind: api.Word[blocklist.Kind](request.Kind), Allow: request.Allow, Column: request.Column, Protected: s.proxies, KeepPrivate: request.KeepPrivate,
	}
	loaded := Loaded{List: list, DryRun: request.DryRun}
	allowances := blocklist.ImportOptions{WithAllowances: request.WithAllowances, BansOnly: request.BansOnly}
	err := s.load(ctx, &loaded, request.Batch, allowances, func(im *blocklist.Import) error {
		return api.ReadEach(files, func(name string, content io.Reader) error { return im.ReadFile(name, content, options) })
	})
	return loaded, loaded.conclude(request.Batch, err)
}

// AdoptSets makes each key's members the entries of the source of that name. With
// no kind, it is the key's last part.
func (s *Service) AdoptSets(ctx context.Context, list string, b Batch, client redis.UniversalClient, kind string, keys []string) (Loaded, error) {
	loaded := Loaded{List: list, DryRun: b.DryRun}
	kinds := api.Each(keys, func(key string) blocklist.Kind { return cmp.Or(api.Word[blocklist.Kind](kind), kindOfKey(key)) })
	if i := slices.Index(kinds, ""); i >= 0 {
		return loaded, fault.Invalidf("key %.200q does not end in ip, user or device; say what it holds with --kind", keys[i])
	}
	var err error
	for i := 0; i < len(keys) && err == nil; i++ {
		b.Source, b.Replace = keys[i], true
		err = s.load(ctx, &loaded, b, blocklist.ImportOptions{}, func(im *blocklist.Import) error { return im.ReadSet(ctx, client, keys[i], kinds[i]) })
	}
	return loaded, loaded.conclude(b, err)
}

func kindOfKey(key string) blocklist.Kind {
	last := strings.ToLower(key[strings.LastIndexAny(key, ":_-./")+1:])
	switch kind := blocklist.Kind(strings.TrimSuffix(last, "s")); kind {
	case blocklist.IP, blocklist.User, blocklist.Device:
		return kind
	}
	return ""
}

// AdoptQuery makes a query's rows the entries of the batch's source. zone, which may
// be nil, is that of the times with no offset.
func (s *Service) AdoptQuery(ctx context.Context, list string, b Batch, db *sql.DB, query string, zone *time.Location) (Loaded, error) {
	loaded := Loaded{List: list, DryRun: b.DryRun}
	b.Replace = true
	err := s.load(ctx, &loaded, b, blocklist.ImportOptions{Zone: zone}, func(im *blocklist.Import) error { return im.ReadQuery(ctx, db, query) })
	return loaded, loaded.conclude(b, err)
}

// load commits what read gathers, and adds that to the account. options has what the batch does not say.
func (s *Service) load(ctx context.Context, l *Loaded, b Batch, options blocklist.ImportOptions, read func(*blocklist.Import) error) error {
	term, err := parseTerm(b.For)
	if err != nil {
		return err
	}
	list := s.db.List(l.List)
	// An empty check finds a missing list before any file is read.
	if _, err := list.Check(ctx, blocklist.IP); errors.Is(err, blocklist.ErrInvalid) {
		return err
	}
	options.Source, options.Reason, options.Operator, options.For, options.Caller = b.Source, b.Reason, b.Operator, term, auth.Caller(ctx)
	options.Replace, options.Force, options.DryRun, options.Progress = b.Replace, b.Force, b.DryRun, b.Progress
	options.Reserve = budget.Of(ctx).Meter().Reach
	im := list.Import(options)
	if err := read(im); err != nil {
		return err
	}
	r, err := im.Commit(ctx)
	if err != nil {
		return err
	}
	l.Revision, l.Unpublished = max(l.Revision, r.Revision), api.Message(r.Unpublished)
	l.Added, l.Changed, l.Unchanged, l.Removed = l.Added+r.Added, l.Changed+r.Changed, l.Unchanged+r.Unchanged, l.Removed+r.Removed
	l.Repeated, l.Expired = l.Repeated+r.Repeated, l.Expired+r.Expired
	l.IgnoredAllowances, l.Overruled = l.IgnoredAllowances+r.IgnoredAllowances, l.Overruled+r.Overruled
	l.Spared, l.NotInPlainSets = l.Spared+r.Spared, l.NotInPlainSets+r.NotInPlainSets
	remarkOf := func(r blocklist.Remark) api.InputRemark { return api.InputRemark(r) }
	for _, in := range r.Inputs {
		l.Inputs = append(l.Inputs, Input{in.Name, in.Format, in.Read, in.Skipped, in.Bad, api.Each(in.Skips, remarkOf), api.Each(in.Faults, remarkOf), in.Notes})
	}
	return nil
}

// conclude returns the error of a load that ended with err, which may be nil.
func (l *Loaded) conclude(b Batch, err error) error {
	bad := 0
	for _, in := range l.Inputs {
		bad += in.Bad
	}
	if err == nil && bad > 0 && !b.SkipBad {
		err = api.BadInput(bad, "line", b.DryRun)
	}
	if err == nil || len(l.Inputs) == 0 {
		return err
	}
	return &LoadError{*l, err}
}
