// Package cli is the redoubt command. docs/reference/commands.md is its manual.
package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/connect/redisurl"
	"github.com/redoubt/redoubt/internal/front/server"
	"github.com/redoubt/redoubt/series"
)

// The exit codes that a shell reports for SIGINT and SIGPIPE.
const exitInterrupted, exitBrokenPipe = 130, 141

// Process is what a command sees of the world.
type Process struct {
	// Program is the name by which the command was run, and Args what followed it.
	Program        string
	Args           []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Getenv         func(string) string
	// Now, if set, replaces Redis's clock as the meaning of now.
	Now func() time.Time
}

// Main runs the command line of this process, and returns its exit code.
func Main() int {
	endings := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // Listening would undo nohup.
		endings = append(endings, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), endings...)
	defer stop()
	context.AfterFunc(ctx, stop) // A second Ctrl-C kills.
	// Dying of a closed pipe would leave the private server running.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	redisurl.LogTo(newLogger(os.Stderr, false))
	return Run(ctx, Process{os.Args[0], os.Args[1:], os.Stdin, os.Stdout, os.Stderr, os.Getenv, nil})
}

// Run runs one command until it is done or ctx ends, and returns its exit code.
func Run(ctx context.Context, p Process) int {
	a := &app{Process: p, out: bufio.NewWriterSize(p.Stdout, 64<<10)}
	root := a.rootCommand()
	root.SetArgs(p.Args)
	root.SetOut(a.out)
	root.SetErr(p.Stderr)
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !a.parsed {
		// Parsing stopped short, perhaps before whatever asks for JSON.
		_ = a.settings.resolve(root.PersistentFlags(), a.Getenv)
		a.settings.json = a.settings.json || slices.Contains(p.Args, "--json")
		err = fault.Invalidf("%w; see %s --help", err, cmd.CommandPath())
	}
	if flushErr := a.out.Flush(); err == nil {
		err = flushErr
	}
	switch {
	case err == nil:
		return 0
	case errors.Is(err, syscall.EPIPE) && a.out.Flush() != nil:
		return exitBrokenPipe
	case ctx.Err() != nil:
		a.report(interruption{err})
		return exitInterrupted
	}
	a.report(err)
	return fault.Classify(err).ExitCode
}

// app is one run of the command.
type app struct {
	Process
	settings settings
	// out buffers Stdout, and keeps its first error until Run flushes it.
	out *bufio.Writer
	// parsed is set once the command line has proved well formed.
	parsed bool
	// noUpkeep is set for a command that only reads series.
	noUpkeep bool
	// seriesDB is nil until the series stores are open.
	seriesDB atomic.Pointer[series.DB]
}

func (a *app) rootCommand() *cobra.Command {
	root := group("redoubt", "Keep time series, blocklists and follow graphs in the Redis or Valkey that you already run", `
redoubt serve --demo
redoubt series import readings.csv
redoubt series query temp --from now-1d --step 1h --format chart
redoubt block add ip 192.0.2.1 --for 1h
redoubt graph follow ada 42`,
		a.seriesCommand(), a.blockCommand(), a.graphCommand(), a.planCommand(), a.doctorCommand(), a.backupCommand(), a.restoreCommand(),
		a.sqlCommand(), a.serveCommand(), a.tokenCommand())
	root.Long = root.Short + `.

With no --redis, commands share a private server whose files are in --data.
Each global flag is also a variable, as in REDOUBT_REDIS, and a key in the
--config file. A flag beats its variable, which beats the file.`
	root.Version = version()
	root.SilenceErrors, root.SilenceUsage = true, true
	a.settings.addFlags(root.PersistentFlags())
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		if err := cmd.ValidateFlagGroups(); err != nil {
			return err
		}
		a.parsed = true
		return a.settings.resolve(root.PersistentFlags(), a.Getenv)
	}
	return root
}

// command returns a command whose examples are lines to paste.
func command(use, short, examples string, args cobra.PositionalArgs) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: args, Example: strings.ReplaceAll(examples, "\n", "\n  ")[1:]}
}

// group returns a command that only holds others.
func group(use, short, examples string, members ...*cobra.Command) *cobra.Command {
	cmd := command(use, short, examples, func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		if similar := cmd.SuggestionsFor(args[0]); len(similar) > 0 {
			return fmt.Errorf("%.40q is not a command (did you mean %s?)", args[0], strings.Join(similar, " or "))
		}
		return fmt.Errorf("%.40q is not a command", args[0])
	})
	cmd.SuggestionsMinimumDistance = 2
	cmd.SetFlagErrorFunc(func(failed *cobra.Command, err error) error {
		if failed != cmd {
			return err
		}
		// The flags of a mistyped command must not hide the typo.
		return cmp.Or(cmd.ValidateArgs(cmd.Flags().Args()), err)
	})
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	cmd.AddCommand(members...)
	return cmd
}

// one accepts a single argument called name, which may be left out unless required.
func one(name string, required bool) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		switch {
		case len(args) > 1:
			return fmt.Errorf("%.80q is one argument too many: there is one %s, in quotes if it has spaces or braces", args[1], name)
		case len(args) == 0 && required:
			return fmt.Errorf("%s is missing", name)
		case len(args) == 1 && args[0] == "":
			return fmt.Errorf("%s is empty", name)
		}
		return nil
	}
}

// nameArgument takes a name from an argument as well as from the flag called noun.
func nameArgument(noun string, name *string, mustName bool) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		flagged := cmd.Flags().Changed(noun)
		if err := one(strings.ToUpper(noun), mustName && !flagged)(cmd, args); err != nil || len(args) == 0 {
			return err
		}
		if flagged && args[0] != *name {
			return fmt.Errorf("the %s is named as both %.80q and %.80q", noun, args[0], *name)
		}
		*name = args[0]
		return nil
	}
}

const required, optional = true, false

func (a *app) report(err error) {
	if a.settings.json {
		_ = writeJSON(a.Stderr, server.ReportOf(err)) // There is nowhere else to say it.
		return
	}
	lines := strings.Split(err.Error(), "\n")
	for i, line := range lines {
		lines[i] = printable(line)
	}
	fmt.Fprintln(a.Stderr, "redoubt:", strings.Join(lines, "\n"))
}

// interruption words the error of a command that was stopped by a signal.
type interruption struct{ error }

func (i interruption) Error() string {
	return strings.ReplaceAll(i.error.Error(), context.Canceled.Error(), "interrupted")
}

func (i interruption) Unwrap() []error { return []error{fault.ErrTryAgain, i.error} }

func newLogger(w io.Writer, asJSON bool) *slog.Logger {
	if asJSON {
		return slog.New(slog.NewJSONHandler(w, nil))
	}
	return slog.New(slog.NewTextHandler(w, nil))
}
