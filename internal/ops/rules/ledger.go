package rules

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/ops/watch"
)

const (
	format = 1
	// callTimeout keeps a Redis that hangs from stopping what must go on without it.
	callTimeout = 5 * time.Second
)

// ledger is the groups' state in Redis. It shares the watcher's slot, so that an event
// leaves a group's outbox and enters the watcher's stream in one step.
//
// Invariants, guarded by swap.lua:
//  1. Every write replaces the head that the writer last saw, with one that has a new Stamp.
//     So a server that has lost its lease changes nothing.
//  2. A page is written once, and the head names it from then until it is removed.
type ledger struct {
	client *redisx.Client
	prefix string
}

// headsKey is a hash from each group's id to its head.
func (l ledger) headsKey() string { return l.prefix + ":watch:{w}:rules" }

// pageKey is a string with one page of a group's state.
func (l ledger) pageKey(id groupID, token string, page int) string {
	return fmt.Sprintf("%s:%s:%s:%d", l.headsKey(), id, token, page)
}

func (l ledger) pageKeys(id groupID, p pages) []string {
	keys := make([]string, p.Count)
	for i := range keys {
		keys[i] = l.pageKey(id, p.Token, i)
	}
	return keys
}

// head is what servers need to agree on who evaluates a group next. Times are in Unix milliseconds.
type head struct {
	Format int    `json:"format"`
	Stamp  string `json:"stamp"`
	// Version and Modified are those of the definition that was evaluated last.
	Version  string `json:"version,omitzero"`
	Modified int64  `json:"modified,omitzero"`
	// At is the time of the last evaluation, and Next that of the next.
	At   int64 `json:"at,omitzero"`
	Next int64 `json:"next,omitzero"`
	// LeasedUntil is set while a server is evaluating.
	LeasedUntil int64 `json:"leased_until,omitzero"`
	// State is the last evaluation's, and Staged what has been written of the next one's.
	State  pages `json:"state,omitzero"`
	Staged pages `json:"staged,omitzero"`
	// Unannounced counts the events at the end of the state's outbox that the watcher has not had.
	Unannounced int `json:"unannounced,omitzero"`

	// stored is the head as Redis has it, or "" if it has none.
	stored string
}

// tombstone reports whether the last evaluation removed the group.
func (h head) tombstone() bool { return h.At != 0 && h.Version == "" }

type pages struct {
	Token string `json:"token"`
	Count int    `json:"count"`
}

func (l ledger) parseHead(stored string) (h head, err error) {
	if stored != "" && (json.Unmarshal([]byte(stored), &h) != nil || h.Format != format) {
		return head{}, fault.Damagedf("this version cannot read the rules' state; upgrade, or delete the keys %s* to start afresh", l.headsKey())
	}
	h.stored = stored
	return h, nil
}

func (l ledger) head(ctx context.Context, id groupID) (head, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	stored, err := redisx.Get(ctx, l.client, func() (string, error) {
		stored, err := l.client.Redis.HGet(ctx, l.headsKey(), string(id)).Result()
		if errors.Is(err, redis.Nil) {
			return "", nil
		}
		return stored, err
	})
	if err != nil {
		return head{}, err
	}
	return l.parseHead(stored)
}

func (l ledger) heads(ctx context.Context) (map[groupID]head, error) {
	fields, err := redisx.Get(ctx, l.client, func() (map[string]string, error) {
		return l.client.Redis.HGetAll(ctx, l.headsKey()).Result()
	})
	if err != nil {
		return nil, err
	}
	heads := make(map[groupID]head, len(fields))
	for id, stored := range fields {
		if heads[groupID(id)], err = l.parseHead(stored); err != nil {
			return nil, err
		}
	}
	return heads, nil
}

//go:embed swap.lua
var swapSource string

// swapScript runs at maxmemory too, which is when alerts matter most.
var swapScript = redisx.NewScript(redisx.Frees, swapSource)

var errOvertaken = errors.New("another server has changed the group's state")

// change is all that is written in one step.
type change struct {
	// head is nil to remove it.
	head    *head
	pageKey string
	page    []byte
	remove  []string
	events  []watch.Event
}

// swap makes a change and updates h, or fails with errOvertaken if h is out of date.
func (l ledger) swap(ctx context.Context, id groupID, h *head, c change) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var next head
	if c.head != nil {
		next = *c.head
		next.Format, next.Stamp = format, redisx.NewToken()
		stored, _ := json.Marshal(next) // It has only strings and numbers.
		next.stored = string(stored)
	}
	stream, entries := watch.StreamEntries(l.prefix, c.events)
	keys := []string{l.headsKey(), stream}
	if c.pageKey != "" {
		keys = append(keys, c.pageKey)
	}
	call := &redisx.Call{Script: swapScript, Keys: append(keys, c.remove...), Args: []any{string(id), h.stored, next.stored, c.page, entries}}
	if err := l.client.Run(ctx, call); err != nil {
		return err
	}
	if call.Reply[0] != "ok" {
		return errOvertaken
	}
	*h = next
	return nil
}

// lease takes, extends or ends the lease, and removes what a writer that stopped halfway has left.
func (l ledger) lease(ctx context.Context, id groupID, h *head, until int64) error {
	next := *h
	next.LeasedUntil, next.Staged = until, pages{}
	return l.swap(ctx, id, h, change{head: &next, remove: l.pageKeys(id, h.Staged)})
}

// remove leaves nothing of a group.
func (l ledger) remove(ctx context.Context, id groupID, h *head) error {
	return l.swap(ctx, id, h, change{remove: append(l.pageKeys(id, h.State), l.pageKeys(id, h.Staged)...)})
}
