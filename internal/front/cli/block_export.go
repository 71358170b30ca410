package cli

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/amount"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/front/api/blocklistapi"
)

func (c *blockCommands) export() *cobra.Command {
	cmd := command("export", "Print entries as plain text, CSV, or rules for a proxy or a firewall", `
redoubt block export --kind ip > banned.txt
redoubt block export --format csv > whole-list.csv
redoubt block export --format nft --output banned.nft`, cobra.NoArgs)
	var request blocklistapi.Export
	addFlags(cmd.Flags(), &request)
	output := cmd.Flags().StringP("output", "o", "", "write to this `file`, which is replaced only once the export is whole")
	return c.runs(cmd, func(ctx context.Context, service *blocklistapi.Service, _ []string) error {
		if c.settings.json && !cmd.Flags().Changed("format") {
			return fault.Invalidf("an export is not JSON; choose a --format, or use block list --all --json")
		}
		var done blocklist.Exported
		err := c.writeWhole(*output, func(w io.Writer) (err error) {
			done, err = service.Export(ctx, c.list, request, w)
			return err
		})
		switch {
		case err != nil:
		case done.Left > 0:
			c.note("left out %s that the format %s cannot express; allowances are subtracted from the bans, and --format csv has every entry", amount.Of(done.Left, "entry"), request.FileFormat())
		case done.Written == 0:
			c.explainNoEntries(request.Filter)
		}
		return err
	})
}

// writeWhole replaces a file with all that write writes, or leaves it as it was. The file
// keeps its permissions, and a link to it stays a link. With no path, it writes to the output.
func (a *app) writeWhole(path string, write func(io.Writer) error) error {
	if path == "" || path == "-" {
		return write(a.out)
	}
	target, err := filepath.EvalSymlinks(path)
	if errors.Is(err, fs.ErrNotExist) {
		target = path
	} else if info, err := os.Stat(target); err != nil || !info.Mode().IsRegular() {
		return fault.Invalidf("--output %s is not a plain file; name one, or redirect the output", path)
	}
	file, err := renameio.NewPendingFile(target, renameio.WithTempDir(filepath.Dir(target)), renameio.WithPermissions(0o666), renameio.WithExistingPermissions())
	if err != nil {
		return fault.Invalidf("--output cannot be written (%w); name a file in a folder that can", err)
	}
	defer func() { _ = file.Cleanup() }() // At worst a hidden draft stays.
	if err := write(file); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}
