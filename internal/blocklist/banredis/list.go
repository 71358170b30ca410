package banredis

import (
	"context"
	_ "embed"
	"errors"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/blocklist/banpage"
)

// Config says which list to work on, and how.
type Config struct {
	Peer *peer.Peer
	// Client is the peer's, or one like it with less patience.
	Client   *redisx.Client
	Name     string
	Identity int64
	// Settings is kept in the marker for the caller.
	Settings  string
	Format    banpage.Format
	PlainSets bool
	// Copy is set if the authority is SQL, whether or not this process has the database.
	Copy bool
	// SQL is the authority, if that is SQL and this process has the database.
	SQL ban.Database
}

// ErrGone means that a list's marker is missing, is another list's, or names another authority.
var ErrGone = errors.New("the list is gone from Redis")

// List is one identity of a list. Any of its methods may return ErrGone.
type List struct {
	Config
	keys keys
	// last is the newest marker seen, by which the next read chooses its keys.
	last atomic.Pointer[Marker]
	// pageBytes is the recent size of a page, by which reads are batched.
	pageBytes atomic.Int64
	// writing is held from a write's read to its commit, so that this process's
	// writers do not undo each other's work.
	writing *semaphore.Weighted
	// acked is this process's last acknowledged write.
	acked atomic.Pointer[Position]
	// Losses counts the times that Redis proved to have lost that.
	Losses atomic.Int64
	// due is a revision that SQL had when this process last tried to publish.
	due atomic.Int64
	// suspect is set when a page was unreadable.
	suspect atomic.Bool
	// unanswered is set from when a glance fails until Redis answers a check again.
	unanswered atomic.Bool
}

// New returns a List whose marker was last seen as m, which may be zero.
func New(config Config, m Marker) *List {
	l := &List{Config: config, keys: keysOf(config.Peer.Prefix, config.Name), writing: semaphore.NewWeighted(1)}
	l.last.Store(&m)
	l.pageBytes.Store(bytesPerCall / 8)
	return l
}

func (l *List) now() int64 { return l.Peer.SteadyNow() / 1000 }

func (l *List) lockWrites(ctx context.Context) (release func(), err error) {
	if l.writing.Acquire(ctx, 1) != nil {
		return nil, redisx.Interrupted(ctx)
	}
	return func() { l.writing.Release(1) }, nil
}

const bytesPerCall, mostPagesPerCall = 256 << 10, 128

func (l *List) pagesPerCall() int {
	return min(max(int(bytesPerCall/(l.pageBytes.Load()+1)), 1), mostPagesPerCall)
}

var (
	//go:embed lua/read.lua
	readSource string
	readScript = redisx.NewScript(redisx.Reads, readSource)
)

// stored is a page as Redis has it, with the differences of a published import.
type stored struct {
	id           banpage.ID
	data, staged string
}

// view is some pages, in order, and the marker under which they were read.
type view struct {
	Marker
	pages []stored
}

func (v *view) pageAt(at ban.Hash) stored {
	i, _ := slices.BinarySearchFunc(v.pages, at+1, func(p stored, at ban.Hash) int { return int(min(max(p.id.Start()-at, -1), 1)) })
	return v.pages[i-1]
}

// Marker reads the marker.
func (l *List) Marker(ctx context.Context) (Marker, error) {
	v, err := l.read(ctx, func(Marker) []banpage.ID { return nil })
	return v.Marker, err
}

// read fetches the pages that want picks under the present marker. That is one
// round trip unless the marker has changed in a way that matters.
func (l *List) read(ctx context.Context, want func(Marker) []banpage.ID) (view, error) {
	for guess := *l.last.Load(); ; {
		ids := want(guess)
		v, agreed, err := l.fetch(ctx, ids, guess.Published)
		if err != nil {
			return view{}, err
		}
		if v.Identity != l.Identity || !v.Exists() || l.Copy != (v.Token != "") {
			return view{}, ErrGone
		}
		l.last.Store(&v.Marker)
		if agreed && (guess.Published || !v.Published) && slices.Equal(ids, want(v.Marker)) {
			return v, nil
		}
		guess = v.Marker
	}
}

// fetch reports whether all its calls saw the same set of pages.
func (l *List) fetch(ctx context.Context, ids []banpage.ID, withStaged bool) (v view, agreed bool, err error) {
	batches := slices.Collect(slices.Chunk(ids, l.pagesPerCall()))
	calls := make([]*redisx.Call, max(len(batches), 1))
	for i := range calls {
		calls[i] = &redisx.Call{Script: readScript, Keys: []string{l.keys.marker()}}
	}
	for i, batch := range batches {
		for _, id := range batch {
			calls[i].Keys = append(calls[i].Keys, l.keys.page(id))
			if withStaged {
				calls[i].Keys = append(calls[i].Keys, l.keys.staged(id))
			}
		}
	}
	if err := l.Client.Run(ctx, calls...); err != nil {
		return v, false, err
	}
	agreed, size := true, 0
	for i, call := range calls {
		fields := len(call.Reply) - (len(call.Keys) - 1)
		m, err := parseMarker(l.Name, call.Reply[:fields])
		if err != nil {
			return v, false, err
		}
		if i == 0 {
			v.Marker = m
		}
		agreed = agreed && m.Epoch == v.Epoch && m.shape() == v.shape() && m.Imported == v.Imported && m.Published == v.Published
		for rest := call.Reply[fields:]; len(rest) > 0; rest = rest[1:] {
			p := stored{id: ids[len(v.pages)], data: rest[0]}
			if withStaged {
				// A list that was lost may have left staged pages behind.
				rest = rest[1:]
				if m.Published && banpage.HasStamp(rest[0], m.Batch) {
					p.staged = rest[0]
				}
			}
			v.pages, size = append(v.pages, p), size+len(p.data)+len(p.staged)
		}
	}
	if len(ids) > 0 {
		l.pageBytes.Store(int64(size / len(ids)))
	}
	return v, agreed, nil
}

// pagesOf returns a want for read that picks the pages of some hashes.
func pagesOf(hashes func(Marker) []ban.Hash) func(Marker) []banpage.ID {
	return func(m Marker) []banpage.ID {
		return appendPages(nil, m.shape(), slices.Clone(hashes(m)))
	}
}

// appendPages appends the pages of some hashes, each once and in order. It sorts the hashes.
func appendPages(ids []banpage.ID, shape banpage.Shape, hashes []ban.Hash) []banpage.ID {
	slices.Sort(hashes)
	for _, at := range hashes {
		if len(ids) == 0 || ids[len(ids)-1].End() <= at {
			ids = append(ids, shape.PageAt(at))
		}
	}
	return ids
}

// stagedFormat keeps differences as they are.
func (l *List) stagedFormat() banpage.Format { return banpage.Format{Hasher: l.Format.Hasher} }

// decode returns what a page holds, expired entries too: all of it, or else what
// covers the key only.
func (l *List) decode(p stored, only ban.Key) (banpage.Page, error) {
	page, err := l.Format.Decode(p.data, only)
	if err == nil && p.staged != "" {
		var differences banpage.Page
		differences, err = l.stagedFormat().Decode(p.staged, only)
		page.Entries = ban.Overlay(page.Entries, differences.Entries)
	}
	if err == nil {
		return page, nil
	}
	l.suspect.Store(true)
	if p.data == "" {
		return page, fault.Damagedf("list %s has lost key %s; %s", l.Name, l.keys.page(p.id), damageRemedy)
	}
	return page, fault.Damagedf("list %s cannot read key %s (%w); %s", l.Name, l.keys.page(p.id), err, damageRemedy)
}

const damageRemedy = "restore it, or run block sync, which repairs it from SQL if that is the authority and otherwise accepts the loss"
