package banredis

import (
	"context"
	_ "embed"
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/blocklist/banledger"
)

// A full server must not keep bans from the firewalls, so both scripts run there.
var (
	//go:embed lua/ledger.lua
	ledgerSource string
	ledgerScript = redisx.NewScript(redisx.Frees, ledgerSource)
	//go:embed lua/cursor.lua
	cursorSource string
	cursorScript = redisx.NewScript(redisx.Frees, cursorSource)
)

// ErrLedgerMoved means that another process has written to a ledger since it was read.
var ErrLedgerMoved = fault.TryAgainf("other servers keep changing the list's ledger; try again")

// StoredLedger is a ledger as Redis has it.
type StoredLedger struct {
	*banledger.Ledger
	// Damaged is set if the head or a page is missing or unreadable, and so left out.
	Damaged bool
	token   string
}

func tokenOf(head string) string { return head[:min(len(head), banledger.TokenBytes)] }

// ReadLedger returns a list's ledger. It fetches only the pages that differ from those of
// known, which may be zero.
func (c Catalog) ReadLedger(ctx context.Context, list string, known StoredLedger) (StoredLedger, error) {
	keys := keysOf(c.Prefix, list)
	head, err := c.ledgerHead(ctx, keys)
	if err != nil || head != "" && tokenOf(head) == known.token && !known.Damaged {
		return known, err
	}
	stored := StoredLedger{Ledger: &banledger.Ledger{}, token: tokenOf(head)}
	decoded, sums, err := banledger.DecodeHead(head)
	if errors.Is(err, wire.ErrVersion) {
		return known, fault.Damagedf("list %s has a ledger that this version cannot read; a newer Redoubt may have written it, so upgrade", list)
	}
	stored.Damaged = err != nil
	if stored.Damaged {
		return stored, nil
	}
	stored.Head = decoded
	var lacking []int
	for i, sum := range sums {
		if known.Ledger != nil && known.Pages[i].Sum() == sum {
			stored.Pages[i] = known.Pages[i]
		} else if sum != 0 {
			lacking = append(lacking, i)
		}
	}
	if err := c.fetchLedgerPages(ctx, keys, &stored, lacking, &sums); err != nil || !stored.Damaged {
		return stored, err
	}
	head, err = c.ledgerHead(ctx, keys)
	if err == nil && tokenOf(head) != stored.token {
		err = ErrLedgerMoved
	}
	return stored, err
}

func (c Catalog) ledgerHead(ctx context.Context, keys keys) (string, error) {
	call := &redisx.Call{Keys: []string{keys.ledger()}}
	if err := c.Client.Run(ctx, call); err != nil {
		return "", err
	}
	return call.Reply[0], nil
}

func (c Catalog) fetchLedgerPages(ctx context.Context, keys keys, into *StoredLedger, numbers []int, sums *[banledger.PageCount]uint64) error {
	const perCall = 16
	for batch := range slices.Chunk(numbers, perCall) {
		call := &redisx.Call{}
		for _, number := range batch {
			call.Keys = append(call.Keys, keys.ledgerPage(number))
		}
		if err := c.Client.Run(ctx, call); err != nil {
			return err
		}
		for i, number := range batch {
			if page, err := banledger.DecodePage(call.Reply[i]); err == nil && page.Sum() == sums[number] {
				into.Pages[number] = page
			} else {
				into.Damaged = true
			}
		}
	}
	return nil
}

// WriteLedger stores next in place of old, while the list's marker has an epoch. It takes
// several calls if need be. Until the last, the head says that the ledger is not settled,
// so that whoever finds it so revises it again.
func (c Catalog) WriteLedger(ctx context.Context, list, epoch string, old StoredLedger, next *banledger.Ledger) (StoredLedger, error) {
	keys, partial, token := keysOf(c.Prefix, list), *old.Ledger, old.token
	partial.Lineage, partial.Stamp = next.Lineage, next.Stamp
	if old.Damaged {
		partial.Settled = 0
	}
	for number := 0; number < banledger.PageCount; {
		call := &redisx.Call{Script: ledgerScript, Keys: []string{keys.marker(), keys.ledger()}, Args: []any{epoch, token, nil}}
		for size := 0; number < banledger.PageCount && size < bytesPerCall; number++ {
			if page := next.Pages[number]; old.Damaged || page.Sum() != partial.Pages[number].Sum() {
				call.Keys, call.Args = append(call.Keys, keys.ledgerPage(number)), append(call.Args, page.Data())
				partial.Pages[number], size = page, size+len(page.Data())
			}
		}
		if number == banledger.PageCount {
			partial = *next
		}
		head := partial.EncodeHead(rand.Uint64())
		call.Args[2], token = head, tokenOf(head)
		if err := c.Client.RunAcked(ctx, call); err != nil {
			return old, err
		} else if call.Reply[0] != "ok" {
			return old, ErrLedgerMoved
		}
	}
	return StoredLedger{Ledger: next, token: token}, nil
}

// Cursor returns what a reader of a list's ledger has stored under an id, or "".
func (c Catalog) Cursor(ctx context.Context, list, id string) (string, error) {
	return redisx.Get(ctx, c.Client, func() (string, error) {
		cursor, err := c.Client.Redis.HGet(ctx, keysOf(c.Prefix, list).cursors(), id).Result()
		if errors.Is(err, redis.Nil) {
			return "", nil
		}
		return cursor, err
	})
}

// SwapCursor stores next, unless the cursor is no longer old. An id is in hexadecimal.
func (c Catalog) SwapCursor(ctx context.Context, list, id, old, next string) (swapped bool, err error) {
	keys := keysOf(c.Prefix, list)
	call := &redisx.Call{Script: cursorScript, Keys: []string{keys.ledger(), keys.cursors()}, Args: []any{id, old, next}}
	err = c.Client.RunAcked(ctx, call)
	return err == nil && call.Reply[0] == "ok", err
}

// DropCursor removes one cursor.
func (c Catalog) DropCursor(ctx context.Context, list, id string) error {
	return c.Client.Retry(ctx, func() error { return c.Client.Redis.HDel(ctx, keysOf(c.Prefix, list).cursors(), id).Err() })
}

// DropLedger removes the ledger of a list that has been dropped, and its cursors.
func (c Catalog) DropLedger(ctx context.Context, list string) error {
	keys := keysOf(c.Prefix, list)
	names := []string{keys.ledger(), keys.cursors()}
	for number := range banledger.PageCount {
		names = append(names, keys.ledgerPage(number))
	}
	return c.Client.Retry(ctx, func() error { return c.Client.Redis.Unlink(ctx, names...).Err() })
}
