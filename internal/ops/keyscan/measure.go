package keyscan

import (
	"context"

	"github.com/redoubt/redoubt/internal/base/redisx"
)

// Measure is a step over keys that are known by name. It leaves out those that have gone.
func (s Scanner) Measure(ctx context.Context, names []string) (page Page, err error) {
	err = (&redisx.Client{Redis: s.Node}).Retry(ctx, func() error { return s.measure(ctx, names, &page) })
	return page, err
}
