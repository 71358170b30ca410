package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/redis/go-redis/v9"
	"github.com/spf13/cobra"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/connect/redisurl"
	"github.com/redoubt/redoubt/internal/front/api"
)

// openFiles takes the results of inputPaths, and begins a stage that reading them advances.
func (p *progress) openFiles(ctx context.Context, stage string, paths []string, size int64) []api.File {
	read := progressWriter{p.begin(stage, size, inBytes)}
	files := make([]api.File, len(paths))
	for i, path := range paths {
		files[i] = api.File{Name: path, Path: path, Open: func() io.ReadCloser { return p.openInput(ctx, path, read) }}
		if path == standardInput {
			files[i].Name, files[i].Path = "standard input", ""
		}
	}
	return files
}

// printChoices says how one input was read, and which flags would read it so again.
func (a *app) printChoices(notes, flags []string) {
	for _, note := range notes {
		a.println("  %s", note)
	}
	if len(flags) > 0 {
		a.println("  to repeat these choices: %s", shellWords(flags))
	}
}

const dryRunNotice = "This was a dry run: nothing was written."

// printRemarks lists the first of a total of lines, or other units, that are what.
func (a *app) printRemarks(what, unit string, remarks []blocklist.Remark, total int) {
	for _, r := range remarks {
		if r.Line == 0 {
			a.println("  %s %s: %s", what, unit, r.Text)
		} else {
			a.println("  %s %s %d: %s", what, unit, r.Line, r.Text)
		}
	}
	if more := total - len(remarks); more > 0 {
		a.println("  and %s more %s", comma(more), what)
	}
}

func addOriginFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("origin", "", "`URL` of the server that has the keys (default: that of --redis)")
}

// withOrigin calls use with the server that --origin names, or with own if it names none.
func withOrigin[T any](ctx context.Context, url string, own redis.UniversalClient, use func(redis.UniversalClient) (T, error)) (result T, err error) {
	if url == "" {
		return use(own)
	}
	source, err := redisurl.Open(ctx, url)
	if err != nil {
		return result, fmt.Errorf("--origin: %w", err)
	}
	defer source.Close()
	return use(source)
}
