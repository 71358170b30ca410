package blocklist

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// Exported is what came of [List.ExportIfChanged].
type Exported struct {
	// Tag stands for the file until the list changes, or one of the entries behind it expires.
	// It is the same in every process, and is fit for an HTTP ETag.
	Tag string
	// Unchanged is set if nothing was written, since one of the given tags still holds.
	Unchanged bool
	// Written and Left count the entries that are in the file, and those that it cannot express.
	Written, Left int
}

// ExportIfChanged is [List.Export] unless one of the tags of earlier exports still holds.
// It can tell that without reading the entries.
func (l *List) ExportIfChanged(ctx context.Context, w io.Writer, format Format, f Filter, tags ...string) (Exported, error) {
	// It is read before the entries, so a change in between leaves the tag out of date.
	state, err := l.state(ctx)
	if err != nil {
		return Exported{}, err
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", l.name, state, format, f))
	stem := fmt.Sprintf("%x-", sum[:12])
	for _, tag := range tags {
		rest, same := strings.CutPrefix(tag, stem)
		if until, _ := strconv.ParseInt(rest, 16, 64); same && l.db.now() < until {
			return Exported{Tag: tag, Unchanged: true}, nil
		}
	}
	done, err := l.export(ctx, w, format, f)
	if err != nil {
		return Exported{}, err
	}
	return Exported{Tag: stem + strconv.FormatInt(done.until, 16), Written: done.written, Left: done.left}, nil
}

// state returns a text that every change to the list changes. It fails even for an
// absent [DefaultList]: Redis may have lost that, and whoever loaded its export would lift every ban.
func (l *List) state(ctx context.Context) (state string, err error) {
	err = l.use(ctx, mustExist, func(in *instance) (err error) {
		state, err = in.state(ctx)
		return err
	})
	return state, err
}

func (in *instance) state(ctx context.Context) (string, error) {
	if _, err := in.authority(); err != nil {
		return "", err
	}
	if in.sql != nil {
		head, err := in.sql.Head(ctx)
		if err != nil {
			return "", err
		}
		return fmt.Sprint(in.sql.Identity, head), nil
	}
	m, err := in.redis.Marker(ctx)
	if err != nil {
		return "", err
	}
	return fmt.Sprint(m.Epoch, m.Position()), nil
}
