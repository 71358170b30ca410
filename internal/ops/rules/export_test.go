package rules

import (
	"context"
	"time"
)

// Round does once what Run does over time.
func (m *Manager) Round(ctx context.Context) {
	m.upkeep(ctx)
	for _, id := range m.groupIDs() {
		m.step(ctx, id)
	}
	for _, a := range m.config.Alertmanagers {
		m.send(ctx, a)
	}
}

// Reload takes changed files at once.
func (f *Files) Reload() {
	f.reload()
	f.reload()
}

// Impatient has calls fail at once while Redis is down.
func (m *Manager) Impatient() { m.ledger.client.Patience = 0 }

// Tick returns the last time up to t at which a group with an interval of a minute is due.
func Tick(store, group string, t time.Time) time.Time {
	return (&Group{Store: store, Name: group, Interval: time.Minute}).tick(t)
}
