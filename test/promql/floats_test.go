package promql

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/promql/promqltest"
	"github.com/prometheus/prometheus/util/convertnhcb"
)

// script is a test file less what a store cannot hold, with its line numbers kept.
type script struct {
	text              string
	whole             bool
	kept, evaluations int
}

var (
	syntax      = parser.NewParser(promqltest.TestParserOpts)
	evalCommand = regexp.MustCompile(`^eval\w*\s+(?:instant(?:\s+at\s+\S+)?|range\s+from\s+\S+\s+to\s+\S+\s+step\s+\S+)\s+(.+)$`)
)

// floatsOnly leaves out the series with native histograms or start timestamps, and
// the evaluations that select any of them.
func floatsOnly(t *testing.T, text string) script {
	s := script{whole: true}
	lines := strings.Split(text, "\n")
	var missing []labels.Labels
	for start := 0; start < len(lines); {
		end := start
		for ; end < len(lines); end++ {
			lines[end] = strings.TrimSpace(lines[end])
			if lines[end] == "" || lines[end][0] == '#' {
				break
			}
		}
		command := lines[start:end]
		start = end + 1
		switch {
		case len(command) == 0:
		case command[0] == "clear":
			missing, start = nil, end-len(command)+1
		case strings.HasPrefix(command[0], "load"):
			missing = append(missing, trimLoad(t, command)...)
			s.whole = s.whole && len(missing) == 0
		default:
			s.evaluations++
			if selectsAny(t, command[0], missing) {
				clear(command)
			} else {
				s.kept++
			}
		}
	}
	s.text = strings.Join(lines, "\n")
	return s
}

// trimLoad returns the series that a load command no longer gives in full.
func trimLoad(t *testing.T, command []string) (missing []labels.Labels) {
	step, converts := strings.CutPrefix(command[0], "load_with_nhcb")
	if converts {
		command[0] = "load" + step
	}
	kept := command[:1]
	for _, line := range command[1:] {
		name, _, started := strings.Cut(line, "@st")
		metric, values, err := syntax.ParseSeriesDesc(name)
		check(t, err)
		if started || slices.ContainsFunc(values, func(v parser.SequenceValue) bool { return v.Histogram != nil }) {
			missing = append(missing, metric)
			continue
		}
		kept = append(kept, line)
		if suffix, base := convertnhcb.GetHistogramMetricBaseName(metric.Get(model.MetricNameLabel)); converts && suffix != convertnhcb.SuffixNone {
			missing = append(missing, convertnhcb.GetHistogramMetricBase(metric, base))
		}
	}
	clear(command[len(kept):])
	return missing
}

func selectsAny(t *testing.T, eval string, metrics []labels.Labels) bool {
	parts := evalCommand.FindStringSubmatch(eval)
	if parts == nil {
		t.Fatalf("%q is not a known command", eval)
	}
	expression, err := syntax.ParseExpr(parts[1])
	if err != nil {
		return false // The script expects that.
	}
	return slices.ContainsFunc(parser.ExtractSelectors(expression), func(matchers []*labels.Matcher) bool {
		return slices.ContainsFunc(metrics, labels.Selector(matchers).Matches)
	})
}
