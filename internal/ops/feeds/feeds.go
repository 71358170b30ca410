// Package feeds keeps the sources of blocklists up to date from URLs.
// docs/reference/subscriptions.md is its manual.
//
// A subscription is one record, kept with its list and changed only by compare and swap:
//
//  1. A fetch begins by putting its token in the record, and a time until which others leave it
//     alone. It moves that time on while it runs. All times are by Redis's clock.
//  2. Subscribing, refreshing by hand and unsubscribing each take the token away.
//  3. An import looks for its token once it holds the list's lease for imports. So a download
//     is never applied after one that began later, or after its source was removed.
//  4. The outcome is noted only if the token is still there.
//  5. A request is conditional only while the source has the very bans that the last download gave.
package feeds

import (
	"cmp"
	"context"
	"log/slog"
	"net/netip"
	"strings"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/blocklist/bansub"
)

// Config is what a Service works with.
type Config struct {
	Lists *blocklist.DB
	// Proxies are the trusted ones, which no feed may ban.
	Proxies []netip.Prefix
	Secrets Secrets
	// Memory, if not nil, is charged for the fetches of [Service.Run].
	Memory *budget.Budget
	Logger *slog.Logger
}

// Service is one process's part in the subscriptions of all lists.
type Service struct {
	Config
	store   bansub.Store
	network network
}

// New returns a Service that fetches nothing until it is asked to.
func New(config Config) *Service {
	config.Logger = cmp.Or(config.Logger, slog.Default())
	return &Service{config, bansub.StoreOf(config.Lists), internet}
}

// Subscribing asks for a subscription, or for new terms for one.
type Subscribing struct {
	Terms
	NewURL bool `json:"new_url,omitempty" doc:"Replace a subscription that the source has to another URL"`
	Force  bool `json:"force,omitempty" doc:"Apply this first download as block import --force would; later ones have the guards on"`
	DryRun bool `json:"dry_run,omitempty" doc:"Fetch the feed and report what would change, but store nothing"`
}

// Fetched is what came of a fetch.
type Fetched struct {
	Subscription Subscription
	Report       blocklist.ImportReport
}

// Subscribe stores a subscription and fetches it. If that fetch fails, the subscription stays, and is retried.
func (s *Service) Subscribe(ctx context.Context, list, caller string, request Subscribing) (Fetched, error) {
	fresh, err := s.newRecord(list, caller, request.Terms)
	if err != nil {
		return Fetched{}, err
	}
	replace := func(r *record) error {
		old := *r
		*r = fresh
		switch {
		case old.Terms.URL == r.Terms.URL:
			r.Standing, r.Held.Ragged = old.Standing, old.Held.Ragged
		case !old.Standing.Succeeded.IsZero() && !request.NewURL:
			return fault.Newf(fault.ErrConflict, "source %q is subscribed to another URL, at %s, and each feed would lift the other's bans; "+
				"give this one a source of its own, or replace that with --new-url", r.Terms.Source, old.plan.feed.url.Host)
		}
		return nil
	}
	if request.DryRun {
		return s.rehearse(ctx, list, request, replace)
	}
	f, err := s.claim(ctx, list, request.Source, replace)
	if err != nil {
		return Fetched{}, fault.IfUnknown(err, "source %q may have been subscribed; subscribe again to be sure", request.Source)
	}
	f.force = request.Force
	fetched, err := f.run(ctx)
	return fetched, fault.After(err, "source %q is subscribed all the same, and a running serve retries it; subscribe again to correct it, or unsubscribe", request.Source)
}

func (s *Service) newRecord(list, caller string, terms Terms) (r record, err error) {
	terms.URL = strings.TrimSpace(terms.URL)
	r = record{Format: recordFormat, Terms: terms, Caller: caller, Standing: Standing{Since: s.store.Now()}}
	if r.plan, err = terms.plan(); err != nil {
		return r, err
	}
	if r.Terms.Fetching, err = s.Secrets.confine(terms.Fetching); err != nil {
		return r, err
	}
	if IsSharedSource(terms.Source) {
		return r, fault.Invalidf("a feed replaces all the bans of its source, so it needs one of its own; name that with --source")
	}
	// An import of nothing finds what is wrong with the other terms.
	f := s.newFetch(list, r)
	return r, f.newImport(context.Background()).ReadFile("the subscription", strings.NewReader(""), f.fileOptions())
}

// IsSharedSource reports whether a source gets the bans of whoever names none, which a feed must not lift.
func IsSharedSource(source string) bool {
	return source == "" || source == "manual" || source == "import"
}

func (s *Service) rehearse(ctx context.Context, list string, request Subscribing, replace func(*record) error) (Fetched, error) {
	r, err := s.find(ctx, list, request.Source)
	if err == nil {
		err = replace(&r)
	}
	if err != nil {
		return Fetched{}, err
	}
	f := s.newFetch(list, r)
	f.force, f.dryRun = request.Force, true
	report, err := f.apply(ctx)
	return Fetched{r.shown(s.store.Now()), report}, err
}

// Refresh downloads a subscription's feed now, whether or not it is due or has changed.
func (s *Service) Refresh(ctx context.Context, list, source string, force bool) (Fetched, error) {
	f, err := s.claim(ctx, list, source, func(r *record) error {
		if r.Format == 0 {
			return notSubscribed(list, source)
		}
		return nil
	})
	if err != nil {
		return Fetched{}, err
	}
	f.force, f.Held.version = force, version{}
	return f.run(ctx)
}

// Unsubscribe ends a subscription. The source keeps its entries.
func (s *Service) Unsubscribe(ctx context.Context, list, source string) error {
	if ended, err := s.store.Remove(ctx, list, source); ended || err != nil {
		return err
	}
	return notSubscribed(list, source)
}

func notSubscribed(list, source string) error {
	return fault.Newf(fault.ErrNotFound, "list %s has no subscription of source %.200q; block subscriptions lists them", list, source)
}
