package watch

import (
	"context"
	"slices"
	"time"
)

// Status is what is wrong now, and what was lately.
type Status struct {
	Open   []Alert   `json:"open" doc:"Those of all servers"`
	Events []Event   `json:"events" doc:"The last 100 starts and ends, newest first"`
	Looked time.Time `json:"looked,omitzero" doc:"When the last round was"`
}

// Status asks Redis, so all servers give the same.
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
	status := Status{Open: append([]Alert{}, s.Alerts...), Looked: s.At}
	for _, r := range reports {
		status.Open = append(status.Open, r.Alerts...)
	}
	slices.SortFunc(status.Open, compareAlerts)
	status.Events, err = w.ledger.latest(ctx, 100)
	return status, err
}
