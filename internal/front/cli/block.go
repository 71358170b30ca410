package cli

import (
	"cmp"
	"context"
	"fmt"
	"os/user"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/front/api/blocklistapi"
)

// blockCommands is what the commands under "block" share.
type blockCommands struct {
	*app
	list string
	// outage says why Redis is down, if it is.
	outage error
}

func (a *app) blockCommand() *cobra.Command {
	c := &blockCommands{app: a}
	cmd := group("block", "Ban and check addresses, users and devices", `
redoubt block add ip 192.0.2.0/24 --for 1d --reason scanning
redoubt block check ip 192.0.2.1
redoubt block import feed.txt --source feed --replace`,
		c.create(), c.add(), c.allow(), c.remove(), c.check(), c.importFiles(), c.export(), c.entries(), c.count(),
		c.history(), c.hits(), c.verify(), c.sync(), c.moveToSQL(), c.adopt(), c.info(), c.lists(), c.drop(),
		c.subscribe(), c.subscriptions(), c.refresh(), c.unsubscribe(), c.sources(), c.removeSource())
	cmd.PersistentFlags().StringVar(&c.list, "list", blocklist.DefaultList, "`name` of the list")
	return cmd
}

// runs makes run the body of cmd.
func (c *blockCommands) runs(cmd *cobra.Command, run func(ctx context.Context, service *blocklistapi.Service, args []string) error) *cobra.Command {
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return c.withBlocklists(cmd.Context(), false, func(b blocklists) error {
			c.outage = b.outage
			return run(cmd.Context(), b.service, args)
		})
	}
	return cmd
}

func (c *blockCommands) listArgument(mustName bool) cobra.PositionalArgs {
	return nameArgument("list", &c.list, mustName)
}

// kindAnd accepts a kind and a value, or several values if many is set.
func kindAnd(many bool) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < 2:
			return fmt.Errorf("give a KIND (ip, user or device) and a VALUE, as in %s ip 192.0.2.1", cmd.CommandPath())
		case many:
			return nil
		}
		return one("VALUE", required)(cmd, args[1:])
	}
}

// defaultToLogin makes the user's login the default of --operator.
func defaultToLogin(cmd *cobra.Command, operator *string) {
	cmd.Flags().Lookup("operator").Usage += " (default: your login)"
	cmd.PreRun = func(cmd *cobra.Command, _ []string) {
		if cmd.Flags().Changed("operator") {
			return
		}
		if current, err := user.Current(); err == nil {
			*operator = current.Username
		}
	}
}

var entryNouns = map[blocklist.Action]string{blocklist.Ban: "ban", blocklist.Allow: "allowance"}

// describeEntry returns, for example, "ban of 192.0.2.0/24 (source manual, by ops, reason "scanning")".
func describeEntry(e blocklistapi.Entry) string {
	details := []string{"source " + cmp.Or(e.Source, "-")}
	if e.Expires != nil {
		details = append(details, "until "+formatMoment(e.Expires, ""))
	}
	if e.Operator != "" {
		details = append(details, "by "+e.Operator)
	}
	if e.Reason != "" {
		details = append(details, "reason "+strconv.Quote(e.Reason))
	}
	return fmt.Sprintf("%s of %s (%s)", entryNouns[e.Action], formatValue(e.Value), strings.Join(details, ", "))
}
