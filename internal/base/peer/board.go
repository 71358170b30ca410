package peer

import (
	"context"
	_ "embed"

	"github.com/redoubt/redoubt/internal/base/redisx"
)

// Board is a small hash in which processes leave notes for one another.
type Board struct {
	client *redisx.Client
	key    string
}

// Failures returns the board whose values are the JSON of a [Failing].
func Failures(client *redisx.Client, prefix string) Board { return Board{client, failuresKey(prefix)} }

// Losses returns the board from such as "store sensors" to the identity that the watcher
// found lost. It lets a process that never saw that store drop it, or accept its loss.
func Losses(client *redisx.Client, prefix string) Board { return Board{client, lossesKey(prefix)} }

var (
	//go:embed field.lua
	fieldSource string
	fieldScript = redisx.NewScript(redisx.Frees, fieldSource)
)

// Set stores a note or, for the empty value, removes it. It works at maxmemory.
func (b Board) Set(ctx context.Context, field, value string) error {
	return b.client.Run(ctx, &redisx.Call{Script: fieldScript, Keys: []string{b.key}, Args: []any{field, value}})
}

// Read returns all notes.
func (b Board) Read(ctx context.Context) (map[string]string, error) {
	return redisx.Get(ctx, b.client, func() (map[string]string, error) { return b.client.Redis.HGetAll(ctx, b.key).Result() })
}

// Lost returns the identity that the watcher found lost under a name, or "". noun is
// store, list or graph.
func (p *Peer) Lost(ctx context.Context, noun, name string) (identity string, err error) {
	losses, err := Losses(p.Client, p.Prefix).Read(ctx)
	return losses[noun+" "+name], err
}
