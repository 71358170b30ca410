package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/redis/go-redis/v9"
	"github.com/schollz/progressbar/v3"

	"github.com/redoubt/redoubt/internal/connect/redisurl"
	"github.com/redoubt/redoubt/internal/front/api"
)

// loading shows the progress of an import that first reads, and then stores.
type loading struct {
	*app
	bar     *progressbar.ProgressBar
	storing bool
}

// startLoading is for an input of unknown size.
func (a *app) startLoading() *loading { return &loading{app: a, bar: a.newProgress("Reading", -1)} }

// startLoadingFiles takes the results of inputPaths. Reading the files advances the bar.
func (a *app) startLoadingFiles(ctx context.Context, paths []string, size int64) (*loading, []api.File) {
	bar := a.newProgress("Reading", size, progressbar.OptionShowBytes(true))
	files := make([]api.File, len(paths))
	for i, path := range paths {
		files[i] = api.File{Name: path, Open: func() io.ReadCloser { return a.openInput(ctx, path, progressWriter{bar}) }}
		if path == standardInput {
			files[i].Name = "standard input"
		}
	}
	return &loading{app: a, bar: bar}, files
}

func (l *loading) stored(done, total int) {
	if !l.storing || l.bar.GetMax() != total {
		l.finish()
		l.bar, l.storing = l.newProgress("Storing", int64(total)), true
	}
	_ = l.bar.Set(min(done, total))
}

func (l *loading) finish() { _ = l.bar.Finish() }

// showLoaded prints the account of a load that ended with err, unless that is an
// error other than a Partial.
func showLoaded[Partial error, T any](a *app, loaded T, err error, asText func(T)) error {
	if err == nil {
		return show(a, loaded, func() { asText(loaded) })
	}
	if _, began := errors.AsType[Partial](err); began && !a.settings.json { // The JSON error carries the same account.
		asText(loaded)
	}
	return err
}

// printRemarks lists the first of a total of lines, or other units, that are what.
func (a *app) printRemarks(what, unit string, remarks []api.InputRemark, total int) {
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
