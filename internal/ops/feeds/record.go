package feeds

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/timetext"
	"github.com/redoubt/redoubt/internal/blocklist/bansub"
)

// Terms are what a subscription was asked to do, as people spell it.
type Terms struct {
	URL         string `json:"url" flag:"-" doc:"Where the feed is. A listing hides its user, password and query"`
	Source      string `json:"source" value:"name" doc:"The source whose bans the feed replaces"`
	Every       string `json:"every" value:"duration" doc:"How often to fetch it, from 1m"`
	For         string `json:"for,omitempty" value:"duration" doc:"How long the bans outlast the last good fetch (default: for ever)"`
	Reason      string `json:"reason,omitempty" value:"text" doc:"Why the bans are made"`
	Operator    string `json:"operator,omitempty" value:"name" doc:"Who decided"`
	Kind        string `json:"kind,omitempty" value:"kind" doc:"The kind of the values, unless the feed has a kind column: ip (default), user or device"`
	Column      string `json:"column,omitempty" value:"column" doc:"The values' column or JSON field, by name or number from 1"`
	TZ          string `json:"tz,omitempty" value:"zone" doc:"The IANA zone of times with no offset (default UTC)"`
	KeepPrivate bool   `json:"keep_private,omitempty" doc:"Keep bans that overlap private addresses or trusted proxies"`
	SkipBad     bool   `json:"skip_bad,omitempty" doc:"Take the feed even if most of its lines cannot be read"`
	Fetching
}

// plan is terms that have been checked. Its feed lacks its secret.
type plan struct {
	feed        *Feed
	every, term time.Duration
	zone        *time.Location
	kind        blocklist.Kind
}

const shortestPeriod, longestPeriod = time.Minute, 365 * 24 * time.Hour

func (t Terms) plan() (p plan, err error) {
	if p.feed, err = parseFeed(t.URL, t.Fetching); err != nil {
		return p, err
	}
	p.every, err = timetext.ParseDuration(t.Every)
	if err != nil || p.every < shortestPeriod || p.every > longestPeriod {
		return p, fault.Invalidf("--every cannot be %.40q; say how often to fetch the feed, from 1m to 365d", t.Every)
	}
	if t.For != "" {
		p.term, err = timetext.ParseDuration(t.For)
		if err != nil || p.term <= p.every {
			return p, fault.Invalidf("--for cannot be %.40q; give a term that is longer than --every, or the bans would lapse between fetches", t.For)
		}
	}
	if p.zone, err = time.LoadLocation(t.TZ); err != nil {
		return p, fault.Invalidf("--tz: %.80q is not a time zone; use an IANA name such as Europe/Berlin, or UTC", t.TZ)
	}
	p.kind = blocklist.Kind(strings.ToLower(t.Kind))
	return p, nil
}

// Standing is how a subscription's fetches have gone.
type Standing struct {
	Since     time.Time `json:"since" doc:"When it was subscribed"`
	Tried     time.Time `json:"tried,omitzero" doc:"When the last fetch ended"`
	Succeeded time.Time `json:"succeeded,omitzero" doc:"When the last good one did"`
	Due       time.Time `json:"due" doc:"When the next is due"`
	Failures  int       `json:"failures,omitempty" doc:"How many have failed since the last good one"`
	Error     string    `json:"error,omitempty" doc:"Why the last one failed"`
	Bans      int       `json:"bans" doc:"What the last good download had"`
	Bad       int       `json:"bad,omitempty" doc:"Its lines that could not be read"`
}

const recordFormat = 1

// record is a subscription as its list keeps it.
type record struct {
	Format int   `json:"format"`
	Terms  Terms `json:"terms"`
	// Caller is the token that subscribed.
	Caller   string   `json:"caller,omitempty"`
	Standing Standing `json:"standing"`
	// Lease is the token of the fetch under way, if any. It is another's to take from Standing.Due on.
	Lease string `json:"lease,omitempty"`
	Held  held   `json:"held,omitzero"`

	plan plan
	// stored is the text that it was parsed from.
	stored string
}

// held describes the last download that was applied.
type held struct {
	version
	Ragged bool `json:"ragged,omitempty"`
	// Checksum is that of the bans that it gave, and Proxies that of the proxies that it spared.
	Checksum uint64 `json:"checksum,string,omitempty"`
	Proxies  uint64 `json:"proxies,string,omitempty"`
}

func parseRecord(list, source, text string) (r record, err error) {
	r.stored = text
	err = json.Unmarshal([]byte(text), &r)
	if err == nil {
		r.plan, err = r.Terms.plan()
	}
	if err != nil || r.Format != recordFormat || r.Terms.Source != source {
		return r, fault.Damagedf("list %s has a subscription of source %q that this version cannot read; upgrade, or unsubscribe", list, source)
	}
	return r, nil
}

// records returns a list's, by source. It gives those that it can read beside the error of any other.
func records(ctx context.Context, store bansub.Store, list string) (all []record, err error) {
	texts, err := store.Load(ctx, list)
	for _, source := range slices.Sorted(maps.Keys(texts)) {
		r, unreadable := parseRecord(list, source, texts[source])
		if unreadable == nil {
			all = append(all, r)
		}
		err = errors.Join(err, unreadable)
	}
	return all, err
}

// find returns the zero record for a source that has no subscription.
func (s *Service) find(ctx context.Context, list, source string) (r record, err error) {
	texts, err := s.store.Load(ctx, list)
	if err != nil || texts[source] == "" {
		return r, err
	}
	return parseRecord(list, source, texts[source])
}

// update has change edit a source's record, again if another process has been quicker. An
// error from change leaves it as it is.
func (s *Service) update(ctx context.Context, list, source string, change func(*record) error) (record, error) {
	for {
		r, err := s.find(ctx, list, source)
		old := r.stored
		if err == nil {
			err = change(&r)
		}
		if err != nil {
			return r, err
		}
		next, _ := json.Marshal(r) // Its times are near the present.
		if swapped, err := s.store.Swap(ctx, list, source, old, string(next)); swapped || err != nil {
			return r, err
		}
	}
}

// Subscription is one as it may be shown.
type Subscription struct {
	Terms
	Host string `json:"host" doc:"All that those who are no admins see of the URL"`
	Standing
	Running bool `json:"running,omitempty" doc:"Whether a fetch is under way"`
	Overdue bool `json:"overdue,omitempty" doc:"Whether the last good fetch is far older than a period"`
}

func (r record) shown(now time.Time) Subscription {
	// An import takes its turn and its time, and a killed server's lease must run out.
	const grace = 10 * time.Minute
	s := Subscription{Terms: r.Terms, Host: r.plan.feed.url.Host, Standing: r.Standing, Running: r.Lease != "" && now.Before(r.Standing.Due)}
	s.URL = r.plan.feed.String()
	last := slices.MaxFunc([]time.Time{s.Since, s.Succeeded}, time.Time.Compare)
	s.Overdue = now.Sub(last) > r.plan.every+r.plan.feed.timeout+grace
	return s
}

// Subscriptions returns those of a list, by source.
func Subscriptions(ctx context.Context, db *blocklist.DB, list string) ([]Subscription, error) {
	store := bansub.StoreOf(db)
	all, err := records(ctx, store, list)
	shown := make([]Subscription, len(all))
	for i, r := range all {
		shown[i] = r.shown(store.Now())
	}
	return shown, err
}
