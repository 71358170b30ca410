package rules_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/prometheus/model/value"

	"github.com/redoubt/redoubt/internal/testkit/testproc"
	"github.com/redoubt/redoubt/series"
)

// No range ends on a point, since Prometheus 2 and 3 differ there.
const comparedRules = `
groups:
- name: g
  rules:
  - {record: "temp:peak", expr: "max_over_time(temp[150s]) > 28", labels: {kind: peak}}
  - {record: "answer", expr: "6 * 7"}
  - alert: Plain
    expr: temp > 30
    labels: {level: "{{ if gt $value 35.0 }}high{{ else }}low{{ end }}"}
    annotations:
      summary: '{{ $labels.room | toLower }} is at {{ $value | humanize }}{{ $labels.absent }}'
      all: '{{ with query "count(temp)" }}{{ . | first | value }}{{ end }}'
  - {alert: Slow, expr: temp > 26, for: 2m}
  - {alert: Sticky, expr: temp > 30, for: 1m, keep_firing_for: 2m}
  - {alert: Derived, expr: "temp:peak > 33", for: 90s}
  - {alert: Gone, expr: 'absent(temp{room="A"})'}
`

type object = map[string]any

// promtool is given random points, and what came of them here as the results to expect.
func TestPrometheusAgreesOnTheSameRules(t *testing.T) {
	testproc.SkipIfShort(t, "promtool")
	s := start(t)
	v, random := s.serve(comparedRules), rand.New(rand.NewPCG(1, 2))
	var alertTests, seriesTests []object
	points, fired := map[string][]string{}, map[string]bool{}
	for minute := range 30 {
		for _, name := range []string{`temp{room="A"}`, `temp{room="B"}`, `temp{room="C"}`} {
			sample := series.Sample{Series: must(series.ParseID(name)), Time: series.At(s.now()), Value: float64(20 + random.IntN(20))}
			text := fmt.Sprint(sample.Value)
			if random.IntN(8) == 0 {
				sample.Value, text = math.Float64frombits(value.StaleNaN), "stale"
			}
			s.check(s.db.Store("default").Write(t.Context(), []series.Sample{sample}))
			points[name] = append(points[name], text)
		}
		s.round()
		at := fmt.Sprint(minute, "m")
		for _, r := range must(v.Groups(t.Context(), "default"))[0].Rules {
			var firing []object
			for _, a := range r.Alerts {
				if a.Firing() {
					firing, fired[r.Name] = append(firing, object{"exp_labels": a.Labels, "exp_annotations": a.Annotations}), true
				}
			}
			alertTests = append(alertTests, object{"eval_time": at, "alertname": r.Name, "exp_alerts": firing})
		}
		const written = `{__name__=~"ALERTS|temp:peak|answer"}`
		var samples []object
		for _, sample := range s.vector(written) {
			samples = append(samples, object{"labels": sample.Metric.String(), "value": sample.F})
		}
		seriesTests = append(seriesTests, object{"eval_time": at, "expr": written, "exp_samples": samples})
		s.advance(time.Minute)
	}
	if len(fired) != 5 {
		t.Errorf("only %v fired", fired)
	}
	var input []object
	for name, values := range points {
		input = append(input, object{"series": name, "values": strings.Join(values, " ")})
	}
	path := filepath.Join(t.TempDir(), "test.yml")
	s.writeFile(path, string(must(json.Marshal(object{"rule_files": []string{v.path}, "tests": []object{
		{"interval": "1m", "input_series": input, "alert_rule_test": alertTests, "promql_expr_test": seriesTests},
	}}))))
	for _, args := range [][]string{{"test", "rules", path}, {"check", "rules", thresholdExample, silenceExample}} {
		if out, err := exec.CommandContext(t.Context(), "promtool", args...).CombinedOutput(); err != nil {
			t.Errorf("promtool %s: %v\n%s", args[0], err, out)
		}
	}
}

// Older releases of promtool know neither field.
func TestAGroupsLabelsAndOffset(t *testing.T) {
	s := start(t)
	s.serve(group(`{record: copy, expr: temp, labels: {team: ours}}`, hot) + "  query_offset: 1m\n  labels: {team: theirs, site: x}\n")
	s.minutes(1, warm)
	s.expectAlerts()
	s.minutes(1, cool)
	s.expectEvents(`started rule store default, Hot{room="A", site="x", team="theirs"}: it is 35`)
	s.expectSeries("time() - timestamp(copy)", `{room="A", site="x", team="ours"} 60`)
}
