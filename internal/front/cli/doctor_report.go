package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/redoubt/redoubt/doctor"
	"github.com/redoubt/redoubt/internal/connect/redisurl"
)

const (
	doctorWidth = 100
	// evidenceShown keeps a large Cluster's report short. --json has all of it.
	evidenceShown = 8
)

func (a *app) printDoctorReport(r doctor.Report) {
	a.printRisks(r.Risks, r.Topology == "cluster")
	a.println("")
	a.printNodes(r.Nodes)
	for _, f := range joinUnknowns(r.Findings) {
		a.println("")
		a.printHanging(strings.ToUpper(string(f.Severity)), 10, fmt.Sprintf("%s [%s]", f.Summary, f.Check))
		for _, evidence := range f.Evidence[:min(len(f.Evidence), evidenceShown)] {
			a.printHanging("  Seen", 10, evidence)
		}
		if more := len(f.Evidence) - evidenceShown; more > 0 {
			a.printHanging("  Seen", 10, fmt.Sprintf("and %s more, which --json lists", comma(more)))
		}
		a.printHanging("  Fix", 10, f.Fix)
		if f.Command != nil {
			command, lacksPassword := a.pasteable(f.Command, r)
			a.println("%-10s%s", "  Run", command)
			if lacksPassword {
				a.printHanging("", 10, "(with the password in place of xxxxx)")
			}
		}
	}
	a.println("")
	if len(r.Passed) > 0 {
		a.printHanging("Passed", 10, strings.Join(r.Passed, ", "))
	}
	switch scan := r.Scan; {
	case scan == nil:
		a.printHanging("Skipped", 10, strings.Join(r.Skipped, ", "))
	case scan.Complete:
		a.printHanging("Scanned", 10, "all keys: "+comma(scan.Scanned))
	case scan.Total > scan.Scanned:
		a.printHanging("Scanned", 10, fmt.Sprintf("only some keys: %s of %s", comma(scan.Scanned), comma(scan.Total)))
	default:
		a.printHanging("Scanned", 10, "only some keys: "+comma(scan.Scanned))
	}
}

func (a *app) printRisks(r doctor.Risks, namesNodes bool) {
	const indent = 24
	line := func(label string, risk doctor.Risk) {
		if namesNodes && risk.Node != "" {
			risk.Reason = risk.Node + ": " + risk.Reason
		}
		a.printHanging(label, indent, risk.Summary)
		a.printHanging("", indent, "("+risk.Reason+")")
	}
	line("A process crash loses", r.Crash)
	line("A power cut loses", r.PowerCut)
	line("A lost machine loses", r.LostMachine)
	line("Failover", doctor.Risk{Summary: r.Failover.Summary, Reason: r.Failover.Reason})
}

func (a *app) printNodes(nodes []doctor.Node) {
	t := a.newTable("NODE", "ROLE", "VERSION", "MEMORY", "TIMESERIES MODULE")
	for _, n := range nodes {
		role, version, memory, module := n.Role, n.Version, "-", "-"
		if n.Primary != "" {
			role += " of " + n.Primary
		}
		if n.Error != "" {
			version = "not examined"
		}
		if n.Bytes > 0 {
			memory = formatBytes(n.Bytes)
		}
		if n.TimeSeries != nil {
			module = map[bool]string{true: "yes", false: "no"}[*n.TimeSeries]
		}
		t.row(n.Addr, role, version, memory, module)
	}
	t.flush()
}

// joinUnknowns makes one finding of the unknown checks that have the same cure.
func joinUnknowns(findings []doctor.Finding) (joined []doctor.Finding) {
	for _, f := range findings {
		i := slices.IndexFunc(joined, func(o doctor.Finding) bool {
			return o.Severity == doctor.Unknown && f.Severity == doctor.Unknown && o.Fix == f.Fix
		})
		if i < 0 {
			joined = append(joined, f)
			continue
		}
		all := &joined[i]
		all.Summary, all.Check = "Could not make these checks in full", all.Check+", "+f.Check
		for _, evidence := range f.Evidence {
			if !slices.Contains(all.Evidence, evidence) {
				all.Evidence = append(slices.Clip(all.Evidence), evidence)
			}
		}
	}
	return joined
}

// printHanging prints a label, and beside it text that wraps at the terminal's edge.
// Anywhere else it stays one line, for grep.
func (a *app) printHanging(label string, indent int, text string) {
	width, wraps := terminalWidth(a.Stdout)
	room := max(min(width, doctorWidth)-indent, 30)
	for wraps && len(text) > room {
		cut := strings.LastIndexByte(text[:room+1], ' ')
		if cut <= 0 {
			cut = strings.IndexByte(text, ' ')
			if cut < 0 {
				break
			}
		}
		a.println("%-*s%s", indent, label, text[:cut])
		label, text = "", text[cut+1:]
	}
	a.println("%-*s%s", indent, label, text)
}

// pasteable spells a suggested command for a shell, with the flags of this one that
// say where the data is. Those from variables and the file carry over by themselves.
func (a *app) pasteable(command []string, r doctor.Report) (line string, lacksPassword bool) {
	given := func(flag string) bool {
		return slices.ContainsFunc(a.Args, func(arg string) bool { return arg == flag || strings.HasPrefix(arg, flag+"=") })
	}
	words := slices.Clone(command)
	for _, flag := range [][2]string{{"--config", a.settings.config}, {"--data", a.settings.data}, {"--prefix", a.settings.prefix}} {
		if given(flag[0]) {
			words = append(words, flag[0], flag[1])
		}
	}
	if given("--allow-eviction") && a.settings.allowEviction {
		words = append(words, "--allow-eviction")
	}
	url := a.settings.redis
	for _, n := range r.Nodes {
		if r.Topology == "standalone" && n.Primary != "" && strings.Contains(url, n.Addr) { // A replica takes no writes.
			url = strings.Replace(url, n.Addr, n.Primary, 1)
			break
		}
	}
	if given("--redis") || url != a.settings.redis {
		words, lacksPassword = append(words, "--redis", redisurl.Redact(url)), redisurl.Redact(url) != url
	}
	return shellWords(words), lacksPassword
}
