package rules

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/redoubt/redoubt/internal/base/timetext"
	"github.com/redoubt/redoubt/internal/ops/watch"
	"github.com/redoubt/redoubt/series"
)

const (
	// These keep the watcher's stream of a thousand events under 1 MiB.
	longestSubject, longestSummary = 300, 500
	eventsPerCall                  = 50
	// listedPerGroup bounds the watcher's list of open alerts, each of which is also a series of /metrics.
	listedPerGroup = 100
)

// forWatcher gives a firing alert the watcher's shape.
func forWatcher(g *Group, a Alert) watch.Alert {
	var texts []string
	for _, name := range []string{"summary", "description"} {
		if text := a.Annotations.Get(name); text != "" {
			texts = append(texts, text)
		}
	}
	a.Annotations.Range(func(l labels.Label) {
		if l.Name != "summary" && l.Name != "description" {
			texts = append(texts, l.Name+": "+l.Value)
		}
	})
	if len(texts) == 0 {
		texts = []string{"its value is " + plainNumber(a.Value)}
	}
	name := a.Labels.Get(model.AlertNameLabel) + labels.NewBuilder(a.Labels).Del(model.AlertNameLabel).Labels().String()
	return watch.Alert{
		ID: digest(fmt.Sprint(g.id(), name, a.FiredAt.UnixMilli())), Kind: watch.Rule, Since: a.FiredAt,
		Subject: shorten("store "+g.Store+", "+name, longestSubject), Summary: shorten(strings.Join(texts, "; "), longestSummary),
	}
}

func plainNumber(text string) string {
	number, _ := strconv.ParseFloat(text, 64) // It was written by FormatFloat.
	return series.FormatValue(number)
}

func shorten(text string, bytes int) string {
	if len(text) <= bytes {
		return text
	}
	return strings.ToValidUTF8(text[:bytes], "") + "…"
}

// announce moves events from a group's outbox to the watcher's stream, as far as the webhook
// keeps up with that. The rest wait for the next evaluation.
func (m *Manager) announce(ctx context.Context, id groupID, h *head, outbox []watch.Event) error {
	if len(outbox) == 0 {
		return nil
	}
	m.announcing.Lock()
	defer m.announcing.Unlock()
	for len(outbox) > 0 {
		room, err := m.config.Watcher.Room(ctx)
		if err != nil || room == 0 {
			return err
		}
		events, next := outbox[:min(len(outbox), room, eventsPerCall)], *h
		outbox = outbox[len(events):]
		next.Unannounced = len(outbox)
		if err := m.ledger.swap(ctx, id, h, change{head: &next, events: events}); errors.Is(err, errOvertaken) {
			return nil // The next evaluation has taken the outbox over.
		} else if err != nil {
			return err
		}
		m.config.Watcher.Added(events)
	}
	return nil
}

// Stores is part of [watch.Rules].
func (m *Manager) Stores() (names []string) {
	for _, g := range m.current() {
		names = append(names, g.Store)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Firing is part of [watch.Rules].
func (m *Manager) Firing() (open []watch.Alert) {
	for id, g := range m.snapshot() {
		count := 0
		for a := range g.firing() {
			count++
			if count <= listedPerGroup {
				open = append(open, forWatcher(g, a))
			}
		}
		if count > listedPerGroup {
			open = append(open, watch.Alert{
				ID: string(id), Kind: watch.Rule, Subject: shorten("store "+g.Store+", group "+g.Name, longestSubject), Since: g.EvaluatedAt,
				Summary: fmt.Sprintf("%d more of its alerts are firing; /stores/%s/api/v1/alerts lists them all", count-listedPerGroup, g.Store),
			})
		}
	}
	return open
}

// Failing is part of [watch.Rules]. One cause often fails many rules, so a store has one alert.
func (m *Manager) Failing() (found []watch.Alert) {
	byStore := map[string][]string{}
	for _, g := range inOrder(m.snapshot()) {
		if !g.removed() && m.now().Sub(m.missedFrom(g.tickAfter(g.EvaluatedAt))) > g.Interval+time.Minute {
			byStore[g.Store] = append(byStore[g.Store], fmt.Sprintf("group %q of %s has not been evaluated since %s; check that a server with that file runs, and read its log",
				g.Name, g.File, timetext.Format(g.EvaluatedAt)))
		}
		for _, r := range g.Rules {
			if r.Error != "" {
				byStore[g.Store] = append(byStore[g.Store], fmt.Sprintf("rule %s of group %q fails: %s", r.Name, g.Name, r.Error))
			}
		}
	}
	// A group whose first evaluation cannot be stored has no state to say so.
	for _, g := range inOrder(m.config.Files.inForce()) {
		if cause := m.lastFailure(g.task()); cause != "" && m.lastKnown(g.id()) == nil {
			byStore[g.Store] = append(byStore[g.Store], fmt.Sprintf("group %q cannot be evaluated: %s", g.Name, cause))
		}
	}
	for store, faults := range byStore {
		summary := shorten(faults[0], longestSummary)
		if len(faults) > 1 {
			summary += fmt.Sprintf(" (and %d more; see /stores/%s/api/v1/rules)", len(faults)-1, store)
		}
		found = append(found, watch.Alert{Kind: watch.RuleFailed, Subject: "store " + store, Summary: summary})
	}
	return found
}

// OwnFaults is part of [watch.Rules].
func (m *Manager) OwnFaults() (found []watch.Alert) {
	server := "server " + m.config.Watcher.Server
	if err := m.config.Files.failure(); err != nil {
		found = append(found, watch.Alert{
			Kind: watch.RuleFile, Subject: server, Summary: shorten("the last good rules stay in force: "+err.Error(), longestSummary),
		})
	}
	for _, a := range m.config.Alertmanagers {
		if err := a.failure.Load(); err != nil {
			found = append(found, watch.Alert{
				Kind: watch.Delivery, Subject: "alertmanager " + a.host + ", " + server, Summary: shorten("it does not take alerts: "+(*err).Error(), longestSummary),
			})
		}
	}
	return found
}
