package watch

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/redoubt/redoubt/internal/base/reach"
	"github.com/redoubt/redoubt/series"
)

// HistoryStore is the time-series store of the readings.
const HistoryStore = reach.HistoryStore

// metric names a kind of reading, in /metrics and in the history alike.
type metric string

const (
	usedBytes     metric = "redoubt_redis_used_bytes"
	limitBytes    metric = "redoubt_redis_limit_bytes"
	growthRate    metric = "redoubt_redis_growth_bytes_per_second"
	keyElements   metric = "redoubt_key_elements"
	pointRate     metric = "redoubt_store_points_per_second"
	storeBytes    metric = "redoubt_store_bytes"
	foldLag       metric = "redoubt_store_fold_lag_seconds"
	refusedTotal  metric = "redoubt_store_refused"
	consumerLag   metric = "redoubt_consumer_lag_seconds"
	changeRate    metric = "redoubt_list_changes_per_second"
	listHits      metric = "redoubt_list_hits"
	fetchedAt     metric = "redoubt_subscription_last_success_timestamp_seconds"
	fetchFailures metric = "redoubt_subscription_failures"
	graphPending  metric = "redoubt_graph_pending"
	backupAge     metric = "redoubt_backup_age_seconds"
	alertsOpen    metric = "redoubt_alert"
)

var metrics = map[metric]struct {
	help   string
	labels []string
}{
	usedBytes:     {"The memory that a primary uses.", []string{"node"}},
	limitBytes:    {"A primary's maxmemory, or else its machine's memory.", []string{"node"}},
	growthRate:    {"The trend of a primary's memory.", []string{"node"}},
	keyElements:   {"The elements of the largest keys that other programs keep.", []string{"key"}},
	pointRate:     {"The points written to a store, by all processes.", []string{"store"}},
	storeBytes:    {"An estimate of the memory of a store's folded points.", []string{"store"}},
	foldLag:       {"How far past its time a store's fold is; 0 while it keeps up.", []string{"store"}},
	refusedTotal:  {"The points or queries that a guard has ever refused.", []string{"store", "guard"}},
	consumerLag:   {"How far a consumer group is behind, at least.", []string{"store", "group"}},
	changeRate:    {"The changes made to a blocklist, by all processes.", []string{"list"}},
	listHits:      {"The visitors that a blocklist has denied, in all processes, by the source of the ban.", []string{"list", "source"}},
	fetchedAt:     {"When a subscription was last fetched well; 0 if never.", []string{"list", "source"}},
	fetchFailures: {"The fetches of a subscription that have failed since then.", []string{"list", "source"}},
	graphPending:  {"The changes to a graph that its upkeep has yet to see to.", []string{"graph"}},
	backupAge:     {"The time since the last good backup ended.", nil},
	alertsOpen:    {"1 for each open alert.", []string{"kind", "subject"}},
}

type reading struct {
	Metric metric   `json:"metric"`
	Labels []string `json:"labels,omitempty"`
	Value  float64  `json:"value"`
}

func (s *scope) read(m metric, value float64, labels ...string) {
	s.Readings = append(s.Readings, reading{m, labels, value})
}

// readings leaves out repeats: a key is on two primaries while its slot moves.
func (s *state) readings(more []Alert) map[series.ID]reading {
	var all scope
	for _, scope := range s.Scopes {
		all.Readings = append(all.Readings, scope.Readings...)
	}
	for _, a := range append(more, s.Alerts...) {
		all.read(alertsOpen, 1, string(a.Kind), a.Subject)
	}
	byID := map[series.ID]reading{}
	for _, r := range all.Readings {
		m, known := metrics[r.Metric]
		if !known || len(m.labels) != len(r.Labels) {
			continue // A newer server's.
		}
		labels := map[string]string{}
		for i, name := range m.labels {
			labels[name] = r.Labels[i]
		}
		if id, err := series.NewID(string(r.Metric), labels); err == nil {
			byID[id] = r
		}
	}
	return byID
}

var historySettings = series.Settings{
	Shards: 1, Retention: 7 * 24 * time.Hour, Rollups: []series.Rollup{{Step: time.Hour, Keep: 90 * 24 * time.Hour}},
	MemoryBudget: 64 << 20, AgeOut: true,
}

func (r *round) keepHistory(ctx context.Context) error {
	db := r.Series()
	if db == nil {
		return nil
	}
	var samples []series.Sample
	for id, reading := range r.readings(nil) {
		samples = append(samples, series.Sample{Series: id, Time: series.At(r.At), Value: reading.Value})
	}
	err := db.Store(HistoryStore).Write(ctx, samples)
	if errors.Is(err, series.ErrNotFound) || errors.Is(err, series.ErrDamaged) {
		// Creating it only now leaves the settings to whoever alters them.
		_, err = db.Create(ctx, HistoryStore, historySettings)
		if err == nil {
			err = db.Store(HistoryStore).Write(ctx, samples)
		}
	}
	return err
}

// Collector returns the last round's readings, whichever server took them, and the open
// alerts, as far as a reach covers them.
func (w *Watcher) Collector(within reach.Reach) prometheus.Collector {
	return prometheus.CollectorFunc(func(to chan<- prometheus.Metric) {
		s, _ := parseState(w.shared.Load().state) // Only what parses is kept.
		for _, r := range s.readings(append(w.own.alerts(), w.Rules.Firing()...)) {
			m := metrics[r.Metric]
			if covers(within, r.subject()) {
				to <- prometheus.MustNewConstMetric(prometheus.NewDesc(string(r.Metric), m.help, m.labels, nil), prometheus.GaugeValue, r.Value, r.Labels...)
			}
		}
	})
}

// subject says what a reading is of, as an alert would.
func (r reading) subject() string {
	switch names := metrics[r.Metric].labels; {
	case r.Metric == alertsOpen:
		return r.Labels[1]
	case len(names) > 0:
		return names[0] + " " + r.Labels[0]
	}
	return ""
}
