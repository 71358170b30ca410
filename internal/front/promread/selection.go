package promread

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/prometheus/prometheus/promql"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/front/promparse"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/point"
	"github.com/redoubt/redoubt/internal/series/seam"
)

const (
	// A series' labels and iterator take about as much memory as this many samples.
	samplesPerSeries = 16
	// The engine is several times slower than a slider, which matters from here on.
	manyPoints = 100_000
)

// These end a read of points in favour of summarising.
var (
	errSummarisePoints = errors.New("the engine should not be given the points")
	errConsiderRollups = errors.New("the points have expired, or pass the budget")
)

// selection is the reading of one selector.
type selection struct {
	*seam.Reader
	windows
	run  *execution
	site *site
	ids  []labels.ID
	// room is the most samples that it may hold.
	room         int64
	summariseAll bool

	// samples has those of each of ids.
	samples [][]promql.FPoint
	held    atomic.Int64
	notes   []error
}

func (s *selection) read(ctx context.Context) error {
	f, summable := s.site.function()
	var tier int64
	// The engine's variance loses digits where the mean is large.
	s.summariseAll = s.summariseAll || f.spread
	err := s.readPoints(ctx, summable)
	if errors.Is(err, errConsiderRollups) {
		if tier, err = s.chooseTier(ctx); err != nil {
			return err
		}
	} else if !errors.Is(err, errSummarisePoints) {
		return err
	}
	err = s.summarise(ctx, &f, tier)
	if err == nil {
		s.site.passThrough()
	}
	return err
}

func (s *selection) newScan() seam.Scan {
	s.samples = make([][]promql.FPoint, len(s.ids))
	s.held.Store(0)
	span := s.span()
	return seam.Scan{Series: s.ids, Span: func(int) point.Span { return span }, Skip: s.miss}
}

// readPoints keeps the points that the engine will look at, as they are.
func (s *selection) readPoints(ctx context.Context, summable bool) error {
	instant := s.site.plain() && s.site.matrix == nil
	ranged := s.site != nil && s.site.matrix != nil
	var tied atomic.Bool
	scan := s.newScan()
	scan.Plan = func(i int, head *seam.Head, span point.Span) ([]seam.Piece, error) {
		gone := head.RolledUp(span)
		if s.miss(gone) {
			return []seam.Piece{{Span: span}}, nil
		} else if summable {
			return nil, errConsiderRollups
		}
		return nil, fault.Invalidf("series %s: from %s to %s only rollups remain, and %s needs the points; start the range later, or use avg_over_time, rate or the like",
			s.ids[i], point.FormatTime(gone.From), point.FormatTime(gone.To), s.site.subject())
	}
	scan.Admit = func(e seam.Estimate) error {
		switch wanted := int64(float64(e.Points) * s.share()); {
		case summable && e.Points > s.PointBudget:
			return errConsiderRollups
		case summable && (e.Points > min(s.room, manyPoints) || s.summariseAll):
			return errSummarisePoints
		case wanted > s.room:
			return s.tooManyHeld(wanted)
		}
		return s.checkReads(e.Points)
	}
	scan.Visit = func(i int, points []point.Point) (int, error) {
		if ranged {
			points = dropStale(points)
		}
		kept, ties := s.samples[i], false
		if !instant && s.share() == 1 {
			kept = slices.Grow(kept, len(points))
		}
		s.runs(points, func(run []point.Point) {
			if instant {
				run = run[len(run)-1:]
			}
			for _, p := range run {
				if sample, n := sampleOf(p), len(kept); n > 0 && kept[n-1].T == sample.T {
					kept[n-1], ties = sample, true
				} else {
					kept = append(kept, sample)
				}
			}
		})
		held := s.held.Add(int64(len(kept) - len(s.samples[i])))
		s.samples[i] = kept
		ties = ties && ranged
		switch {
		case summable && (ties || held > s.room):
			return 0, errSummarisePoints
		case held > s.room:
			return 0, s.tooManyHeld(held)
		case ties:
			tied.Store(true)
		}
		return 0, s.run.hold(held)
	}
	err := s.Run(ctx, scan)
	if tied.Load() {
		s.notes = append(s.notes, fmt.Errorf("approximate: %s has points that share a millisecond, and %s sees only the last of them", s.name(), s.site.subject()))
	}
	return err
}

func (s *selection) name() string {
	if s.site == nil {
		return "a selector"
	}
	if s.site.selector.Name != "" {
		return s.site.selector.Name
	}
	return fmt.Sprintf("%.200s", promparse.SelectorText(s.site.selector.LabelMatchers))
}

func (s *selection) tooManyHeld(samples int64) error {
	return fault.Newf(fault.ErrTooLarge, "%s: %s would hold %d samples or more, and there is room for %d; select fewer series, shorten the range or lengthen the step",
		s.name(), s.site.subject(), samples, s.room)
}

func (s *selection) checkReads(reads int64) error {
	if reads <= s.ReadBudget {
		return nil
	}
	cure := "select fewer series or shorten the range"
	if _, summable := s.site.function(); summable && len(s.RollupSteps()) == 0 {
		cure += ", or give the store rollups"
	}
	return fault.Newf(fault.ErrTooLarge, "%s: the query would read about %d points and may read %d; %s", s.name(), reads, s.ReadBudget, cure)
}
