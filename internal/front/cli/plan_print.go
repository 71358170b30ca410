package cli

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/redoubt/redoubt/internal/base/amount"
	"github.com/redoubt/redoubt/plan"
)

// unbroken is a word, with its unit if it has one.
var unbroken = regexp.MustCompile(`\S+( ([kMGTPE]?B|[mb]illion)\b\S*)?`)

// paragraph prints text in lines that suit any terminal. The first starts with lead.
func (a *app) paragraph(lead, text string) {
	const width = 80
	line := lead
	for i, word := range unbroken.FindAllString(text, -1) {
		if i > 0 && utf8.RuneCountInString(line+word) > width {
			a.println("%s", strings.TrimRight(line, " "))
			line = strings.Repeat(" ", len(lead))
		}
		line += word + " "
	}
	a.println("%s", strings.TrimRight(line, " "))
}

// section prints an indented table under a title.
func (a *app) section(title string, fill func(row func(first string, others ...string))) {
	a.println("")
	a.println("%s", title)
	t := a.newTable()
	fill(func(first string, others ...string) { t.row(append([]string{"  " + first}, others...)...) })
	t.flush()
}

func (a *app) printNotes(notes []string) {
	if len(notes) > 0 {
		a.println("")
	}
	for _, note := range notes {
		a.paragraph("- ", note)
	}
}

func (a *app) printForecast(f plan.Forecast) {
	a.paragraph("", f.Workload)
	a.printCandidates(f)
	a.section("Rules of thumb for hand-rolled keys, data only", func(row func(string, ...string)) {
		for _, rule := range f.RulesOfThumb {
			row(rule.Name, rule.Working, "= "+formatByteRange(rule.Bytes, rule.High))
		}
	})
	a.printMeasurements(f)
	r := f.Recommendation
	a.printWorking(f.Candidate(cmp.Or(r.Candidate, f.Candidates[0].Name)), f.Hosting)
	a.printNotes(f.Notes)
	a.println("")
	a.println("Recommendation: %s.", r.Summary)
	a.paragraph("", r.Reason)
	if r.Command != "" {
		a.println("")
		a.println("  %s", r.Command)
	}
}

// formatByteRange names a unit once if both ends have it. A high of zero is no range.
func formatByteRange(low, high float64) string {
	if high == 0 {
		return amount.Bytes(low)
	}
	_, unit, _ := strings.Cut(amount.Bytes(high), " ")
	return strings.TrimSuffix(amount.Bytes(low), " "+unit) + "–" + amount.Bytes(high)
}

func (a *app) printCandidates(f plan.Forecast) {
	a.println("")
	t := a.newTable("  ", "DATA", "PER "+strings.ToUpper(f.Unit), "+HEADROOM", "+REPLICAS", "SHARDS", "COST A MONTH")
	var reasons []string
	unfit := map[string][]string{}
	for _, c := range f.Candidates {
		mark := "  "
		if c.Name == f.Recommendation.Candidate {
			mark = "> "
		} else if c.Unfit != "" {
			if unfit[c.Unfit] == nil {
				reasons = append(reasons, c.Unfit)
			}
			mark, unfit[c.Unfit] = "x ", append(unfit[c.Unfit], c.Name)
		}
		t.row(mark+c.Name, amount.Bytes(c.DataBytes), amount.Bytes(c.DataBytes/f.Items), amount.Bytes(c.MemoryBytes), amount.Bytes(c.TotalBytes),
			amount.Count(float64(c.Primaries)), amount.Money(c.MonthlyCost))
	}
	t.flush()
	if len(reasons) > 0 {
		a.println("")
	}
	for _, reason := range reasons {
		a.paragraph("x ", strings.Join(unfit[reason], ", ")+": "+reason)
	}
}

func (a *app) printMeasurements(f plan.Forecast) {
	var rows [][]string
	shown := map[*plan.Measurement]bool{}
	for _, c := range f.Candidates {
		// Candidates that take the same keys share one.
		if m := c.Measurement; m != nil && !shown[m] {
			name, _, _ := strings.Cut(c.Name, "/")
			verdict := "expected " + amount.Bytes(m.ModelBytes)
			if m.Noisy {
				verdict += "; noisy"
			}
			if !m.Applied {
				verdict += "; not used"
			}
			rows, shown[m] = append(rows, []string{name, amount.About(float64(m.Items), "item"), amount.Bytes(m.Bytes), verdict}), true
		}
	}
	if len(rows) > 0 {
		a.section("Samples weighed on the server, and removed", func(row func(string, ...string)) {
			for _, cells := range rows {
				row(cells[0], cells[1:]...)
			}
		})
	}
}

func (a *app) printWorking(c plan.Candidate, h plan.Hosting) {
	a.section("Working for "+c.Name, func(row func(string, ...string)) {
		for _, term := range c.Terms {
			row(term.Name, amount.Count(term.Count)+" × "+amount.Bytes(term.BytesEach), "= "+amount.Bytes(term.Bytes))
		}
		row("data", "", "= "+amount.Bytes(c.DataBytes))
		row("with headroom", fmt.Sprintf("× %g", h.Headroom), "= "+amount.Bytes(c.MemoryBytes))
		row("shards", "÷ "+amount.Bytes(h.NodeBytes)+" a node", "= "+amount.Count(float64(c.Primaries)))
		row("with "+amount.Of(h.Copies-1, "replica"), fmt.Sprintf("× %d", h.Copies), "= "+amount.Bytes(c.TotalBytes)+" on "+amount.About(float64(c.Nodes), "node"))
		cost := fmt.Sprintf("%s × %g a GB", amount.Bytes(c.TotalBytes), h.Price)
		if h.NodePrice > 0 {
			cost = fmt.Sprintf("%s × %s", amount.About(float64(c.Nodes), "node"), amount.Money(h.NodePrice))
		}
		if c.ColdBytes > 0 {
			cold := c.ColdBytes / 1e9 * h.ColdPrice
			row("cost of memory", cost, "= "+amount.Money(c.MonthlyCost-cold))
			row("cost of cold files", fmt.Sprintf("%s × %g a GB", amount.Bytes(c.ColdBytes), h.ColdPrice), "= "+amount.Money(cold))
			row("cost a month", "", "= "+amount.Money(c.MonthlyCost))
		} else {
			row("cost a month", cost, "= "+amount.Money(c.MonthlyCost))
		}
	})
}

func (a *app) printChoice(c plan.Choice) {
	for i, step := range c.Working {
		a.println("%d. %s", i+1, step.Question)
		a.paragraph("   ", step.Answer)
	}
	a.println("")
	a.println("Answer: %s.", c.Summary)
	a.paragraph("", c.Reason)
	a.println("")
	a.println("With %s and --ack %s. In redis.conf:", amount.Of(c.Replicas, "replica"), c.Ack)
	a.println("")
	// Redis takes no comment on the line of a setting.
	for _, s := range c.Settings {
		a.println("  # %s", s.Why)
		a.println("  %s %s", s.Name, s.Value)
	}
	a.printNotes(c.Notes)
}
