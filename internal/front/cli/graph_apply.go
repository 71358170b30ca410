package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/base/amount"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/files/textfile"
	"github.com/redoubt/redoubt/internal/front/api"
	"github.com/redoubt/redoubt/internal/front/api/graphapi"
)

const exampleStep = `{"action":"follow","user":"ada","other":42}`

func (c *graphCommands) apply() *cobra.Command {
	cmd := command("apply FILE", "Make up to 1,000 changes in order, with a result for each", `
redoubt graph apply changes.jsonl`, one("FILE", required))
	cmd.Long = cmd.Short + `.

FILE, or standard input for -, has a change on each line, or a JSON array of them:

  ` + exampleStep + `

Unlike an import, each does what the command of its name does, so a follow of a private
account is a request. If any is malformed, none is made. One that is refused does not
stop the others, and the exit code is then 2.`
	return c.runs(cmd, func(ctx context.Context, service *graphapi.Service, args []string) error {
		if _, err := totalSize(args); err != nil {
			return err
		}
		file := c.openInput(ctx, args[0], io.Discard)
		defer file.Close()
		batch, err := readBatch(file)
		if err != nil {
			return fmt.Errorf("%s: %w", args[0], err)
		}
		applied, err := service.Apply(ctx, c.graph, "", batch)
		if err == nil && applied.Failed > 0 {
			refused := fault.Newf(api.ErrIncomplete, "the graph refused %s of %s, and took the rest", comma(applied.Failed), amount.Of(len(batch), "change"))
			applied, err = api.WithReport(applied, refused)
		}
		if i := slices.IndexFunc(applied.Results, func(r graphapi.Result) bool { return r.Pending() && r.Error == nil }); i >= 0 {
			defer c.warnUnpublished(applied.Results[i].Publication, "graph verify")
		}
		return show(c.app, applied, err, func() { c.printApplied(batch, applied) })
	})
}

// printApplied prints a line for each change.
func (c *graphCommands) printApplied(batch []graphapi.Step, applied graphapi.Applied) {
	for i, result := range applied.Results {
		if result.Error != nil {
			c.println("failed: %s", result.Error.Message)
		} else {
			c.printOutcome(api.Word[graph.Action](batch[i].Action), batch[i].Act, result.Outcome)
		}
	}
}

func readBatch(file io.Reader) ([]graphapi.Step, error) {
	lines, err := textfile.NewRecords(file)
	if err != nil {
		return nil, err
	} else if key := lines.ArrayKey(); key != "" {
		return nil, fault.Invalidf("the changes are within an object, as %.40q; give the array alone", key)
	}
	batch, err := graphapi.ReadBatch(stepsIn(lines))
	if err == nil && len(batch) == 0 {
		return nil, fault.Invalidf("it has no changes; write one on each line, as in %s", exampleStep)
	}
	return batch, err
}

func stepsIn(lines *textfile.Lines) iter.Seq2[graphapi.Step, error] {
	return func(yield func(graphapi.Step, error) bool) {
		for {
			line, err := lines.Next()
			switch {
			case errors.Is(err, io.EOF):
				return
			case err != nil:
				yield(graphapi.Step{}, err)
				return
			case strings.TrimSpace(line) == "":
				continue
			}
			step, err := parseStep(line)
			if err != nil {
				err = fault.Invalidf("line %d: %w; write each change like %s (nothing was stored)", lines.Number(), err, exampleStep)
			}
			if !yield(step, err) {
				return
			}
		}
	}
}

func parseStep(line string) (step graphapi.Step, err error) {
	// The decoder would replace bad bytes, and so merge users. It would also stop after one value.
	if !utf8.ValidString(line) || !json.Valid([]byte(line)) {
		return step, errors.New("it is not one JSON value in UTF-8")
	}
	decoder := json.NewDecoder(strings.NewReader(line))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&step)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return step, fmt.Errorf("it has %.40s in the wrong place", wrong.Value)
	}
	return step, err
}
