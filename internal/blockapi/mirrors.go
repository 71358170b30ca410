package blockapi

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/gate"
	"github.com/redoubt/redoubt/internal/storeapi"
	"github.com/redoubt/redoubt/internal/wait"
)

const (
	discoverEvery    = 500 * time.Millisecond
	discoverPatience = 2 * time.Second
	// requestPatience is well within the second that gateways wait.
	requestPatience = 200 * time.Millisecond
)

// Mirrors is a mirror of each list, for the gate. It learns the lists' names by
// asking at intervals, and once in between if a request has another name. So a new
// list works at once, and a flood of wrong names costs nothing.
type Mirrors struct {
	db       *blocklist.DB
	options  blocklist.MirrorOptions
	sqlNames func(context.Context) ([]string, error)
	fallback gate.Check
	// byName is replaced whole, by the holder of refreshing.
	byName     atomic.Pointer[map[string]mirror]
	refreshing sync.Mutex
	// requested is set once a request has refreshed, until the next interval.
	requested atomic.Bool
}

type mirror struct {
	*blocklist.Mirror
	check gate.Check
}

// LoadMirrors returns once each list has been loaded, or has failed to. sqlNames,
// unless nil, names the lists in SQL, for when Redis cannot. The mirrors end with db.
func LoadMirrors(ctx context.Context, db *blocklist.DB, options blocklist.MirrorOptions, sqlNames func(context.Context) ([]string, error)) (*Mirrors, error) {
	options.Fallback = storeapi.Word[blocklist.Fallback](string(options.Fallback))
	m := &Mirrors{db: db, options: options, sqlNames: sqlNames}
	m.fallback = func(context.Context, gate.Visitor) bool { return options.Fallback == blocklist.DenyAll }
	m.byName.Store(&map[string]mirror{})
	return m, m.refresh(ctx, ctx)
}

// Follow mirrors new lists and releases dropped ones, until ctx ends.
func (m *Mirrors) Follow(ctx context.Context) {
	// A long load must not keep the next new list waiting.
	noWait, cancel := context.WithCancel(ctx)
	cancel()
	for {
		if !wait.For(ctx, discoverEvery) {
			return
		}
		m.refreshing.Lock()
		_ = m.refresh(ctx, noWait) // LoadMirrors has proved the options.
		m.refreshing.Unlock()
		m.requested.Store(false)
	}
}

// refresh waits for each new mirror's first load until loading ends.
func (m *Mirrors) refresh(ctx, loading context.Context) error {
	names, complete := m.discover(ctx)
	next := maps.Clone(*m.byName.Load())
	defer m.byName.Store(&next)
	for name, known := range next {
		// A mirror forgets a list that was dropped, and keeps one that Redis has lost.
		if complete && !slices.Contains(names, name) && !known.Status().Loaded {
			_ = known.Close()
			delete(next, name)
		}
	}
	for _, name := range names {
		if _, known := next[name]; known {
			continue
		}
		added, err := m.db.List(name).Mirror(loading, m.options)
		if err != nil {
			return err
		}
		next[name] = mirror{added, func(ctx context.Context, v gate.Visitor) bool { return added.Blocked(ctx, blocklist.Visitor(v)) }}
	}
	return nil
}

// discover always names the default list, so that its first ban waits for nothing.
// The upkeep and the mirrors log any outage.
func (m *Mirrors) discover(ctx context.Context) (names []string, complete bool) {
	hurried, cancel := context.WithTimeout(ctx, discoverPatience)
	defer cancel()
	names, err := m.db.Lists(hurried)
	if err != nil && m.sqlNames != nil {
		hurried, cancel := context.WithTimeout(ctx, discoverPatience)
		defer cancel()
		inSQL, _ := m.sqlNames(hurried)
		names = append(names, inSQL...)
	}
	return append(names, blocklist.DefaultList), err == nil
}

// Check returns the check of a list, or the fallback. For a known list it takes no lock.
func (m *Mirrors) Check(ctx context.Context, name string) gate.Check {
	if known, ok := (*m.byName.Load())[name]; ok {
		return known.check
	} else if m.requested.Swap(true) || !m.refreshing.TryLock() {
		return m.fallback
	}
	defer m.refreshing.Unlock()
	ctx, cancel := context.WithTimeout(ctx, requestPatience)
	defer cancel()
	_ = m.refresh(ctx, ctx)
	if added, ok := (*m.byName.Load())[name]; ok {
		return added.check
	}
	return m.fallback
}

// MirrorStatus says how far the gate's answers can be trusted.
type MirrorStatus struct {
	Loaded      bool    `json:"loaded"`
	Revision    int64   `json:"revision"`
	AgeSeconds  float64 `json:"age_seconds" doc:"The time since the copy was last known to be current; under a second while all is well"`
	FallingBack bool    `json:"falling_back" doc:"Whether the fallback answers instead"`
	Losses      int     `json:"losses" doc:"The times that Redis took back changes that the mirror had seen"`
	Error       string  `json:"error,omitempty" doc:"Why the mirror is not keeping up"`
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
	known, ok := (*m.byName.Load())[name]
	if !ok {
		return nil
	}
	s := known.Status()
	return &MirrorStatus{s.Loaded, s.Revision, s.Age.Round(time.Millisecond).Seconds(), s.FallingBack, s.Losses, storeapi.Message(s.Err)}
}
