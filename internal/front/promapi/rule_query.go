package promapi

import (
	"context"
	"time"

	"github.com/prometheus/prometheus/promql/parser"

	"github.com/redoubt/redoubt/internal/front/promparse"
	"github.com/redoubt/redoubt/internal/front/promread"
	"github.com/redoubt/redoubt/internal/ops/rules"
	"github.com/redoubt/redoubt/series"
)

// RuleQuery answers a rule as /api/v1/query would. The rule brings its own timeout and slot.
func RuleQuery(maxSamples int) rules.Query {
	return func(ctx context.Context, store *series.Store, text string, at time.Time) (parser.Value, error) {
		expr, err := promparse.Expr(text)
		if err != nil {
			return nil, err
		}
		result, err := promread.Evaluate(ctx, store, promread.Query{Expr: expr, Start: at, MaxSamples: maxSamples})
		return result.Value, err
	}
}
