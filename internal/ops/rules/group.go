package rules

import (
	"crypto/sha256"
	"encoding/hex"
	"iter"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/prometheus/prometheus/model/labels"
)

// Group is rules that are evaluated in order at each interval, and what their last evaluation gave.
type Group struct {
	Store       string        `json:"store"`
	Name        string        `json:"name"`
	Interval    time.Duration `json:"interval"`
	QueryOffset time.Duration `json:"query_offset,omitzero"`
	Limit       int           `json:"limit,omitzero"`
	Rules       []Rule        `json:"rules"`

	// File and Line say where the group is written.
	File string `json:"file"`
	Line int    `json:"line"`
	// Version is a digest of the definition. It is empty once the group has been removed.
	Version string `json:"version"`
	// Modified is the file's time, by which the newer of two versions is told.
	Modified time.Time `json:"modified"`

	// Server did the last evaluation.
	Server      string        `json:"server"`
	EvaluatedAt time.Time     `json:"evaluated_at"`
	Took        time.Duration `json:"took"`
	// Resolved has the alerts that have ended lately, which Alertmanager may have yet to hear of.
	Resolved []Alert `json:"resolved,omitempty"`
}

// Rule is an alerting or a recording rule, and what its last evaluation gave.
type Rule struct {
	Name          string        `json:"name"`
	Alerting      bool          `json:"alerting,omitzero"`
	Query         string        `json:"query"`
	For           time.Duration `json:"for,omitzero"`
	KeepFiringFor time.Duration `json:"keep_firing_for,omitzero"`
	// Labels includes the group's.
	Labels      labels.Labels `json:"labels"`
	Annotations labels.Labels `json:"annotations"`
	// Key tells the rule from the others of its group, and stays the same when its query is edited.
	Key string `json:"key"`

	Error string        `json:"error,omitzero"`
	Took  time.Duration `json:"took"`
	// Alerts are pending or firing, in order of their labels.
	Alerts []Alert `json:"alerts,omitempty"`
	// AnsweredAt is the last evaluation that could bring the alerts up to date.
	AnsweredAt time.Time `json:"answered_at,omitzero"`
	// HoldUntil is when alerts may end again, after a time in which points may not have got in.
	HoldUntil time.Time `json:"hold_until,omitzero"`
}

// Alert is one series of an alerting rule's answer.
type Alert struct {
	// Rule is the key of its rule.
	Rule        string        `json:"rule"`
	Labels      labels.Labels `json:"labels"`
	Annotations labels.Labels `json:"annotations"`
	// Value is text, since JSON has no NaN.
	Value    string    `json:"value"`
	ActiveAt time.Time `json:"active_at"`
	// FiredAt is zero while the alert is pending.
	FiredAt         time.Time `json:"fired_at,omitzero"`
	KeepFiringSince time.Time `json:"keep_firing_since,omitzero"`
	// MissingSince is set while the alert is kept although the answer lacks it.
	MissingSince time.Time `json:"missing_since,omitzero"`
	ResolvedAt   time.Time `json:"resolved_at,omitzero"`
}

// Firing reports whether the alert has outlasted its rule's For.
func (a Alert) Firing() bool { return !a.FiredAt.IsZero() }

// State is "pending" or "firing".
func (a Alert) State() string {
	if a.Firing() {
		return "firing"
	}
	return "pending"
}

func compareAlerts(a, b Alert) int { return labels.Compare(a.Labels, b.Labels) }

// groupID is a digest of a store's name and a group's. The file has no part in it, since
// servers may keep theirs in different places.
type groupID string

func (g *Group) id() groupID { return groupID(digest(g.Store + "\x00" + g.Name)) }

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:8])
}

func (g *Group) removed() bool { return g.Version == "" }

// emptied returns the definition whose evaluation ends the group's alerts and series.
func (g *Group) emptied() *Group {
	return &Group{Store: g.Store, Name: g.Name, Interval: g.Interval, QueryOffset: g.QueryOffset, File: g.File}
}

func (g *Group) hasAlerts() bool {
	return len(g.Resolved) > 0 || slices.ContainsFunc(g.Rules, func(r Rule) bool { return len(r.Alerts) > 0 })
}

// resolution is whole seconds if it can be, which a store of any precision keeps as they are.
func (g *Group) resolution() time.Duration {
	if g.Interval%time.Second == 0 {
		return time.Second
	}
	return time.Millisecond
}

// tick returns the group's last scheduled time up to t. Each group has an offset of its
// own within the interval, which spreads the load.
func (g *Group) tick(t time.Time) time.Time {
	offset := time.Duration(xxhash.Sum64String(string(g.id())) % uint64(g.Interval)).Truncate(g.resolution())
	return t.Add(-offset).Truncate(g.Interval).Add(offset)
}

func (g *Group) tickAfter(t time.Time) time.Time { return g.tick(t).Add(g.Interval) }

// firing yields the firing alerts of all the group's rules.
func (g *Group) firing() iter.Seq[Alert] {
	return func(yield func(Alert) bool) {
		for _, r := range g.Rules {
			for _, a := range r.Alerts {
				if a.Firing() && !yield(a) {
					return
				}
			}
		}
	}
}
