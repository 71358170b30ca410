package cli

import (
	"github.com/spf13/cobra"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/amount"
)

func (c *blockCommands) moveToSQL() *cobra.Command {
	cmd := command("move-to-sql LIST", "Make SQL the authority of a list that Redis holds alone", `
redoubt block move-to-sql edge`, c.listArgument(required))
	cmd.Long = cmd.Short + `.

Gates go on enforcing it, and no change is lost. From then on, whatever changes the
list needs the same --sql, so give that to the servers first. There is no way back.`
	var options blocklist.MoveOptions
	addFlags(cmd.Flags(), &options)
	defaultToLogin(cmd, &options.Operator)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return c.withBlocklists(cmd.Context(), true, func(b blocklists) error {
			moved, err := b.service.MoveToSQL(cmd.Context(), c.list, options)
			return show(c.app, moved, err, func() {
				if moved.Revision == 0 {
					c.println("List %s has the sql authority.", moved.List)
					return
				}
				c.println("Moved list %s to SQL, with %s and %s of its history.", moved.List, amount.Of(moved.Entries, "entry"), amount.Of(moved.Revisions, "revision"))
			})
		})
	}
	return cmd
}
