package cli

import (
	"cmp"
	"slices"
	"time"

	"github.com/schollz/progressbar/v3"
)

// progress shows a bar for each stage of a command in turn. A bar shows only on a
// terminal, and vanishes when its stage ends.
type progress struct {
	*app
	// style is that of the bars which report begins.
	style []progressbar.Option
	stage string
	total int64
	bar   *progressbar.ProgressBar
}

// unknownTotal is the total of a stage that cannot tell how long it is.
const unknownTotal = -1

var inBytes, withCount = progressbar.OptionShowBytes(true), progressbar.OptionShowCount()

func (a *app) newProgress(style ...progressbar.Option) *progress {
	return &progress{app: a, style: style}
}

// begin ends the current stage, and returns the bar of the next.
func (p *progress) begin(stage string, total int64, style ...progressbar.Option) *progressbar.ProgressBar {
	p.finish()
	_, visible := terminalWidth(p.Stderr)
	p.stage, p.total = stage, total
	p.bar = progressbar.NewOptions64(cmp.Or(total, unknownTotal), slices.Concat(style, []progressbar.Option{
		progressbar.OptionSetWriter(p.Stderr), progressbar.OptionSetVisibility(visible && !p.settings.json),
		progressbar.OptionSetDescription(stage), progressbar.OptionSetWidth(24), progressbar.OptionClearOnFinish(),
		progressbar.OptionThrottle(100 * time.Millisecond), progressbar.OptionSetSpinnerChangeInterval(0),
	})...)
	return p.bar
}

// report says how far a stage has got. Every library's callback is turned into this one.
func (p *progress) report(stage string, done, total int64) {
	switch {
	case stage != p.stage, p.bar.IsFinished() && done < total:
		_ = p.begin(stage, total, p.style...).RenderBlank()
	case total != p.total:
		p.total = total
		p.bar.ChangeMax64(total)
	}
	if total > 0 {
		done = min(done, total)
	}
	_ = p.bar.Set64(done)
}

// storing is the callback of an import of a list or a graph.
func (p *progress) storing(done, total int) { p.report("Storing", int64(done), int64(total)) }

func (p *progress) finish() {
	if p.bar != nil {
		_ = p.bar.Finish()
	}
}

// progressWriter advances a bar, and never fails as the bar does when a file grows.
type progressWriter struct{ bar *progressbar.ProgressBar }

func (w progressWriter) Write(p []byte) (int, error) {
	_ = w.bar.Add(len(p))
	return len(p), nil
}
