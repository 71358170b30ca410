package bansql

import (
	"context"
	_ "embed"

	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/blocklist/bansub"
)

//go:embed subscriptions.sql
var subscriptionsMigration string

// Subscriptions returns the list's records by source.
func (l *List) Subscriptions(ctx context.Context) (map[string]string, error) {
	return l.subscriptions(ctx, l.DB)
}

func (l *List) subscriptions(ctx context.Context, db sqlx.Runner) (map[string]string, error) {
	const query = `SELECT COALESCE(s.source, ''), COALESCE(s.record, '') FROM {lists} l LEFT JOIN {subscriptions} s ON s.list = l.id
		WHERE l.id = ? AND l.live_name IS NOT NULL`
	records, gone := map[string]string{}, ErrNoList
	err := db.Query(ctx, query, []any{l.Identity}, func(scan scanner) error {
		var source, record string
		err := scan(&source, &record)
		records[source], gone = record, nil
		return err
	})
	if err != nil {
		return nil, err
	}
	delete(records, "")
	return records, gone
}

// SwapSubscription is as [bansub.Store]'s Swap.
func (l *List) SwapSubscription(ctx context.Context, source, old, next string) (swapped bool, err error) {
	err = l.locked(ctx, func(tx *sqlx.Tx, _ state) error {
		records, err := l.subscriptions(ctx, tx)
		swapped = records[source] == old || records[source] == next
		switch {
		case err != nil || !swapped || records[source] == next:
			return err
		case records[source] == "" && len(records) >= bansub.MaxRecords:
			return bansub.ErrTooMany
		}
		_, err = tx.Exec(ctx, "DELETE FROM {subscriptions} WHERE list = ? AND source = ?", l.Identity, source)
		if err != nil || next == "" {
			return err
		}
		return l.insertSubscriptions(ctx, tx, map[string]string{source: next})
	})
	return swapped && err == nil, err
}

func (l *List) insertSubscriptions(ctx context.Context, tx *sqlx.Tx, records map[string]string) error {
	var values []any
	for source, record := range records {
		values = append(values, l.Identity, source, record)
	}
	return tx.Insert(ctx, "INSERT INTO {subscriptions} (list, source, record)", 3, values)
}

func (l *List) deleteSubscriptions(ctx context.Context) error {
	_, err := l.DB.Exec(ctx, "DELETE FROM {subscriptions} WHERE list = ?", l.Identity)
	return err
}

// AddSubscriptions stores records by source, after Fill.
func (r *Restore) AddSubscriptions(ctx context.Context, records map[string]string) error {
	return r.step(ctx, func(tx *sqlx.Tx) error { return r.insertSubscriptions(ctx, tx, records) })
}
