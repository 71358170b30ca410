package promapi

import (
	"context"
	"slices"
	"time"

	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/redoubt/redoubt/internal/front/promparse"
	"github.com/redoubt/redoubt/internal/front/promread"
	"github.com/redoubt/redoubt/internal/ops/rules"
	"github.com/redoubt/redoubt/series"
)

// RuleQuery answers a rule as /api/v1/query would. The rule brings its own timeout and slot.
func RuleQuery(maxSamples int) rules.Query {
	engine := promread.NewEngine(maxSamples, 24*time.Hour)
	return func(ctx context.Context, store *series.Store, text string, at time.Time) (parser.Value, error) {
		if _, err := promparse.Expr(text); err != nil {
			return nil, err
		}
		query, err := engine.NewInstantQuery(ctx, promread.Queryable{Store: store, MaxSamples: maxSamples}, nil, text, at)
		if err != nil {
			return nil, err
		}
		defer query.Close()
		result := promread.Exec(ctx, query)
		if vector, ok := result.Value.(promql.Vector); ok {
			return slices.Clone(vector), result.Err
		}
		return result.Value, result.Err
	}
}
