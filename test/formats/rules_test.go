package formats_test

import (
	"context"
	"fmt"
	"time"

	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/front/promapi"
	"github.com/redoubt/redoubt/internal/front/promparse"
	"github.com/redoubt/redoubt/internal/ops/rules"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

const ruleFile = `
groups:
- name: rooms
  interval: 1s
  rules:
  - {record: doubled, expr: temp * 2}
  - {alert: Warm, expr: temp > 0, labels: {severity: page}, annotations: {summary: "It is {{ $value }}"}}
  - {alert: StillWarm, expr: temp > 0, for: 1h}
`

func (s *site) rules(clock func() time.Time) *rules.Manager {
	files := must(rules.ReadFiles(nil, promparse.Expr))
	s.check(files.Include("rules.yml", ruleFile))
	return rules.New(rules.Config{
		Redis: s.Redis, Prefix: s.Prefix, Series: func() *series.DB { return s.series }, Files: files, Query: promapi.RuleQuery(0),
		Memory: budget.New(32<<20, 1), Watcher: s.watcher(nil), Logger: s.Logger, Clock: clock,
	})
}

// fillRules leaves an alert that fires, and one that is pending.
func (s *site) fillRules() {
	s.write(must(s.series.Create(s.Context(), series.DefaultStore, series.Settings{})), 5*time.Minute, 2*time.Minute, time.Minute)
	began := time.Now()
	m := s.rules(func() time.Time { return present.Add(time.Since(began) - 2*time.Minute) })
	ctx, stop := context.WithCancel(s.Context())
	ended := make(chan struct{})
	go func() { m.Run(ctx); close(ended) }()
	redistest.Eventually(s.T, "an alert to fire", func() bool { return len(m.Firing()) > 0 })
	stop()
	<-ended
	s.need("watch:{w}:rules", "watch:{w}:rules:*")
}

func (s *site) readRules(c content) {
	for _, g := range must(s.rules(s.Clock).Groups(s.Context(), series.DefaultStore)) {
		for _, r := range g.Rules {
			c.add(records, "group "+g.Name, fmt.Sprintln(r.Name, r.Query, r.For, g.EvaluatedAt.UTC()))
			for _, a := range r.Alerts {
				c.add(records, "group "+g.Name, fmt.Sprintln(a.Labels, a.Annotations, a.Value, a.ActiveAt.UTC(), a.FiredAt.UTC()))
			}
		}
	}
}
