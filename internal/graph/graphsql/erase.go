package graphsql

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// HoldRemoval notes that a user is being removed, and that this process sees to it for a term.
func (g *Graph) HoldRemoval(ctx context.Context, u follow.User, term time.Duration) error {
	return g.db.Write(ctx, func(tx *sqlx.Tx) error {
		return upsert(ctx, tx, "{erasures}", []string{"graph", "id", "held_until"}, []any{g.id, u.String(), g.now() + int64(term.Seconds())})
	})
}

// EndRemoval notes that nothing is left to do.
func (g *Graph) EndRemoval(ctx context.Context, u follow.User) error {
	_, err := g.db.Exec(ctx, "DELETE FROM {erasures} WHERE graph = ? AND id = ?", g.id, u.String())
	return err
}

// Removals returns the users who are being removed, each with whether that has been abandoned.
func (g *Graph) Removals(ctx context.Context) (map[follow.User]bool, error) {
	removals := map[follow.User]bool{}
	return removals, g.db.Query(ctx, "SELECT id, held_until FROM {erasures} WHERE graph = ?", []any{g.id}, func(scan scanner) error {
		id, until := "", int64(0)
		if err := scan(&id, &until); err != nil {
			return err
		}
		u, err := parseUser(id)
		removals[u] = until <= g.now()
		return err
	})
}

// DeleteAccounts deletes some users' rows, which are empty, unless they have changed since they
// were read. It returns the users who now have none.
func (g *Graph) DeleteAccounts(ctx context.Context, empty map[follow.User]Account) (deleted []follow.User, err error) {
	var latest int64
	for _, a := range empty {
		latest = max(latest, a.Version)
	}
	// This commits first and alone, so that nobody waits for the graph's row while holding a user's.
	if _, err := g.db.Exec(ctx, "UPDATE {graphs} SET erased_version = ? WHERE id = ? AND erased_version < ?", latest, g.id, latest); err != nil {
		return nil, err
	}
	err = g.locked(ctx, slices.Collect(maps.Keys(empty)), func(t *transaction) error {
		deleted = deleted[:0]
		for u, a := range t.accounts {
			if a.stored == empty[u].Version || a.stored == 0 {
				a.stored, deleted = 0, append(deleted, u)
			}
		}
		return nil
	})
	return deleted, err
}

// EraseLeftovers has erase see to the empty rows of a graph from version 1, which kept
// those of removed users. Once that has succeeded, it does nothing.
func (g *Graph) EraseLeftovers(ctx context.Context, erase func(empty map[follow.User]Account) error) error {
	due, err := sqlx.Column[int64](ctx, g.db, "SELECT id FROM {graphs} WHERE id = ? AND leftovers = 1", g.id)
	if len(due) == 0 {
		return err
	}
	err = g.eachAccount(ctx, func(page map[follow.User]Account) error {
		maps.DeleteFunc(page, func(_ follow.User, a Account) bool { return !a.Empty() })
		if len(page) == 0 {
			return nil
		}
		return erase(page)
	})
	if err == nil {
		_, err = g.db.Exec(ctx, "UPDATE {graphs} SET leftovers = 0 WHERE id = ?", g.id)
	}
	return err
}

// SweptOn reports whether the last sweep that was noted was of the copies on these servers.
func (g *Graph) SweptOn(ctx context.Context, servers []string) (bool, error) {
	same, err := sqlx.Column[int64](ctx, g.db, "SELECT id FROM {graphs} WHERE id = ? AND swept_on = ?", g.id, hashOf(servers))
	return len(same) > 0, err
}

// NoteSweep takes the servers of a sweep that has succeeded.
func (g *Graph) NoteSweep(ctx context.Context, servers []string) error {
	_, err := g.db.Exec(ctx, "UPDATE {graphs} SET swept_on = ? WHERE id = ?", hashOf(servers), g.id)
	return err
}

func hashOf(servers []string) int64 {
	sum := sha256.Sum256([]byte(strings.Join(servers, "\n")))
	return int64(binary.BigEndian.Uint64(sum[:]))
}
