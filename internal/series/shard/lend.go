package shard

import "context"

// Loan is what a reader outside package series needs of a store.
type Loan struct {
	*Set
	// PointBudget bounds what the reader holds, and ReadBudget what it reads.
	PointBudget, ReadBudget int64
}

// Lender is embedded by series.Store. Its method is unexported, which lets a store
// be given to [Borrow] and keeps scans out of the public API.
type Lender func(ctx context.Context, read func(Loan) error) error

func (l Lender) lender() Lender { return l }

// Borrow calls read with the shards of a store, unless that is a default one that
// does not exist yet. It may call it again, so read must start afresh.
func Borrow(ctx context.Context, store interface{ lender() Lender }, read func(Loan) error) error {
	return store.lender()(ctx, read)
}
