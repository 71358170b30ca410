package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/redoubt/redoubt/internal/base/amount"
	"github.com/redoubt/redoubt/internal/front/api/seriesapi"
	"github.com/redoubt/redoubt/series"
)

func (c *seriesCommands) info() *cobra.Command {
	cmd := command("info [STORE]", "Show a store's settings, size, memory, refusals and groups", `
redoubt series info demo`, c.storeArgument(optional))
	return c.runs(cmd, func(ctx context.Context, service *seriesapi.Service, _ string) error {
		info, err := service.Info(ctx, c.store)
		return show(c.app, info, err, func() { c.printInfo(info) })
	})
}

func (c *seriesCommands) printInfo(info seriesapi.Info) {
	t := c.newTable()
	defer t.flush()
	t.row("Store", info.Store)
	addSettings(t, info.Settings)
	t.row("Series", comma(info.Series))
	t.row("Points", comma(info.Points))
	if info.Points > 0 {
		t.row("First", formatTime(*info.First, time.UTC))
		t.row("Last", formatTime(*info.Last, time.UTC))
	}
	if info.RolledUp != nil {
		t.row("Only rollups", formatSpan(*info.RolledUp, time.UTC))
	}
	if info.ColdPoints > 0 {
		t.row("Cold", amount.Of(info.ColdPoints, "point")+" in "+formatBytes(info.ColdBytes))
	}
	t.row("Memory", describeMemory(info))
	if budget := info.Settings.MemoryBudget; budget > 0 {
		t.row("Budget used", fmt.Sprintf("%s, %.0f%%", formatBytes(info.BudgetBytes), 100*float64(info.BudgetBytes)/float64(budget)))
	}
	unfolded := amount.Of(info.Unfolded, "point")
	if info.Unfolded > 0 {
		unfolded += fmt.Sprintf(", for up to %.1f s", info.FoldLagSeconds)
	}
	t.row("Unfolded", unfolded)
	t.row("Refused", cmp.Or(describeRefusals(info.Refused), "none"))
	for _, g := range info.Groups {
		t.row("Group", fmt.Sprintf("%s: %s unread, %s pending", g.Name, amount.Of(g.Unread, "batch"), comma(g.Pending)))
	}
}

func addSettings(t *table, s seriesapi.Settings) {
	fixed := fmt.Sprintf("layout %s, duplicates %s, precision %s, %s", s.Layout, s.Duplicates, s.Precision, amount.Of(s.Shards, "shard"))
	if s.Keyed {
		fixed += ", keyed"
	}
	t.row("Settings", fixed)
	t.row("Retention", cmp.Or(s.Retention, "forever"))
	t.row("Keep last", formatCap(s.KeepLast))
	t.row("Rollups", cmp.Or(strings.Join(s.Rollups, ", "), "off"))
	t.row("Cold after", cmp.Or(s.ColdAfter, "off"))
	t.row("Max ahead", s.MaxAhead)
	t.row("Max age", cmp.Or(s.MaxAge, "off"))
	rate, memory := "off", "off"
	if s.RateLimit != "" {
		rate = fmt.Sprintf("%s for each %s, in bursts of %s", s.RateLimit, cmp.Or(s.RateLabel, "series"), formatCap(s.RateBurst))
	}
	if s.AgeOut {
		memory = formatBytes(s.MemoryBudget) + ", then old points age out"
	} else if s.MemoryBudget > 0 {
		memory = formatBytes(s.MemoryBudget) + ", then writes are refused"
	}
	t.row("Rate limit", rate)
	t.row("Max series", formatCap(s.MaxSeries))
	t.row("Point budget", formatCap(s.PointBudget))
	t.row("Memory budget", memory)
}

func formatCap(n int) string {
	if n == 0 {
		return "off"
	}
	return comma(n)
}

func formatBytes(size int64) string { return humanize.IBytes(uint64(size)) }

const unknownMemory = "unknown, since the server denies MEMORY USAGE"

func formatMemory(size *int64) string {
	if size == nil {
		return unknownMemory
	}
	return formatBytes(*size)
}

func describeMemory(info seriesapi.Info) string {
	if info.BytesPerPoint == 0 {
		return formatMemory(info.Bytes)
	}
	return fmt.Sprintf("%s, %.2f bytes a point", formatMemory(info.Bytes), info.BytesPerPoint)
}

// describeRefusals returns counts as in "ahead 2, rate 1,204".
func describeRefusals(refused map[series.Guard]int64) string {
	var counts []string
	for _, guard := range slices.Sorted(maps.Keys(refused)) {
		counts = append(counts, fmt.Sprintf("%s %s", guard, comma(refused[guard])))
	}
	return strings.Join(counts, ", ")
}
