package watch

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/reach"
)

// Status is what is wrong now, and what was lately.
type Status struct {
	Open       []Alert  `json:"open" doc:"Those of all servers"`
	Events     []Event  `json:"events" doc:"The last 100 starts and ends, newest first"`
	RuleStores []string `json:"rule_stores,omitempty" doc:"The stores that have rules, which /stores/STORE/api/v1/rules lists"`
	LastRound
}

// Status asks Redis, so all servers give the same while it takes writes. It leaves out what ctx does not reach.
func (w *Watcher) Status(ctx context.Context) (Status, error) {
	stored, err := w.ledger.load(ctx)
	if err != nil {
		return Status{}, err
	}
	s, err := parseState(stored.state)
	if err != nil {
		return Status{}, err
	}
	reports, err := w.ledger.reports(ctx)
	if err != nil {
		return Status{}, err
	}
	// Damage to the rules' state is one of the alerts to be listed.
	if err := w.Rules.Refresh(ctx); err != nil && !errors.Is(err, fault.ErrDamaged) {
		return Status{}, err
	}
	// A Redis that takes no write lacks this server's latest report.
	reports[w.ledger.self] = report{Alerts: w.own.alerts()}
	status := Status{Open: append([]Alert{}, s.Alerts...), LastRound: w.lastRound(s)}
	status.Open = append(status.Open, w.Rules.Firing()...)
	for _, r := range reports {
		status.Open = append(status.Open, r.Alerts...)
	}
	slices.SortFunc(status.Open, compareAlerts)
	status.Events, err = w.ledger.latest(ctx, 100)
	within := reach.Of(ctx)
	status.Open = slices.DeleteFunc(status.Open, func(a Alert) bool { return !covers(within, a.Subject) })
	status.Events = slices.DeleteFunc(status.Events, func(e Event) bool { return !covers(within, e.Subject) })
	status.RuleStores = slices.DeleteFunc(w.Rules.Stores(), func(store string) bool { return !within.Covers(reach.Series, store) })
	return status, err
}

var kindsByNoun = map[string]reach.Kind{"store": reach.Series, "list": reach.Block, "graph": reach.Graph}

// covers reads a subject such as "store iot, guard rate". One that starts otherwise is of
// the server or its Redis as a whole.
func covers(within reach.Reach, subject string) bool {
	first, _, _ := strings.Cut(subject, ",")
	noun, name, _ := strings.Cut(first, " ")
	if kind, known := kindsByNoun[noun]; known {
		return within.Covers(kind, name)
	}
	return within.CoversAll()
}
