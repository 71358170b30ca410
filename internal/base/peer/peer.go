// Package peer is what the DBs of all stores have in common: a checked client,
// Redis's clock, and background work that ends at Close.
package peer

import (
	"cmp"
	"context"
	"log/slog"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/redisx"
)

// Config is the options that every store takes, with the same defaults.
type Config struct {
	Prefix        string
	Ack           redisx.Ack
	Sentinel      *redis.FailoverOptions
	AllowEviction bool
	Patience      time.Duration
	Clock         func() time.Time
	Logger        *slog.Logger
	// Steady is for a store that goes by [Peer.SteadyNow].
	Steady bool
}

// Peer is one process's part in a kind of store.
type Peer struct {
	Prefix string
	Client *redisx.Client
	Clock  *redisx.Clock
	Logger *slog.Logger
	// Lifetime ends at Close.
	Lifetime context.Context

	allowEviction bool
	steady        *steadyClock
	greeted       atomic.Bool
	clockSet      atomic.Pointer[time.Time]
	mu            sync.RWMutex
	end           context.CancelFunc
	background    sync.WaitGroup
}

var keyPrefix = regexp.MustCompile(`^[A-Za-z0-9_.:/-]{1,64}$`)

// CheckPrefix returns the prefix of all keys, given the one that was asked for.
func CheckPrefix(prefix string) (string, error) {
	prefix = cmp.Or(prefix, "rd")
	if !keyPrefix.MatchString(prefix) {
		return "", fault.Invalidf("%.80q cannot be a key prefix; use up to 64 letters, digits and _ . : / -", prefix)
	}
	return prefix, nil
}

var storeName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}$`)

// CheckName refuses what cannot be the name of a noun, such as "store".
func CheckName(noun, name string) error {
	if !storeName.MatchString(name) {
		return fault.Invalidf("%.80q cannot name a %s; use up to 64 letters, digits, '_', '.' and '-'", name, noun)
	}
	return nil
}

// New returns a Peer that has not yet spoken to Redis.
func New(ctx context.Context, client redis.UniversalClient, config Config) (*Peer, error) {
	prefix, err := CheckPrefix(config.Prefix)
	if err != nil {
		return nil, err
	}
	p := &Peer{
		Prefix:        prefix,
		Client:        &redisx.Client{Redis: client, Ack: config.Ack, Sentinel: config.Sentinel, Patience: cmp.Or(config.Patience, 10*time.Second)},
		Logger:        cmp.Or(config.Logger, slog.Default()),
		allowEviction: config.AllowEviction,
	}
	p.Client.Logger, p.Client.CensusKey = p.Logger, censusKey(prefix)
	p.Clock = redisx.NewClock(p.Client, config.Clock)
	if config.Steady && config.Clock == nil {
		p.steady = &steadyClock{board: Board{p.Client.FailFast(), clocksKey(prefix)}}
	}
	p.Lifetime, p.end = context.WithCancel(context.WithoutCancel(ctx))
	return p, nil
}

// Greet checks the client and its servers, and sets the clock.
func (p *Peer) Greet(ctx context.Context) error {
	if err := p.Client.Check(ctx, p.allowEviction); err != nil {
		return err
	}
	return p.setClock(ctx)
}

// KeepClock sets the clock if that is due. It runs on by itself in between.
func (p *Peer) KeepClock(ctx context.Context) error {
	const every = 10 * time.Second
	defer p.NoteClock(ctx)
	if set := p.clockSet.Load(); set != nil && time.Since(*set) < every {
		return nil
	}
	return p.setClock(ctx)
}

func (p *Peer) setClock(ctx context.Context) error {
	if err := p.Clock.Sync(ctx); err != nil {
		return err
	}
	p.clockSet.Store(new(time.Now()))
	if p.steady != nil {
		p.judgeClock(ctx)
	}
	return nil
}

// GreetOnce is Greet until that has succeeded, for a store that opens while Redis is
// down. It does not wait long.
func (p *Peer) GreetOnce(ctx context.Context) error {
	if p.Greeted() {
		return nil
	}
	ctx, cancel := Hurry(ctx)
	defer cancel()
	err := p.Greet(ctx)
	if err == nil {
		p.greeted.Store(true)
	}
	return err
}

// Greeted reports whether GreetOnce has succeeded.
func (p *Peer) Greeted() bool { return p.greeted.Load() }

// Hurry bounds a call to Redis for which something else can stand in.
func Hurry(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, 2*time.Second)
}

// Go runs work in the background, and makes Close wait for it.
func (p *Peer) Go(work func()) {
	p.mu.RLock()
	defer p.mu.RUnlock()
	if p.Lifetime.Err() == nil {
		p.background.Go(work)
	} else {
		go work() // It ends at once, and tells those who wait for it why.
	}
}

// Close ends Lifetime and waits for the background work.
func (p *Peer) Close() {
	p.mu.Lock()
	p.end()
	p.mu.Unlock()
	p.background.Wait()
}
