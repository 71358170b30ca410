package rules

import "github.com/prometheus/client_golang/prometheus"

// metrics count this server's own work.
type metrics struct {
	evaluations, failures, missed, sent, unsent *prometheus.CounterVec
	filesValid                                  prometheus.GaugeFunc
}

func newMetrics(files *Files) metrics {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	valid := prometheus.GaugeOpts{Name: "redoubt_rule_files_valid", Help: "0 while changed rule files are refused."}
	return metrics{
		evaluations: counter("redoubt_rule_evaluations_total", "Rules evaluated.", "store", "group"),
		failures:    counter("redoubt_rule_evaluation_failures_total", "Rules whose evaluation failed.", "store", "group"),
		missed:      counter("redoubt_rule_group_intervals_missed_total", "Intervals in which no server evaluated a group.", "store", "group"),
		sent:        counter("redoubt_alertmanager_sent_total", "Alerts that an Alertmanager took, repeats included.", "alertmanager"),
		unsent:      counter("redoubt_alertmanager_failures_total", "Posts to an Alertmanager that failed.", "alertmanager"),
		filesValid: prometheus.NewGaugeFunc(valid, func() float64 {
			if files.failure() != nil {
				return 0
			}
			return 1
		}),
	}
}

// Collectors returns the metrics of the rules.
func (m *Manager) Collectors() []prometheus.Collector {
	all := m.metrics
	return []prometheus.Collector{all.evaluations, all.failures, all.missed, all.sent, all.unsent, all.filesValid}
}

func (m metrics) count(g, last *Group) {
	var failed, missed float64
	for _, r := range g.Rules {
		if r.Error != "" {
			failed++
		}
	}
	if last.Version == g.Version && !g.removed() {
		missed = float64(max(g.EvaluatedAt.Sub(last.EvaluatedAt)/g.Interval-1, 0))
	}
	m.evaluations.WithLabelValues(g.Store, g.Name).Add(float64(len(g.Rules)))
	m.failures.WithLabelValues(g.Store, g.Name).Add(failed)
	m.missed.WithLabelValues(g.Store, g.Name).Add(missed)
}

func (m metrics) countPost(host string, alerts int, err error) {
	sent, unsent := m.sent.WithLabelValues(host), m.unsent.WithLabelValues(host)
	if err != nil {
		unsent.Inc()
	} else {
		sent.Add(float64(alerts))
	}
}
