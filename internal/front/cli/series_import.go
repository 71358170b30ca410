package cli

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"

	"github.com/redoubt/redoubt/internal/base/amount"
	"github.com/redoubt/redoubt/internal/front/api"
	"github.com/redoubt/redoubt/internal/front/api/seriesapi"
)

func (c *seriesCommands) importFiles() *cobra.Command {
	cmd := command("import [FILE...]", "Load CSV, TSV, JSON Lines, line protocol or a dump, plain or gzipped", `
redoubt series import readings.csv more/*.csv.gz
redoubt series import --dry-run readings.csv
redoubt series import --label site=lab --time-format dmy --tz Europe/Berlin log.csv
cat metrics.lp | redoubt series import`, cobra.ArbitraryArgs)
	cmd.Long = cmd.Short + `.

Each numeric column of a table becomes the series of that name, with the label
file="<base name>". The file's shape is worked out from its content; where it
could mean two things, the import stops and names the flag that settles it.
With no FILE, or with -, it reads standard input.`
	var options seriesapi.ImportOptions
	addFlags(cmd.Flags(), &options)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		paths, size, err := c.inputPaths(args)
		if err != nil {
			return err
		}
		return c.withSeries(cmd.Context(), func(service *seriesapi.Service) error {
			progress := c.newProgress()
			imported, err := service.Import(cmd.Context(), c.store, options, progress.openFiles(cmd.Context(), "Importing", paths, size)...)
			progress.finish()
			// The report of a file that could not be read at all would only distract from the error.
			if err != nil && imported.Stored == 0 && len(imported.Refused) == 0 && !errors.Is(err, api.ErrNothingToStore) {
				return err
			}
			return show(c.app, imported, err, func() { c.printImported(imported) })
		})
	}
	return cmd
}

func (c *seriesCommands) printImported(imported seriesapi.Imported) {
	for _, file := range imported.Inputs {
		if file.Format == seriesapi.DumpFormat {
			c.println("%s: %s (dump)", cmp.Or(file.Name, "standard input"), amount.Of(file.Points, "point"))
			continue
		}
		c.println("%s: %s from %s (%s)", cmp.Or(file.Name, "standard input"),
			amount.Of(file.Points, "point"), amount.Of(file.Rows, "row"), file.Format)
		for _, skip := range file.Skipped {
			c.println("  skipped %s: %s", skip.Reason, comma(skip.Count))
		}
		c.printChoices(file.Notes, file.Flags)
		c.printRemarks("bad", "line", file.Faults, len(file.Faults))
	}
	stored := amount.Of(imported.Stored, "point")
	if imported.DryRun {
		c.println("Would store %s in store %s; %s skipped.", stored, imported.Store, comma(imported.Skipped))
		defer c.println(dryRunNotice)
	} else {
		c.println("Stored %s in store %s; %s skipped, %s repeated.", stored, imported.Store, comma(imported.Skipped), comma(imported.Repeated))
	}
	if imported.Buckets > 0 {
		c.println("Rollups: %s read.", amount.Of(imported.Buckets, "bucket"))
	}
	if len(imported.Refused) > 0 {
		c.println("Refused by guards: %s.", describeRefusals(imported.Refused))
	}
	for _, warning := range imported.Warnings {
		c.println("Note: %s.", warning)
	}
}
