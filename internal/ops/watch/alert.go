package watch

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/base/timetext"
)

// Kind is what is wrong.
type Kind string

// The kinds. Those of the second group are each server's own.
const (
	WriteRate    Kind = "write_rate"
	Refusals     Kind = "refusals"
	BigKey       Kind = "big_key"
	Memory       Kind = "memory"
	NoReplica    Kind = "no_replica"
	FoldLag      Kind = "fold_lag"
	ConsumerLag  Kind = "consumer_lag"
	Drift        Kind = "drift"
	StaleFeed    Kind = "stale_feed"
	Subscription Kind = "subscription"
	BackupFailed Kind = "backup"
	Upkeep       Kind = "upkeep"
	Damage       Kind = "damage"
	Rule         Kind = "rule"
	RuleFailed   Kind = "rule_failed"

	StaleMirror  Kind = "stale_mirror"
	MirrorDisk   Kind = "mirror_disk"
	GateFallback Kind = "gate_fallback"
	UnknownList  Kind = "unknown_list"
	GateProxy    Kind = "gate_proxy"
	LostWrites   Kind = "lost_writes"
	RedisDown    Kind = "redis_down"
	RuleFile     Kind = "rule_file"
	Delivery     Kind = "delivery"
)

// Alert is one thing that is wrong. There is at most one for a kind and a subject.
type Alert struct {
	ID      string    `json:"id" doc:"The same when it starts and when it ends"`
	Kind    Kind      `json:"kind" enum:"write_rate,refusals,big_key,memory,no_replica,fold_lag,consumer_lag,drift,stale_feed,subscription,backup,upkeep,damage,rule,rule_failed,stale_mirror,mirror_disk,gate_fallback,unknown_list,gate_proxy,lost_writes,redis_down,rule_file,delivery"`
	Subject string    `json:"subject" example:"store sensors"`
	Summary string    `json:"summary" doc:"The evidence, and what to do"`
	Since   time.Time `json:"since"`
}

func compareAlerts(a, b Alert) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Subject, b.Subject))
}

// State is what has become of an alert.
type State string

// The states.
const (
	Started State = "started"
	Ended   State = "ended"
)

// Event is an alert's start or end.
type Event struct {
	Alert
	State State     `json:"state" enum:"started,ended"`
	At    time.Time `json:"at"`
}

// findings is what is wrong at present, before it is known which of that is news.
type findings []Alert

func (f *findings) raise(kind Kind, subject, format string, args ...any) {
	*f = append(*f, Alert{Kind: kind, Subject: subject, Summary: fmt.Sprintf(format, args...)})
}

func (f findings) has(kind Kind) bool {
	return slices.ContainsFunc(f, func(a Alert) bool { return a.Kind == kind })
}

// reconcile returns the alerts that are now open, in order, and what has changed.
// open is in order too.
func reconcile(open []Alert, found findings, now time.Time) (next []Alert, events []Event) {
	slices.SortStableFunc(found, compareAlerts)
	next = slices.CompactFunc(found, func(a, b Alert) bool { return compareAlerts(a, b) == 0 })
	for _, was := range open {
		if _, still := slices.BinarySearchFunc(next, was, compareAlerts); !still {
			events = append(events, Event{was, Ended, now})
		}
	}
	for i := range next {
		if at, known := slices.BinarySearchFunc(open, next[i], compareAlerts); known {
			next[i].ID, next[i].Since = open[at].ID, open[at].Since
		} else {
			next[i].ID, next[i].Since = redisx.NewToken(), now
			events = append(events, Event{next[i], Started, now})
		}
	}
	return next, events
}

// roughly spells a duration as people say it.
func roughly(d time.Duration) string {
	unit := time.Second
	switch {
	case d >= 48*time.Hour:
		unit = 24 * time.Hour
	case d >= 2*time.Hour:
		unit = time.Hour
	case d >= 2*time.Minute:
		unit = time.Minute
	}
	return timetext.FormatDuration(d.Round(unit))
}

func figure(n float64) string { return humanize.CommafWithDigits(n, 1) }

func size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }
