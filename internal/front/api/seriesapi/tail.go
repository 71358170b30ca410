package seriesapi

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/series"
)

// Tail asks for points as they are written, in a format of [Export].
type Tail struct {
	Subscription
	// Group, if empty, is one that lasts only as long as the tail.
	Group  string `flag:"group" value:"name" doc:"The consumer group, which keeps its place between runs"`
	Format string `flag:"format" doc:"csv (default) or jsonl"`
	Count  int    `flag:"count" doc:"End after the delivery that reaches this many points"`
	Idle   string `flag:"idle" value:"duration" doc:"End when no point has come for this long; 0s ends once caught up"`
	// OnGap hears how many batches of writes left the log unread.
	OnGap func(batches int64)
}

// Tail acknowledges each delivery only after w, which must not buffer, has taken
// it. The end of ctx is its ordinary end, and no error.
func (s *Service) Tail(ctx context.Context, store string, t Tail, w io.Writer) (err error) {
	const century = 100 * 365 * 24 * time.Hour
	group := cmp.Or(t.Group, "tail-"+rand.Text()[:10])
	member, memberErr := s.subscribe(store, group, t.Subscription)
	write, formatErr := newPointWriter(t.Format, w)
	idle, idleErr := parseDuration("--idle", t.Idle, century)
	if err := cmp.Or(memberErr, formatErr, idleErr); err != nil {
		return err
	}
	if t.Count < 0 {
		return fault.Invalidf("--count cannot be negative")
	}
	// What has been printed is acknowledged, and the group removed, also after Ctrl-C.
	lasting := context.WithoutCancel(ctx)
	if t.Group == "" {
		defer func() {
			if removal := s.db.Store(store).RemoveGroup(lasting, group); !errors.Is(removal, series.ErrNotFound) {
				err = cmp.Or(err, removal)
			}
		}()
	}
	// The first call does not wait, so a CSV header shows that the group has begun.
	giveUp := time.Now().Add(idle)
	for wait, printed := time.Duration(0), 0; t.Count == 0 || printed < t.Count; wait = time.Until(giveUp) {
		d, err := member.receive(ctx, wait)
		if err != nil {
			return unlessEnded(ctx, err)
		}
		if d.Missed > 0 {
			t.OnGap(d.Missed)
		}
		if err := write(runsOf(d.Samples)); err != nil {
			return err
		}
		printed += len(d.Samples)
		if len(d.Samples) > 0 {
			giveUp = time.Now().Add(idle)
		}
		if d.Receipt != "" {
			err = member.Acknowledge(lasting, d.Receipt)
		} else if !time.Now().Before(giveUp) {
			break
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func unlessEnded(ctx context.Context, err error) error {
	select {
	case <-ctx.Done():
		return nil
	default:
		return err
	}
}

// runsOf joins neighbouring samples of one series, and keeps their order.
func runsOf(samples []series.Sample) (runs []series.Points) {
	for i, sample := range samples {
		if i == 0 || sample.Series != samples[i-1].Series {
			runs = append(runs, series.Points{Series: sample.Series})
		}
		run := &runs[len(runs)-1]
		run.Points = append(run.Points, series.Point{Time: sample.Time, Value: sample.Value})
	}
	return runs
}
