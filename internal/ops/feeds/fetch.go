package feeds

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/base/wait"
)

const (
	// leaseTerm is how long a subscription waits after a process dies in its fetch.
	leaseTerm = time.Minute
	// firstRetry doubles with each failure, up to the period.
	firstRetry = 30 * time.Second
)

var errSuperseded = fault.Newf(fault.ErrConflict, "the subscription was ended, changed or fetched again during this fetch; see block subscriptions")

// fetch is one download of a subscription's feed, and its import.
type fetch struct {
	service *Service
	list    string
	// record is as it was claimed, but for Held and the counts, which a good fetch replaces.
	record
	began         time.Time
	force, dryRun bool
}

func (s *Service) newFetch(list string, r record) *fetch {
	return &fetch{service: s, list: list, record: r, began: s.store.Now()}
}

// claim takes a subscription's lease, if prepare agrees.
func (s *Service) claim(ctx context.Context, list, source string, prepare func(*record) error) (*fetch, error) {
	r, err := s.update(ctx, list, source, func(r *record) error {
		err := prepare(r)
		r.Lease, r.Standing.Due = redisx.NewToken(), s.store.Now().Add(leaseTerm)
		return err
	})
	return s.newFetch(list, r), err
}

// whileLeased changes the record, or fails with errSuperseded.
func (f *fetch) whileLeased(ctx context.Context, change func(*record)) (record, error) {
	return f.service.update(ctx, f.list, f.Terms.Source, func(r *record) error {
		if r.Lease != f.Lease {
			return errSuperseded
		}
		change(r)
		return nil
	})
}

func (f *fetch) renewLease(ctx context.Context) error {
	_, err := f.whileLeased(ctx, func(r *record) { r.Standing.Due = f.service.store.Now().Add(leaseTerm) })
	return err
}

// run applies the feed under the lease, and notes how that went.
func (f *fetch) run(ctx context.Context) (Fetched, error) {
	leased, end := context.WithCancelCause(ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for wait.For(leased, leaseTerm/3) {
			if err := f.renewLease(leased); errors.Is(err, errSuperseded) {
				end(err)
			}
		}
	})
	report, err := f.apply(leased)
	end(nil)
	renewing.Wait()

	interrupted := err != nil && ctx.Err() != nil
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	now := f.service.store.Now()
	r, noteErr := f.whileLeased(ctx, func(r *record) {
		r.Lease, r.Standing.Due = "", now
		if !interrupted {
			f.conclude(r, now, err)
		}
	})
	if noteErr != nil {
		return Fetched{f.shown(now), report}, cmp.Or(err, fault.After(noteErr, "the download was applied"))
	}
	return Fetched{r.shown(now), report}, err
}

// conclude notes the outcome of the fetch, and when the next is due.
func (f *fetch) conclude(r *record, now time.Time, err error) {
	s := &r.Standing
	s.Tried = now
	if err == nil {
		r.Held, s.Bans, s.Bad = f.Held, f.Standing.Bans, f.Standing.Bad
		s.Succeeded, s.Failures, s.Error, s.Due = now, 0, "", f.began.Add(f.plan.every)
		return
	}
	pause := min(firstRetry<<min(s.Failures, 20), f.plan.every)
	if refused, ok := errors.AsType[refusal](err); ok {
		pause = max(pause, min(refused.retryAfter, max(f.plan.every, time.Hour)))
	}
	// Whoever reads this in an alert has typed no command that --force could be added to.
	s.Error = strings.ReplaceAll(fmt.Sprintf("%.500s", err), "(--force)", "with block refresh --force")
	s.Failures, s.Due = s.Failures+1, now.Add(pause)
}

func (f *fetch) newImport(ctx context.Context) *blocklist.Import {
	options := blocklist.ImportOptions{
		Source: f.Terms.Source, Reason: f.Terms.Reason, Operator: f.Terms.Operator, Caller: cmp.Or(f.Caller, "subscription"),
		For: f.plan.term, Zone: f.plan.zone, Replace: true, BansOnly: true, Force: f.force, DryRun: f.dryRun,
		Reserve: budget.Of(ctx).Meter().Reach,
	}
	if !f.dryRun {
		options.Precondition = f.renewLease
	}
	return f.service.Lists.List(f.list).Import(options)
}

func (f *fetch) fileOptions() blocklist.FileOptions {
	return blocklist.FileOptions{
		Kind: f.plan.kind, Column: f.Terms.Column, Protected: f.service.Proxies, KeepPrivate: f.Terms.KeepPrivate,
		ExpectBad: f.Terms.SkipBad, Download: &blocklist.Download{UsuallyRagged: f.Held.Ragged},
	}
}

// apply makes the source's bans those of the feed, or changes nothing. It shows no secret.
func (f *fetch) apply(ctx context.Context) (report blocklist.ImportReport, err error) {
	feed, err := Open(f.Terms.URL, f.Terms.Fetching, f.service.Secrets)
	if err != nil {
		return report, err
	}
	defer func() { err = feed.Redact(&report, err) }()
	inForce, err := f.versionInForce(ctx)
	if err != nil {
		return report, err
	}
	im := f.newImport(ctx)
	// Those who may not list subscriptions see its errors in alerts, and a path may hold a key.
	got, err := f.service.network.read(ctx, feed, inForce, feed.url.Host, im, f.fileOptions())
	if errors.Is(err, errNotModified) {
		return f.keep(ctx, im)
	} else if err != nil {
		return report, err
	}
	if report, err = im.Commit(ctx); err != nil {
		return report, err
	}
	input := report.Inputs[0]
	f.Held = held{got, input.Ragged, report.Checksum, f.service.proxiesChecksum()}
	f.Standing.Bans, f.Standing.Bad = input.Read-report.Repeated-report.Expired-report.IgnoredAllowances, input.Bad
	return report, nil
}

// versionInForce is that of the last download if applying it again would change no value, and else zero.
func (f *fetch) versionInForce(ctx context.Context) (version, error) {
	if f.Held.version == (version{}) || f.Held.Proxies != f.service.proxiesChecksum() {
		return version{}, nil
	}
	// Bans that the feed gave terms of their own are downloaded again before those end.
	beyond := f.began
	if f.plan.term == 0 {
		beyond = beyond.Add(2 * f.plan.every)
	}
	checksum, err := f.service.store.Checksum(ctx, f.list, f.Terms.Source, beyond)
	if err != nil || checksum == 0 || checksum != f.Held.Checksum {
		return version{}, err
	}
	return f.Held.version, nil
}

// keep does what importing the same download again would.
func (f *fetch) keep(ctx context.Context, im *blocklist.Import) (blocklist.ImportReport, error) {
	if f.plan.term == 0 {
		f.service.store.NoteRefresh(ctx, f.list, f.Terms.Source)
		return blocklist.ImportReport{}, nil
	}
	_ = im.ReadSource(ctx) // Commit reports it.
	return im.Commit(ctx)
}

func (s *Service) proxiesChecksum() (sum uint64) {
	for _, prefix := range s.Proxies {
		sum += xxhash.Sum64String(prefix.String())
	}
	return sum
}
