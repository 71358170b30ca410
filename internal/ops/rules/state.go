package rules

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/klauspost/compress/gzip"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/ops/watch"
)

// A state is cut into pages, so that no key or call grows with the number of alerts.
const pageSize, maxPages = 128 << 10, 256

// pagesPerRead bounds a pipeline, which Redis answers in one go.
const pagesPerRead = 8

// state is what one evaluation leaves for the next, whichever server does it. It is stored
// as two JSON values in one gzip stream, so that most readers can stop after the first.
type state struct {
	group *Group
	carry carry
}

// carry is what only the next evaluation needs.
type carry struct {
	// Written has, by rule key, the series that need a stale marker when they vanish.
	Written map[string][]string `json:"written,omitempty"`
	// Outbox has the events for the watcher, oldest first.
	Outbox []watch.Event `json:"outbox,omitempty"`
}

// errPageGone is also what a reader gets when a newer state has replaced the one that it reads.
var errPageGone = errors.New("a page of the group's state is missing or unreadable")

// load reads the state that a head names: its group, and its carry unless that is nil.
func (l ledger) load(ctx context.Context, id groupID, h head, c *carry) (*Group, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var calls []*redisx.Call
	for _, key := range l.pageKeys(id, h.State) {
		calls = append(calls, &redisx.Call{Keys: []string{key}})
	}
	for some := range slices.Chunk(calls, pagesPerRead) {
		if err := l.client.Run(ctx, some...); err != nil {
			return nil, err
		}
	}
	var whole strings.Builder
	for _, call := range calls {
		if call.Reply[0] == "" {
			return nil, errPageGone
		}
		whole.WriteString(call.Reply[0])
	}
	text, err := gzip.NewReader(strings.NewReader(whole.String()))
	if err != nil {
		return nil, errPageGone
	}
	g, decoder := new(Group), json.NewDecoder(text)
	if decoder.Decode(g) != nil || g.Interval <= 0 {
		return nil, errPageGone
	}
	if c != nil {
		if decoder.Decode(c) != nil || h.Unannounced > len(c.Outbox) {
			*c = carry{}
			return nil, errPageGone
		}
		c.Outbox = c.Outbox[len(c.Outbox)-h.Unannounced:]
	}
	return g, nil
}

// commit stores a state and ends the lease. Readers see the old state until the last page is written.
func (l ledger) commit(ctx context.Context, id groupID, h *head, s state, next time.Time) error {
	var packed bytes.Buffer
	text, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // That level exists.
	encoder := json.NewEncoder(text)
	if err := cmp.Or(encoder.Encode(s.group), encoder.Encode(s.carry), text.Close()); err != nil {
		return err
	}
	all := slices.Collect(slices.Chunk(packed.Bytes(), pageSize))
	if len(all) > maxPages {
		return fault.Newf(fault.ErrTooLarge, "its alerts and series take over %s even when compressed; split the group, or give it a limit",
			humanize.IBytes(pageSize*maxPages))
	}
	token := redisx.NewToken()
	for i, page := range all {
		c := change{head: new(*h), pageKey: l.pageKey(id, token, i), page: page}
		c.head.Staged = pages{token, i + 1}
		if i == len(all)-1 {
			c.remove = l.pageKeys(id, h.State)
			c.head = &head{
				Version: s.group.Version, Modified: s.group.Modified.UnixMilli(), At: s.group.EvaluatedAt.UnixMilli(), Next: next.UnixMilli(),
				State: c.head.Staged, Unannounced: len(s.carry.Outbox),
			}
		}
		if err := l.swap(ctx, id, h, c); err != nil {
			return err
		}
	}
	return nil
}
