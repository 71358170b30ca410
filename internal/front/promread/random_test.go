package promread

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/prometheus/promql"
)

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

// asker makes up queries that look within an age, in multiples of units.
type asker struct {
	*rand.Rand
	age       time.Duration
	units     []time.Duration
	selectors []string
}

func (r asker) of(choices ...string) string { return pick(r.Rand, choices...) }

func (r asker) some(most int) time.Duration {
	return time.Duration(1+r.IntN(most)) * pick(r.Rand, r.units...)
}

func (r asker) when() time.Duration { return time.Duration(r.Int64N(int64(r.age))).Truncate(r.some(1)) }

func (r asker) modifier() string {
	at := r.of("", "", "", "", "", "", " @ end()", " @ start()", fmt.Sprintf(" @ %d", epoch.Add(r.when()).Unix()))
	return at + r.of("", "", "", fmt.Sprintf(" offset %dms", r.some(5).Milliseconds()), fmt.Sprintf(" offset -%dms", r.some(5).Milliseconds()))
}

func (r asker) ask(text string) ask {
	a := ask{text: text, from: r.when(), step: pick(r.Rand, 0, r.some(3), r.some(3), r.some(10))}
	a.to = a.from + time.Duration(r.IntN(30))*a.step + pick(r.Rand, 0, a.step/2)
	return a
}

var (
	allFunctions = slices.Sorted(maps.Keys(functions))
	// These round nothing, so their results may be compared, ranked and rounded.
	exactFunctions = []string{"min_over_time", "max_over_time", "first_over_time", "last_over_time", "count_over_time", "changes", "resets", "idelta", "timestamp"}
)

// over applies one of some functions to a range.
func (r asker) over(names []string, operand, instant string) string {
	switch name := r.of(names...); name {
	case "timestamp":
		if strings.Contains(instant, "@") {
			instant = "+" + instant // The engine forgets the offset of a pinned selector here.
		}
		return fmt.Sprintf("(%s(%s) - %d)", name, instant, epoch.Unix())
	case "quantile_over_time":
		return fmt.Sprintf("%s(%s, %s)", name, r.of("0", "0.5", "0.9", "1", "2", "time() % 11 / 10"), operand)
	case "predict_linear":
		return fmt.Sprintf("%s(%s, %s)", name, operand, r.of("60", "time() % 7"))
	default:
		return name + "(" + operand + ")"
	}
}

func (r asker) leaf(names []string) string {
	selector, modifier := r.of(r.selectors...), r.modifier()
	if r.IntN(5) == 0 {
		return selector + modifier
	}
	return r.over(names, fmt.Sprintf("%s[%dms]%s", selector, r.some(8).Milliseconds(), modifier), selector+modifier)
}

func (r asker) subquery(names []string, inner string) string {
	step := max(r.some(3), r.age/200)
	if strings.Contains(inner, "@") {
		// No other step falls on a multiple of this, which keeps the engine clear of the fault in [TestAtInsideAMovedSubquery].
		step += time.Duration(1+2*r.IntN(400)) * time.Millisecond
	}
	return r.over(names, fmt.Sprintf("(%s)[%dms:%dms]%s", inner, (step*time.Duration(r.IntN(6))+r.some(4)).Milliseconds(), step.Milliseconds(), r.modifier()), inner)
}

func (r asker) grouping() string {
	return r.of("", " by (job)", " by (job, n)", " without (n)", " without ()", " by (__name__)", " by (le)")
}

func (r asker) matching() string {
	return r.of("", "", " on (job, n)", " ignoring (le)", " on (job)", " on (job) group_left ()", " on (job) group_left (n)", " ignoring (n, le) group_right (le)", " on ()")
}

// vector returns an expression. An exact one does not depend on the order of any additions.
func (r asker) vector(depth int, exact bool) string {
	names := allFunctions
	if exact {
		names = exactFunctions
	}
	if depth == 0 {
		return r.leaf(names)
	}
	same, sharp := func() string { return r.vector(r.IntN(depth), exact) }, func() string { return r.vector(r.IntN(depth), true) }
	scalar := r.of("0", "2", "7.5", "NaN", "(time() % 50)", "scalar(count(y))")
	switch r.IntN(12) {
	case 0:
		return r.subquery(names, sharp())
	case 1:
		return fmt.Sprintf("%s%s (%s)", r.of("min", "max", "count", "group"), r.grouping(), same())
	case 2:
		if exact {
			return fmt.Sprintf("quantile%s (%s, %s)", r.grouping(), r.of("0", "1"), sharp())
		}
		return fmt.Sprintf("%s%s (%s)", r.of("sum", "avg"), r.grouping(), same())
	case 3:
		// Which of equal values win is not defined.
		return fmt.Sprintf("%s(%s%s (%s, %s))", r.of("min", "max", "count"), r.of("topk", "bottomk"), r.grouping(), r.of("0", "1", "2", "3", "time() % 4"), sharp())
	case 4:
		operator := r.of("+", "-", "*", "/", "%", ">", "<=", "!=", "== bool", "> bool")
		return r.of(fmt.Sprintf("(%s) %s %s", sharp(), operator, scalar), fmt.Sprintf("%s %s (%s)", scalar, operator, sharp()))
	case 5, 6:
		other := r.of(sharp(), "max by (job) ("+sharp()+")", "y")
		return fmt.Sprintf("(%s) %s%s (%s)", sharp(), r.of("+", "-", "/", ">=", "< bool"), r.matching(), other)
	case 7:
		return fmt.Sprintf("(%s) %s%s (%s)", same(), r.of("and", "or", "unless"), r.of("", " on (job)", " ignoring (n)", " on ()"), same())
	case 8:
		return fmt.Sprintf(r.of("-(%s)", "abs(%s)", "ceil(%s)", "round(%s, 5)", "clamp(%s, 3, time() %% 9)", "clamp_max(%s, 9)", "absent(%s)", "sort_desc(%s)", "sgn(%s)", "tanh(%s)", `count_values without (n) ("v", %s)`, `count_values by (job) ("n", ceil(%s) %% 3)`, "minute(abs(%s) < 1e6)"), sharp())
	case 9:
		return fmt.Sprintf(r.of(`label_replace(%s, "m", "$1!", "n", "([12])")`, `label_replace(%s, "n", "", "n", "[34]")`, `label_join(%s, "job", "-", "n", "job")`), same())
	case 10:
		if !exact {
			return fmt.Sprintf(r.of("stdvar by (job) (%s)", "quantile by (job) (0.3, %s)", "histogram_quantile(0.7, %s)"), sharp())
		}
	}
	return r.leaf(names)
}

// erratic returns a counter with resets, gaps, stale markers and a few odd values.
func erratic(random *rand.Rand, from, until time.Duration) (points []promql.FPoint) {
	var total float64
	for age := from; age < until; age += pick(random, time.Millisecond, time.Second, time.Second, 5*time.Second, 7*time.Second) {
		total += float64(random.IntN(50)) / 10
		v := total
		switch n := random.IntN(1000); {
		case n < 10:
			total = 0
		case n < 30:
			v = stale
		case n < 32:
			v = math.NaN()
		case n < 35:
			age += 8 * time.Minute
		}
		points = append(points, at(age, v))
	}
	return points
}
