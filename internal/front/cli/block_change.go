package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/amount"
	"github.com/redoubt/redoubt/internal/files/textfile"
	"github.com/redoubt/redoubt/internal/front/api/blocklistapi"
)

func (c *blockCommands) add() *cobra.Command {
	return c.changes(blocklist.Ban, command("add KIND VALUE", "Ban an address, a range, a user or a device", `
redoubt block add ip 192.0.2.0/24 --for 1d --reason scanning
redoubt block add user 1042 --source support`, kindAnd(false)))
}

func (c *blockCommands) allow() *cobra.Command {
	return c.changes(blocklist.Allow, command("allow KIND VALUE", "Let a value in, whatever bans of its kind cover it", `
redoubt block allow ip 192.0.2.7 --reason 'uptime monitor'`, kindAnd(false)))
}

func (c *blockCommands) remove() *cobra.Command {
	return c.changes(blocklist.Remove, command("remove KIND VALUE", "Lift a ban or an allowance", `
redoubt block remove ip 192.0.2.0/24 --reason 'cleaned up'`, kindAnd(false)))
}

func (c *blockCommands) changes(action blocklist.Action, cmd *cobra.Command) *cobra.Command {
	var change blocklistapi.Change
	if action == blocklist.Remove {
		addFlags(cmd.Flags(), &change, "force", "keep-stronger")
		cmd.Flags().Lookup("for").Hidden = true // Taken only so that the store can say what to do instead.
	} else {
		addFlags(cmd.Flags(), &change)
	}
	defaultToLogin(cmd, &change.Operator)
	return c.runs(cmd, func(ctx context.Context, service *blocklistapi.Service, args []string) error {
		change.Kind, change.Value = args[0], blocklistapi.Value(args[1])
		changed, err := service.Change(ctx, c.list, action, "", change)
		if err != nil {
			return err
		}
		defer c.warnUnpublished(changed.Publication, "block sync")
		if changed.NotInPlainSet {
			defer c.note("programs that read the plain sets of list %s will not block %s, since a set cannot hold a range; have them ask the gate", c.list, changed.Value)
		}
		return show(c.app, changed, nil, func() {
			if action == blocklist.Remove {
				c.printRemoved(changed, change.Source)
			} else {
				c.printAdded(changed, action, change.For)
			}
		})
	})
}

func (c *blockCommands) printAdded(r blocklistapi.Changed, action blocklist.Action, term string) {
	verb := "Banned"
	if action == blocklist.Allow {
		verb = "Allowed"
	}
	if term != "" {
		term = " for " + term
	}
	c.println("%s %s %s in list %s%s.", verb, r.Kind, formatValue(r.Value), r.List, term)
	for _, e := range r.Replaced {
		c.println("This replaces the %s.", describeEntry(e))
	}
	if action == blocklist.Ban && !r.Blocked && len(r.Entries) > 0 {
		c.println("It is still let in: the %s overrides the ban.", describeEntry(r.Entries[0]))
	}
}

func (c *blockCommands) printRemoved(r blocklistapi.Changed, source string) {
	for _, e := range r.Replaced {
		c.println("Lifted the %s.", describeEntry(e))
	}
	if source != "" {
		source = " from source " + source
	}
	if len(r.Replaced) == 0 {
		c.println("Nothing matched: list %s has no entry for %s %s%s.", r.List, r.Kind, formatValue(r.Value), source)
	}
	switch {
	case len(r.Entries) == 0:
	case r.Blocked:
		c.println("It is still blocked by the %s; lift that too, or use block allow.", describeEntry(r.Entries[0]))
	default:
		c.println("It is still covered by the %s.", describeEntry(r.Entries[0]))
	}
}

func (c *blockCommands) check() *cobra.Command {
	cmd := command("check KIND VALUE...", "Say whether values are blocked, and by which entry", `
redoubt block check ip 192.0.2.1 2001:db8::1
cut -d' ' -f1 access.log | redoubt block check ip - | grep ^blocked`, kindAnd(true))
	cmd.Long = cmd.Short + `.

It prints one line for each value, which starts with "blocked" or "allowed", and
exits with 0 either way. The VALUE - reads a value from each line of standard input.`
	return c.runs(cmd, func(ctx context.Context, service *blocklistapi.Service, args []string) error {
		all := blocklistapi.Checked{Decisions: []blocklistapi.Decision{}}
		err := c.inBatches(ctx, args[1:], func(values []blocklistapi.Value) error {
			checked, err := service.Check(ctx, c.list, blocklistapi.Check{Kind: args[0], Values: values})
			if c.settings.json {
				all.Decisions = append(all.Decisions, checked.Decisions...)
				return err
			}
			for _, d := range checked.Decisions {
				c.printDecision(d)
			}
			return cmp.Or(err, c.out.Flush())
		})
		if err != nil {
			return err
		}
		defer c.warnIfBehind(ctx, service)
		return show(c.app, all, nil, func() {})
	})
}

// warnIfBehind says so if Redis is up and lacks changes that SQL has.
func (c *blockCommands) warnIfBehind(ctx context.Context, service *blocklistapi.Service) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if info, err := service.Info(ctx, c.list, false); err == nil && c.outage == nil && info.Unpublished > 0 {
		c.note("Redis lacks %s of list %s, which only processes that have its database enforce; run block verify", amount.Of(info.Unpublished, "revision"), c.list)
	}
}

// inBatches passes on the values that args give, in order.
func (c *blockCommands) inBatches(ctx context.Context, args []string, use func([]blocklistapi.Value) error) error {
	var batch []blocklistapi.Value
	add := func(value string) error {
		batch = append(batch, blocklistapi.Value(value))
		if len(batch) < blocklist.MaxCheck {
			return nil
		}
		defer func() { batch = nil }()
		return use(batch)
	}
	for i, arg := range args {
		var err error
		switch {
		case arg != standardInput:
			err = add(arg)
		case slices.Contains(args[:i], arg):
			err = errInputTwice
		default:
			err = c.eachInputLine(ctx, add)
		}
		if err != nil {
			return err
		}
	}
	if len(batch) == 0 {
		return nil
	}
	return use(batch)
}

// eachInputLine visits the lines of standard input that are not empty.
func (c *blockCommands) eachInputLine(ctx context.Context, visit func(string) error) error {
	input := c.openInput(ctx, standardInput, io.Discard)
	defer input.Close()
	lines, err := textfile.NewLines(input)
	for err == nil {
		var line string
		line, err = lines.Next()
		if err == nil && line != "" {
			if err := visit(line); err != nil {
				return err
			}
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return fmt.Errorf("standard input: %w", err)
}

func (c *blockCommands) printDecision(d blocklistapi.Decision) {
	verdict, cause := "allowed", ""
	if d.Blocked {
		verdict = "blocked"
	}
	if len(d.Entries) > 0 {
		cause = " by the " + describeEntry(d.Entries[0]) + describeHits(d.Entries[0])
	} else if d.Unconfirmed {
		cause = " by the Bloom filter, unconfirmed"
	}
	c.println("%s %s%s", verdict, formatValue(d.Value), cause)
}
