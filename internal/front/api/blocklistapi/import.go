package blocklistapi

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/front/api"
	"github.com/redoubt/redoubt/internal/front/auth"
	"github.com/redoubt/redoubt/internal/ops/feeds"
)

// Batch is what an import and an adoption both take.
type Batch struct {
	blocklist.ImportOptions
	api.BadLines
	For string `query:"for" value:"duration" doc:"How long the entries last, such as 90m or 7d (default: for ever)"`
}

// Import asks to load files.
type Import struct {
	Batch
	blocklist.FileOptions
	api.TimeZone
	Expect string `query:"expect" value:"fingerprint" doc:"Store nothing unless the differences are those of the dry run that gave this fingerprint"`
	// HideEntries keeps a preview from showing the list to a caller who may only write.
	HideEntries bool
}

// Loaded is the report of an import or an adoption.
type Loaded struct {
	List   string `json:"list"`
	DryRun bool   `json:"dry_run,omitempty"`
	api.Publication
	blocklist.ImportReport
	Preview *Preview `json:"preview,omitempty" doc:"Only in the dry run of an import"`
}

// Preview is what a dry run says beyond its counts.
type Preview struct {
	Fingerprint string  `json:"fingerprint" doc:"Send it as expect, to hold the import to these differences"`
	Source      string  `json:"source" doc:"That of the entries that name none, and of all that are removed"`
	Shortened   int     `json:"shortened" doc:"How many of the changed and renewed entries would end sooner"`
	Removals    []Entry `json:"removals" doc:"Up to 100 of the entries that would be removed, if the token may read"`
	Shortenings []Entry `json:"shortenings" doc:"Up to 100 of those that would end sooner, as they are now"`
}

// Import stores the entries of all files, or of none. Bad lines are passed over,
// and are a [*api.ReportError] at the end.
func (s *Service) Import(ctx context.Context, list string, request Import, files ...api.File) (Loaded, error) {
	return s.importFrom(ctx, list, request, func(im *blocklist.Import, options blocklist.FileOptions) error {
		return api.ReadEach(files, func(name string, content io.Reader) error { return im.ReadFile(name, content, options) })
	}, nil)
}

// ImportFeeds is Import of whole downloads.
func (s *Service) ImportFeeds(ctx context.Context, list string, request Import, all []*feeds.Feed) (Loaded, error) {
	return s.importFrom(ctx, list, request, func(im *blocklist.Import, options blocklist.FileOptions) (err error) {
		for i := 0; i < len(all) && err == nil; i++ {
			err = all[i].ReadInto(ctx, im, options)
		}
		return err
	}, all)
}

// importFrom stores what read gathers, and shows none of the secrets of the feeds that it reads.
func (s *Service) importFrom(ctx context.Context, list string, request Import, read func(*blocklist.Import, blocklist.FileOptions) error, from []*feeds.Feed) (Loaded, error) {
	zone, err := api.ParseZone(request.TZ)
	if err != nil {
		return Loaded{}, err
	}
	request.Zone, request.ExpectBad, request.ImportOptions.Expect = zone, request.SkipBad, request.Expect
	request.Kind, request.Protected = api.Word[blocklist.Kind](request.Kind), s.proxies
	loaded := Loaded{List: list, DryRun: request.DryRun}
	err = s.load(ctx, &loaded, request.Batch, func(im *blocklist.Import) error { return read(im, request.FileOptions) })
	if p := loaded.ImportReport.Preview; p != nil {
		if request.HideEntries {
			p.Removals, p.Shortenings = nil, nil
		}
		loaded.Preview = &Preview{p.Fingerprint, p.Source, p.Shortened, api.Each(p.Removals, entryOf), api.Each(p.Shortenings, entryOf)}
	}
	for _, feed := range from {
		err = feed.Redact(&loaded.ImportReport, err)
	}
	// A replacement by nothing is refused, unless it is forced and so deliberate.
	if err == nil && !request.Replace && loaded.Added+loaded.Changed+loaded.Renewed+loaded.Unchanged+loaded.Overruled == 0 {
		err = api.ErrNothingToStore
	}
	return loaded.conclude(request.Batch, err)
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
		err = s.load(ctx, &loaded, b, func(im *blocklist.Import) error { return im.ReadSet(ctx, client, keys[i], kinds[i]) })
	}
	return loaded.conclude(b, err)
}

func kindOfKey(key string) blocklist.Kind {
	last := strings.ToLower(key[strings.LastIndexAny(key, ":_-./")+1:])
	switch kind := blocklist.Kind(strings.TrimSuffix(last, "s")); kind {
	case blocklist.IP, blocklist.User, blocklist.Device:
		return kind
	}
	return ""
}

// AdoptQuery makes a query's rows the entries of the batch's source.
func (s *Service) AdoptQuery(ctx context.Context, list string, b Batch, db *sql.DB, query string) (Loaded, error) {
	loaded := Loaded{List: list, DryRun: b.DryRun}
	b.Replace = true
	err := s.load(ctx, &loaded, b, func(im *blocklist.Import) error { return im.ReadQuery(ctx, db, query) })
	return loaded.conclude(b, err)
}

// load commits what read gathers, and adds that to the report.
func (s *Service) load(ctx context.Context, l *Loaded, b Batch, read func(*blocklist.Import) error) error {
	term, err := parseTerm(b.For)
	if err != nil {
		return err
	}
	list := s.db.List(l.List)
	// An empty check finds a missing list before any file is read.
	if _, err := list.Check(ctx, blocklist.IP); errors.Is(err, blocklist.ErrInvalid) {
		return err
	}
	options := b.ImportOptions
	options.For, options.Caller, options.Reserve = term, auth.Caller(ctx), budget.Of(ctx).Meter().Reach
	im := list.Import(options)
	if err := read(im); err != nil {
		return err
	}
	r, err := im.Commit(ctx)
	if err != nil {
		return err
	}
	l.Revision, l.Publication.Unpublished = max(l.Revision, r.Revision), api.Message(r.Unpublished)
	l.Added, l.Changed, l.Unchanged, l.Removed = l.Added+r.Added, l.Changed+r.Changed, l.Unchanged+r.Unchanged, l.Removed+r.Removed
	l.Renewed, l.Repeated, l.Expired = l.Renewed+r.Renewed, l.Repeated+r.Repeated, l.Expired+r.Expired
	l.IgnoredAllowances, l.Overruled = l.IgnoredAllowances+r.IgnoredAllowances, l.Overruled+r.Overruled
	l.Spared, l.NotInPlainSets = l.Spared+r.Spared, l.NotInPlainSets+r.NotInPlainSets
	l.Inputs, l.ImportReport.Preview = append(l.Inputs, r.Inputs...), r.Preview
	return nil
}

// conclude returns the outcome of a load that ended with err, which may be nil.
func (l Loaded) conclude(b Batch, err error) (Loaded, error) {
	if len(l.Inputs) == 0 {
		return l, err
	}
	bad := 0
	for _, in := range l.Inputs {
		bad += in.Bad
	}
	return api.WithReport(l, cmp.Or(err, b.Judge(bad, "line", b.DryRun)))
}
