package blocklistapi

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/base/wait"
	"github.com/redoubt/redoubt/internal/blocklist/banhttp"
	"github.com/redoubt/redoubt/internal/front/api"
	"github.com/redoubt/redoubt/internal/front/gate"
)

const (
	// discoverEvery is halved while Redis does not answer, since requests cannot hasten it then.
	discoverEvery    = time.Second
	discoverPatience = 2 * time.Second
	// discoverPause is the least time after a refresh that requests have hastened.
	discoverPause = 25 * time.Millisecond
	// requestPatience leaves time for a check within the second that gateways wait.
	requestPatience = 500 * time.Millisecond
)

// Mirrors is a mirror of each list, for the gate. It learns the lists' names by asking
// at intervals. Requests that have another name wait for the next asking, and hasten it.
// So a new list works at once, and a flood of wrong names costs Redis little.
type Mirrors struct {
	// Faults, if set before the first Check, hears when the fallback answers for a name that has no mirror.
	Faults *banhttp.Faults

	db      *blocklist.DB
	options blocklist.MirrorOptions
	// byName is replaced whole, by refresh.
	byName atomic.Pointer[map[string]*blocklist.Mirror]
	// answering is set if Redis gave the names at the last refresh.
	answering atomic.Bool
	// refreshed is closed at the end of a refresh that has yet to begin.
	refreshed   atomic.Pointer[chan struct{}]
	refreshSoon chan struct{}
}

// LoadMirrors returns once each list has been loaded or has failed to, or ctx has ended.
// Those on disk answer by then in any case. The mirrors end with db.
func LoadMirrors(ctx context.Context, db *blocklist.DB, options blocklist.MirrorOptions) (*Mirrors, error) {
	options.Fallback = cmp.Or(api.Word[blocklist.Fallback](options.Fallback), blocklist.DenyAll)
	m := &Mirrors{db: db, options: options, refreshSoon: make(chan struct{}, 1)}
	m.byName.Store(&map[string]*blocklist.Mirror{})
	m.refreshed.Store(new(make(chan struct{})))
	var saved []string
	if options.Dir != "" {
		saved, _ = db.SavedLists(options.Dir) // The default list's mirror reports a folder that fails.
	}
	// The default list always has a mirror, so that its first ban waits for nothing.
	return m, m.refresh(ctx, ctx, append(saved, blocklist.DefaultList))
}

// Follow mirrors new lists and releases dropped ones, until ctx ends.
func (m *Mirrors) Follow(ctx context.Context) {
	// A long load must not keep the next new list waiting.
	noWait, cancel := context.WithCancel(ctx)
	cancel()
	for {
		period, hastened := discoverEvery, false
		if !m.answering.Load() {
			period /= 2
		}
		select {
		case <-ctx.Done():
			return
		case <-m.refreshSoon:
			hastened = true
		case <-time.After(wait.UntilBeat(period)):
		}
		began, done := time.Now(), *m.refreshed.Swap(new(make(chan struct{})))
		_ = m.refresh(ctx, noWait, nil) // LoadMirrors has proved the options.
		close(done)
		if hastened {
			wait.For(ctx, min(max(time.Since(began), discoverPause), requestPatience))
		}
	}
}

// refresh mirrors the lists that it is given and those that it finds. It waits for each
// new mirror's first load until loading ends. The upkeep and the mirrors log any outage.
func (m *Mirrors) refresh(ctx, loading context.Context, given []string) error {
	var opening errgroup.Group
	var mu sync.Mutex
	opened := map[string]bool{}
	open := func(names []string) {
		for _, name := range names {
			if opened[name] || m.find(name) != nil || peer.CheckName("list", name) != nil {
				continue
			}
			opened[name] = true
			opening.Go(func() error {
				added, err := m.db.List(name).Mirror(loading, m.options)
				if err == nil {
					mu.Lock()
					defer mu.Unlock()
					m.replace(name, added)
				}
				return err
			})
		}
	}
	open(given)
	var asking sync.WaitGroup
	var inRedis []string
	ctx, cancel := context.WithTimeout(ctx, discoverPatience)
	defer cancel()
	answered := false
	asking.Go(func() {
		var err error
		inRedis, err = m.db.Lists(ctx)
		answered = err == nil || inRedis != nil
	})
	if !m.answering.Load() {
		inSQL, _ := m.db.ListsInSQL(ctx)
		open(inSQL)
	}
	asking.Wait()
	open(inRedis)
	err := opening.Wait()

	// A mirror forgets a list that was dropped, and keeps one that Redis has lost.
	for name, known := range *m.byName.Load() {
		if answered && known.Missing() && !slices.Contains(inRedis, name) {
			m.replace(name, nil)
		}
	}
	m.answering.Store(answered)
	return err
}

// replace gives a name another mirror, or none. Calls must not overlap.
func (m *Mirrors) replace(name string, added *blocklist.Mirror) {
	next := maps.Clone(*m.byName.Load())
	if old, ok := next[name]; ok {
		go old.Close() // It cannot fail, and the DB's Close waits for what it does.
	}
	delete(next, name)
	if added != nil {
		next[name] = added
	}
	m.byName.Store(&next)
}

// Of returns a list's mirror, or nil.
func (m *Mirrors) Of(list string) *blocklist.Mirror {
	if m == nil {
		return nil
	}
	return (*m.byName.Load())[list]
}

// Doubt returns why a list's mirror cannot follow Redis, if it cannot. A mirror knows of a
// loss even after a restart, when the default list would read as empty.
func (m *Mirrors) Doubt(list string) error {
	mirror := m.Of(list)
	if mirror == nil {
		return nil
	}
	if err := mirror.Status().Err; !errors.Is(err, blocklist.ErrNotFound) {
		return err
	}
	return nil
}

// find returns nil unless a list has a mirror, and that takes it to exist.
func (m *Mirrors) find(name string) gate.Check {
	if known := m.Of(name); known != nil && !known.Missing() {
		return known.Enforce
	}
	return nil
}

// Check implements [gate.Lists]. While Redis cannot say whether a name is a list, it
// returns the fallback. For a known list it takes no lock.
func (m *Mirrors) Check(ctx context.Context, name string) gate.Check {
	if check := m.find(name); check != nil || peer.CheckName("list", name) != nil {
		return check
	}
	if m.answering.Load() {
		m.awaitRefresh(ctx)
	}
	if m.Of(name) != nil || m.answering.Load() {
		return m.find(name)
	}
	return func(context.Context, blocklist.Visitor) bool {
		m.Faults.Note(banhttp.NoMirror, name)
		return m.options.Fallback == blocklist.DenyAll
	}
}

func (m *Mirrors) awaitRefresh(ctx context.Context) {
	refreshed := *m.refreshed.Load()
	select {
	case m.refreshSoon <- struct{}{}:
	default:
	}
	select {
	case <-refreshed:
	case <-ctx.Done():
	case <-time.After(requestPatience):
	}
}

// MirrorStatus says how far the gate's answers can be trusted.
type MirrorStatus struct {
	Loaded       bool    `json:"loaded"`
	Revision     int64   `json:"revision"`
	AgeSeconds   float64 `json:"age_seconds" doc:"The time since the copy was last known to be current; under a second while all is well"`
	FallingBack  bool    `json:"falling_back" doc:"Whether the fallback answers instead"`
	FollowingSQL bool    `json:"following_sql,omitempty" doc:"Whether SQL keeps the copy current, since Redis fails"`
	Losses       int     `json:"losses" doc:"The times that Redis took back changes that the mirror had seen"`
	Error        string  `json:"error,omitempty" doc:"Why the mirror is not keeping up"`
	DiskError    string  `json:"disk_error,omitempty" doc:"Why the copy in --data cannot be read or written"`
}

// Statuses returns that of each mirror, by its list's name.
func (m *Mirrors) Statuses() map[string]blocklist.MirrorStatus {
	statuses := map[string]blocklist.MirrorStatus{}
	for name, known := range *m.byName.Load() {
		statuses[name] = known.Status()
	}
	return statuses
}

func (m *Mirrors) status(name string) *MirrorStatus {
	known := m.Of(name)
	if known == nil {
		return nil
	}
	s := known.Status()
	if s.FollowingSQL {
		s.Err = nil
	}
	return &MirrorStatus{
		Loaded: s.Loaded, Revision: s.Revision, AgeSeconds: s.Age.Round(time.Millisecond).Seconds(), FallingBack: s.FallingBack,
		FollowingSQL: s.FollowingSQL, Losses: s.Losses, Error: api.Message(s.Err), DiskError: api.Message(s.DiskErr),
	}
}
