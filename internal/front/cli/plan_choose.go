package cli

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/redoubt/redoubt/internal/front/api/planapi"
	"github.com/redoubt/redoubt/plan"
)

func (a *app) chooseCommand() *cobra.Command {
	cmd := command("choose [PRESET]", "Choose between Redis and SQL, and get the settings to match", `
redoubt plan choose
redoubt plan choose carts --size 400GB
redoubt plan choose --loss serious --size 20GB --rate 50k --budget 2000`, nil)
	cmd.Long = cmd.Short + `.

It asks how bad a loss is, whether the data fits and at what cost, and what the
same speed would cost on a database. With neither a preset nor --loss it prompts,
or reads the answers from a pipe, one a line.`
	var request planapi.Choose
	cmd.Args = nameArgument("preset", &request.Preset, optional)
	cmd.Flags().SortFlags = false
	addFlags(cmd.Flags(), &request)
	cmd.Flags().Lookup("replicas").Usage = "replicas of each primary (default 1, or 2 if a loss is serious)"
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if request.Preset == "" && request.Loss == "" && a.Stdin != nil {
			if err := a.interview(cmd.Context(), &request); err != nil {
				return err
			}
		}
		choice, err := request.Answer()
		return show(a, choice, err, func() { a.printChoice(choice) })
	}
	return cmd
}

// interview asks for what the flags left open. At the end of the input, the rest stays open.
func (a *app) interview(ctx context.Context, request *planapi.Choose) error {
	// A bad flag must not pass for a bad answer.
	trial := *request
	trial.Loss = string(plan.Serious)
	if _, err := trial.Answer(); err != nil {
		return err
	}
	file, isFile := a.Stdin.(*os.File)
	interactive := isFile && term.IsTerminal(int(file.Fd()))
	input := a.openInput(ctx, standardInput, io.Discard)
	defer input.Close()
	lines := bufio.NewScanner(input)
	for _, q := range []struct {
		answer *string
		prompt string
	}{
		{&request.Loss, "How bad is a loss: rebuildable, serious or intolerable?"},
		{&request.Size, "Does it fit? Its size in Redis, such as 20GB (Enter if small):"},
		{&request.Rate, "What speed would a database have to match? Operations a second (Enter if few):"},
	} {
		for asking := *q.answer == ""; asking; {
			if interactive {
				fmt.Fprint(a.Stderr, q.prompt+" ")
			} else if !a.settings.json {
				a.note("%s", q.prompt) // There may be a person behind the pipe.
			}
			if !lines.Scan() {
				return cmp.Or(ctx.Err(), lines.Err())
			}
			*q.answer = strings.TrimSpace(lines.Text())
			_, err := request.Answer()
			asking = err != nil
			if asking && !interactive {
				return err
			} else if asking {
				a.note("%v", err)
			}
		}
	}
	if !a.settings.json {
		a.note("")
	}
	return nil
}
