package banredis

import (
	"context"
	_ "embed"
	"slices"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/blocklist/bansub"
)

var (
	//go:embed lua/subscriptions.lua
	subscriptionsSource string
	subscriptionsScript = redisx.NewScript(redisx.Reads, subscriptionsSource)

	//go:embed lua/subscribe.lua
	subscribeSource string
	// A full server must still take the note of a refused import, and the end of a subscription.
	subscribeScript = redisx.NewScript(redisx.Frees, subscribeSource)
)

func (l *List) subscriptionsCall(script *redisx.Script, state string) *redisx.Call {
	return &redisx.Call{Script: script, Keys: []string{l.keys.marker(), l.keys.subscriptions()}, Args: []any{l.Identity, l.Settings, state}}
}

// Subscriptions returns the records of a list whose authority is Redis, by source.
func (l *List) Subscriptions(ctx context.Context) (map[string]string, error) {
	call := l.subscriptionsCall(subscriptionsScript, Ready)
	if err := l.Client.Run(ctx, call); err != nil {
		return nil, err
	} else if call.Reply[0] != "ok" {
		return nil, ErrGone
	}
	records := map[string]string{}
	for pair := range slices.Chunk(call.Reply[1:], 2) {
		records[pair[0]] = pair[1]
	}
	return records, nil
}

// SwapSubscription is as [bansub.Store]'s Swap.
func (l *List) SwapSubscription(ctx context.Context, source, old, next string) (bool, error) {
	return l.swapSubscription(ctx, Ready, source, old, next)
}

func (l *List) swapSubscription(ctx context.Context, state, source, old, next string) (bool, error) {
	call := l.subscriptionsCall(subscribeScript, state)
	call.Args = append(call.Args, source, old, next, bansub.MaxRecords)
	switch err := l.Client.RunAcked(ctx, call); {
	case err != nil && call.InDoubt:
		return false, fault.OutcomeUnknown(err)
	case err != nil:
		return false, err
	case call.Reply[0] == "gone":
		return false, ErrGone
	case call.Reply[0] == "full":
		return false, bansub.ErrTooMany
	}
	return call.Reply[0] == "ok", nil
}

// AddSubscription stores the record of one.
func (r *Restore) AddSubscription(ctx context.Context, source, record string) error {
	_, err := r.swapSubscription(ctx, Restoring, source, "", record)
	return err
}
