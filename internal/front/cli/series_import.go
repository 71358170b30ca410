package cli

import (
	"cmp"
	"context"
	"io"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/redoubt/redoubt/internal/base/amount"
	"github.com/redoubt/redoubt/internal/front/api/seriesapi"
)

func (c *seriesCommands) importFiles() *cobra.Command {
	cmd := command("import [FILE...]", "Load CSV, TSV, JSON Lines or line protocol, plain or gzipped", `
redoubt series import readings.csv more/*.csv.gz
redoubt series import --label site=lab --time-format dmy --tz Europe/Berlin log.csv
cat metrics.lp | redoubt series import`, cobra.ArbitraryArgs)
	cmd.Long = cmd.Short + `.

Each numeric column of a table becomes the series of that name, with the label
file="<base name>". The file's shape is worked out from its content; where it
could mean two things, the import stops and names the flag that settles it.
With no FILE, or with -, it reads standard input.`
	var options seriesapi.ImportOptions
	flags := cmd.Flags()
	flags.StringVar(&options.Format, "format", "", "csv, tsv, jsonl or lp")
	flags.StringArrayVar(&options.Labels, "label", nil, "`NAME=VALUE` to put on every series; repeatable")
	flags.StringVar(&options.TimeColumn, "time-column", "", "the time's `column`, by name or number from 1; date,clock joins two")
	flags.StringVar(&options.TimeFormat, "time-format", "", "dmy, mdy, s, ms, us, ns, excel, or a strftime or Go layout")
	addZoneFlag(cmd, &options.TZ)
	flags.StringVar(&options.Decimal, "decimal", "", "the decimal `mark`: point or comma")
	flags.StringArrayVar(&options.LabelColumns, "label-column", nil, "a `column` that becomes a label, or none; repeatable")
	flags.BoolVar(&options.SkipBad, "skip-bad", false, "count unreadable rows and values, and go on")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		paths, size, err := c.inputPaths(args)
		if err != nil {
			return err
		}
		return c.withSeries(cmd.Context(), func(service *seriesapi.Service) error {
			return c.runImport(cmd.Context(), service, options, paths, size)
		})
	}
	return cmd
}

func (c *seriesCommands) runImport(ctx context.Context, service *seriesapi.Service, options seriesapi.ImportOptions, paths []string, size int64) error {
	bar := c.newProgress("Importing", size, progressbar.OptionShowBytes(true))
	sources := make([]seriesapi.Source, len(paths))
	for i, path := range paths {
		sources[i].Open = func() (io.ReadCloser, error) { return c.openInput(ctx, path, progressWriter{bar}), nil }
		if path != standardInput {
			sources[i].Name = path
		}
	}
	imported, err := service.Import(ctx, c.store, options, sources...)
	_ = bar.Finish()
	if err == nil {
		return show(c.app, imported, func() { c.printImported(imported) })
	}
	if (imported.Stored > 0 || len(imported.Refused) > 0) && !c.settings.json { // The JSON error carries the same account.
		c.printImported(imported)
	}
	return err
}

func (c *seriesCommands) printImported(imported seriesapi.Imported) {
	for _, file := range imported.Inputs {
		c.println("%s: %s from %s (%s)", cmp.Or(file.Name, "standard input"),
			amount.Of(file.Points, "point"), amount.Of(file.Rows, "row"), file.Format)
		for _, skip := range file.Skipped {
			c.println("  skipped %s: %s", skip.Reason, humanize.Comma(skip.Count))
		}
		for _, note := range file.Notes {
			c.println("  %s", note)
		}
	}
	c.println("Stored %s in store %s; %s skipped, %s repeated.", amount.Of(imported.Stored, "point"),
		imported.Store, humanize.Comma(imported.Skipped), humanize.Comma(imported.Repeated))
	if len(imported.Refused) > 0 {
		c.println("Refused by guards: %s.", describeRefusals(imported.Refused))
	}
	if imported.Expired > 0 {
		c.println("Expired: %s dropped, since only rollups remain at their times.", amount.Of(imported.Expired, "point"))
	}
	for _, warning := range imported.Warnings {
		c.println("Note: %s.", warning)
	}
}
