package rules

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/prometheus/model/labels"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/series"
)

const (
	resendEvery = time.Minute
	// validity is how long Alertmanager keeps an alert firing unless it hears of it again. It
	// outlasts a restart. A resolved alert is resent for as long, so that no end is lost.
	validity      = resolvedTerm
	alertsPerPost = 256
	// storeLabel keeps the alerts of two stores with the same rules apart.
	storeLabel = "redoubt_store"
)

// Alertmanager is where one Manager sends alerts. Its address may hold a secret, so messages name only its host.
type Alertmanager struct {
	address *url.URL
	host    string
	client  *http.Client
	wake    signal
	// sent is by group, and belongs to the goroutine that sends.
	sent map[groupID]progress
	// failure is nil if the last attempt for each group succeeded.
	failure atomic.Pointer[error]
}

// progress is what an Alertmanager has had of a group.
type progress struct {
	// through is the last evaluation, and resentAt when it last had all the alerts.
	through, resentAt time.Time
	// heardAt is the time of the first post since resentAt, by Alertmanager's clock.
	heardAt time.Time
	// ended has the hashes of the alerts of that evaluation which another server has resolved since.
	ended map[uint64]bool
	// refusal is its answer to alerts that it would refuse again, until the next resend.
	refusal error
}

// NewAlertmanager takes the address of Alertmanager's web page.
func NewAlertmanager(address string) (*Alertmanager, error) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return nil, fault.Invalidf("it is not an http:// or https:// URL")
	}
	if !strings.HasSuffix(u.Path, "/api/v2/alerts") {
		u = u.JoinPath("api/v2/alerts")
	}
	// A redirect would turn the POST into a GET, which would succeed and tell nobody.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Alertmanager{
		address: u, host: u.Host, client: &http.Client{Timeout: 10 * time.Second, CheckRedirect: stay},
		wake: newSignal(), sent: map[groupID]progress{},
	}, nil
}

func (m *Manager) wakeSenders() {
	for _, a := range m.config.Alertmanagers {
		a.wake.raise()
	}
}

func (m *Manager) keepSending(ctx context.Context, a *Alertmanager) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-a.wake:
			m.send(ctx, a)
		}
	}
}

// send posts what has changed, and every alert once a minute. Each server sends all that it
// knows, since Alertmanager drops repeats and any other server may be gone. What fails is
// tried again at the next call.
func (m *Manager) send(ctx context.Context, a *Alertmanager) {
	groups := m.snapshot()
	maps.DeleteFunc(a.sent, func(id groupID, _ progress) bool { return groups[id] == nil })
	var failure error
	holdings := sync.OnceValues(func() (holdings, error) { return a.holdings(ctx) })
	for id := range groups {
		// An earlier post may have taken long, and an alert that has ended since must not fire again.
		g := m.lastKnown(id)
		if g == nil {
			continue
		}
		p, err := m.sendGroup(ctx, a, g, a.sent[id], holdings)
		if err != nil {
			failure = err
			break
		}
		a.sent[id] = p
		if p.refusal != nil {
			failure = p.refusal
		}
	}
	m.note(ctx, "send alerts to the Alertmanager at "+a.host, failure)
	if failure == nil {
		a.failure.Store(nil)
	} else {
		a.failure.Store(&failure)
	}
}

func (m *Manager) sendGroup(ctx context.Context, a *Alertmanager, g *Group, p progress, ask func() (holdings, error)) (progress, error) {
	now, known := m.now(), g.EvaluatedAt.Equal(p.through)
	var posts []postedAlert
	switch due := now.Sub(p.resentAt).Abs() >= resendEvery; {
	case !due && known:
		return p, nil
	case !due:
		posts, p.ended = m.postsSince(p.through, g, now), nil
	case known && !now.Before(g.tickAfter(g.EvaluatedAt)):
		posts, p = p.keepAlive(m.postsSince(time.Time{}, g, now), now, ask)
	default:
		posts, p = m.postsSince(time.Time{}, g, now), progress{resentAt: now}
	}
	for batch := range slices.Chunk(posts, alertsPerPost) {
		heardAt, err := a.post(ctx, batch)
		p.heardAt = cmp.Or(p.heardAt, heardAt)
		m.metrics.countPost(a.host, len(batch), err)
		if errors.Is(err, fault.ErrInvalid) {
			p.refusal = err
		} else if err != nil {
			return p, err
		}
	}
	p.through = g.EvaluatedAt
	return p, nil
}

// keepAlive picks the posts to repeat of an evaluation that is out of date. Redis may be down,
// and then the alerts must go on. Or this server alone is cut off, and must not contradict the
// others. So it repeats no end, and no alert that Alertmanager has dropped before its time.
func (p progress) keepAlive(posts []postedAlert, now time.Time, ask func() (holdings, error)) ([]postedAlert, progress) {
	next := progress{resentAt: now, ended: map[uint64]bool{}}
	maps.Copy(next.ended, p.ended)
	posts = slices.DeleteFunc(posts, func(a postedAlert) bool { return !a.EndsAt.Equal(now.Add(validity)) || p.ended[a.Labels.Hash()] })
	if len(posts) == 0 || p.refusal != nil || now.Sub(p.resentAt) >= validity-resendEvery {
		return posts, next
	}
	// A restart empties Alertmanager. In doubt, an alert fires.
	held, err := ask()
	if err != nil || !held.since.Before(p.heardAt) {
		return posts, next
	}
	var kept []postedAlert
	for _, a := range posts {
		if hash := a.Labels.Hash(); held.alerts[hash] {
			kept = append(kept, a)
		} else {
			next.ended[hash] = true
		}
	}
	return kept, next
}

type postedAlert struct {
	Labels       labels.Labels `json:"labels"`
	Annotations  labels.Labels `json:"annotations"`
	StartsAt     time.Time     `json:"startsAt"`
	EndsAt       time.Time     `json:"endsAt"`
	GeneratorURL string        `json:"generatorURL,omitzero"`
}

// postsSince returns the alerts of g that have fired or ended after a time.
func (m *Manager) postsSince(since time.Time, g *Group, now time.Time) (posts []postedAlert) {
	links := map[string]string{}
	for _, r := range g.Rules {
		links[r.Key] = m.link(g.Store, r.Query)
	}
	add := func(a Alert, end time.Time) {
		if g.Store != series.DefaultStore {
			a.Labels = labels.NewBuilder(a.Labels).Set(storeLabel, g.Store).Labels()
		}
		posts = append(posts, postedAlert{a.Labels, a.Annotations, a.FiredAt, end, links[a.Rule]})
	}
	// Alertmanager knows an alert by its labels alone. So it must not hear of an end while
	// any rule has the same alert firing, as after a group has been renamed.
	firing := sync.OnceValue(func() map[uint64]bool { return m.firingIn(g.Store) })
	for _, a := range g.Resolved {
		if a.ResolvedAt.After(since) && !firing()[a.Labels.Hash()] {
			add(a, a.ResolvedAt)
		}
	}
	for a := range g.firing() {
		if a.FiredAt.After(since) {
			add(a, now.Add(validity))
		}
	}
	return posts
}

// firingIn returns the hashes of the labels of a store's firing alerts.
func (m *Manager) firingIn(store string) map[uint64]bool {
	hashes := map[uint64]bool{}
	for _, g := range m.snapshot() {
		if g.Store != store {
			continue
		}
		for a := range g.firing() {
			hashes[a.Labels.Hash()] = true
		}
	}
	return hashes
}

// link returns the address of the console's chart of a query.
func (m *Manager) link(store, query string) string {
	view := url.Values{"store": {store}, "mode": {"promql"}, "q": {query}}
	return cmp.Or(m.config.ExternalURL.String(), m.config.OwnURL) + "/#/series?" + view.Encode()
}
