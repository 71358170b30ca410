package cli

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/redoubt/redoubt/internal/ops/backup"
)

func (a *app) restoreCommand() *cobra.Command {
	cmd := command("restore [ID]", "Bring back stores, lists and graphs from a backup, by default the newest", `
redoubt restore
redoubt restore 20260401-030000 --from s3://my-bucket/redoubt --redis redis+cluster://10.0.0.1:6379
redoubt restore --list feeds --overwrite
redoubt restore --store sensors --prefix trial`, one("ID", optional))
	cmd.Long = cmd.Short + `.

It writes nothing until every checksum matches and no name is in the way. Running
servers take up each store as soon as it is whole, and refuse it until then. If it
is interrupted, the same command goes on with it. It fails if it leaves anything out.`
	var (
		from    shelfFlag
		request backup.Request
	)
	from.add(cmd, "from")
	flags := cmd.Flags()
	flags.Var(pickFlag{backup.Series, &request.Only}, "store", "`name` of a series store to restore; repeatable (default: everything)")
	flags.Var(pickFlag{backup.List, &request.Only}, "list", "`name` of a list to restore; repeatable")
	flags.Var(pickFlag{backup.Graph, &request.Only}, "graph", "`name` of a graph to restore; repeatable")
	flags.BoolVar(&request.Overwrite, "overwrite", false, "remove what has the same name first, with all that was written to it since")
	flags.BoolVar(&request.Repack, "repack", false, "use the packed layout for a store whose own this server cannot hold")
	flags.BoolVar(&request.DryRun, "dry-run", false, "verify the backup and say what would be done, but write nothing")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		request.Backup = strings.Join(args, "")
		restored, err := a.restore(cmd.Context(), from, request)
		if err != nil {
			if !a.settings.json {
				a.printRestoredStores(restored)
			}
			return err
		}
		return show(a, restored, nil, func() {
			verb := "Restored"
			a.printRestoredStores(restored)
			if restored.DryRun {
				verb = "Nothing was written. Every checksum matches in"
			}
			a.println("%s backup %s, which has the writes up to %s.", verb, restored.Backup, restored.Began.Format(time.RFC3339))
		})
	}
	return cmd
}

// restore creates the default database only if it has something to store there.
func (a *app) restore(ctx context.Context, from shelfFlag, request backup.Request) (backup.Restored, error) {
	shelf, err := a.openShelf(from)
	if err == nil {
		request.NewDatabase, err = shelf.NeedsSQL(ctx, request, a.settings.prefix)
	}
	if err != nil {
		return backup.Restored{}, err
	}
	return withBackups(ctx, a, shelf, request.NewDatabase && !request.DryRun, func(s *backup.Service) (backup.Restored, error) { return s.Restore(ctx, request) })
}

// pickFlag adds the name of one kind of store to a choice. An empty one is added too, so
// that an unset variable in a script does not widen the choice to everything.
type pickFlag struct {
	kind   backup.Kind
	picked *[]backup.Name
}

func (pickFlag) String() string { return "" }
func (pickFlag) Type() string   { return "name" }

func (f pickFlag) Set(names string) error {
	for name := range strings.SplitSeq(names, ",") {
		*f.picked = append(*f.picked, backup.Name{Kind: f.kind, Name: name})
	}
	return nil
}

var restoreResults = map[backup.Action]string{
	backup.Created: "restored", backup.Overwritten: "overwritten", backup.Kept: "already there",
	backup.Rebuilt: "rebuilt from SQL", backup.Left: "not restored",
}

func (a *app) printRestoredStores(restored backup.Restored) {
	t := a.newTable("KIND", "NAME", "RESULT", "CONTENT")
	for _, s := range restored.Stores {
		result, content := restoreResults[s.Action], describeHolding(s.Holding)
		if restored.DryRun && s.Action != backup.Kept && s.Action != backup.Left {
			result = "to be " + result
		}
		if s.Action == backup.Left || s.Action == backup.Rebuilt {
			content = "-"
		}
		t.row(string(s.Kind), cmp.Or(s.Name.Name, "-"), result, content)
	}
	t.flush()
	for _, s := range restored.Stores {
		for _, note := range s.Notes {
			a.println("The %s %s.", s.Name, note)
		}
	}
}
