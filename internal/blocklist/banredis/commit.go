package banredis

import (
	"context"
	_ "embed"
	"encoding/binary"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"strconv"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/blocklist/banpage"
)

var (
	//go:embed lua/commit.lua
	commitSource string
	commitGrows  = redisx.NewScript(redisx.Grows, commitSource)
	commitFrees  = redisx.NewScript(redisx.Frees, commitSource)
)

var (
	errStale = fault.TryAgainf("other writers keep changing the same part of the list; try again")
	// ErrBusy means that another Job holds the lease.
	ErrBusy = fault.TryAgainf("another process took over the list's import or upkeep; try again")
)

// plan is the commit script's first argument. Numbers go as strings, which Lua
// cannot round.
type plan struct {
	Epoch string `json:"epoch"`
	// Expect and Set are fields of the marker.
	Expect map[string]string `json:"expect,omitempty"`
	Set    map[string]string `json:"set,omitempty"`
	// Weight is added to the marker's, Depths are joined to its, and SweepAt lowers its.
	Weight  int64      `json:"weight,string,omitzero"`
	Depths  ban.Depths `json:"depths,omitzero"`
	SweepAt *int64     `json:"sweep_at,string,omitzero"`
	Job     *jobStep   `json:"job,omitzero"`

	// Token names the event.
	Token string `json:"token"`
	// Revise gives the event the next revision, and leaves a receipt for Request.
	Revise  bool   `json:"revise,omitzero"`
	Import  bool   `json:"import,omitzero"`
	Request string `json:"request,omitzero"`
	Digest  string `json:"digest"`
}

// commit is a change to a list, being put together.
type commit struct {
	plan
	list *List
	// grows makes Redis refuse the commit at maxmemory.
	grows bool
	// acked makes it wait for the replicas.
	acked bool
	event string
	stamp uint64

	pageKeys []string
	pageArgs []string
	members  []string
	// size is that of the pages.
	size int
}

// Page arguments that are not a head or a page.
const anyHead, samePage, noPage = "*", "=", ""

func (l *List) newCommit(m Marker) *commit {
	return &commit{
		list: l, stamp: rand.Uint64(),
		plan: plan{Epoch: m.Epoch, Token: redisx.NewToken(), Expect: map[string]string{}, Set: map[string]string{}},
	}
}

func (c *commit) expect(field string, value int64) { c.Expect[field] = strconv.FormatInt(value, 10) }
func (c *commit) set(field string, value int64)    { c.Set[field] = strconv.FormatInt(value, 10) }

func (c *commit) put(key, head, page string) {
	c.pageKeys, c.pageArgs = append(c.pageKeys, key), append(c.pageArgs, head, page)
	c.size += len(page)
	if page != samePage && page != noPage {
		c.Set["format"] = markerFormat
	}
}

// replace makes the commit depend on a page being as it was read. Since new
// bytes include the page's staged differences, those go.
func (c *commit) replace(p stored, page string) {
	c.put(c.list.keys.page(p.id), banpage.Head(p.data), page)
	if page != samePage && p.staged != "" {
		c.put(c.list.keys.staged(p.id), anyHead, noPage)
	}
}

// admit tells the marker what checks and sweeps must know of some entries.
func (c *commit) admit(entries []ban.Hashed) {
	for _, e := range entries {
		c.Depths |= e.Key.Depth()
		if e.Expires != ban.Never {
			c.sweepBy(e.Expires)
		}
	}
}

func (c *commit) sweepBy(at int64) {
	if c.SweepAt == nil || at < *c.SweepAt {
		c.SweepAt = new(at)
	}
}

// rewrite gives a page new entries, outside a Job.
func (c *commit) rewrite(p stored, entries []ban.Hashed) {
	format := c.list.Format
	old, _ := format.Decode(p.data, "") // Only a copy of SQL rewrites a page that is damaged.
	c.replace(p, format.Encode(c.stamp, entries))
	c.admit(entries)
	c.Weight += format.Weigh(entries) - format.Weigh(old.Entries) - int64(old.Filter.Count)
	if c.list.PlainSets {
		c.removeVanished(old.Entries, entries)
		if !sameAllowedRanges(old.Entries, entries) {
			c.sweepBy(0)
		}
	}
}

type committed struct {
	revision int64
	position Position
	repeated bool
	// members counts those that the plain sets gained or lost.
	members int
}

// pack makes one argument of texts, which may be more than a call can have.
func pack(texts []string) (packed []byte) {
	for _, text := range texts {
		packed = append(binary.BigEndian.AppendUint32(packed, uint32(len(text))), text...)
	}
	return packed
}

func (c *commit) run(ctx context.Context) (done committed, err error) {
	l := c.list
	encoded, _ := json.Marshal(c.plan) // It has only strings and numbers.
	call := &redisx.Call{
		Script: commitFrees,
		Keys:   append(l.keys.fixed(), c.pageKeys...),
		Args:   []any{encoded, c.event, pack(c.pageArgs), pack(c.members)},
	}
	if c.grows {
		call.Script = commitGrows
	}
	if c.acked {
		err = l.Client.RunAcked(ctx, call)
	} else {
		err = l.Client.Run(ctx, call)
	}
	if err != nil && call.InDoubt && c.Revise {
		return done, fault.Newf(fault.ErrOutcomeUnknown, "the change may or may not be stored: %w", err)
	}
	if err != nil {
		return done, err
	}
	number := func(i int) int64 { n, _ := strconv.ParseInt(call.Reply[i], 10, 64); return n }
	switch call.Reply[0] {
	case "stale":
		return done, errStale
	case "busy":
		return done, ErrBusy
	case "repeat":
		if call.Reply[1] != c.Digest {
			return done, ban.ErrReusedID
		}
		// The repeat of an attempt of ours whose reply was lost is no repeat to the caller.
		return committed{revision: number(2), repeated: !call.InDoubt}, nil
	}
	return committed{number(1), Position{number(2), c.Token}, false, int(number(3))}, nil
}

// untilFresh repeats an attempt while what it read changes before it commits.
// That means that others are getting on, so it is patient even if the client is not.
func (l *List) untilFresh(ctx context.Context, attempt func(again bool) error) error {
	backoff := l.Peer.Client.Backoff()
	for tries := 0; ; tries++ {
		if err := attempt(tries > 0); !errors.Is(err, errStale) || tries >= 16 && !backoff.Pause(ctx) {
			return err
		}
	}
}

// after returns the marker as far as a commit's effect on Urgent goes.
func (m Marker) after(c *commit) Marker {
	m.Weight += c.Weight
	if c.SweepAt != nil {
		m.SweepAt = min(m.SweepAt, *c.SweepAt)
	}
	return m
}

// Last returns the newest marker that this process has seen or made.
func (l *List) Last() Marker { return *l.last.Load() }
