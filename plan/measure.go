package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/amount"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/redisx"
)

// Sampling says what to weigh. The zero value generates 100,000 items.
//
// A sample goes into keys that start with PREFIX:plan: and a random word. They are
// removed before the call returns, even if its context has ended. If the process is
// killed, a later measurement removes them.
type Sampling struct {
	// Items is about how many to load, from 1,000 to 1,000,000.
	Items int
	// File, if not nil, has the items, in any form that the store imports. Up to ten
	// million are read. FileName is for messages, and for a table's file label.
	File     io.Reader
	FileName string
	// These overrule what would be worked out from a file, as the import commands' flags do.
	Zone                                         *time.Location    // for all; nil is UTC
	TimeColumn, TimeFormat                       string            // for series and graphs
	Format, Decimal                              string            // for series
	Labels                                       map[string]string // for series
	LabelColumns, ValueColumns                   []string          // for series
	FollowerColumn, FolloweeColumn, ActionColumn string            // for graphs
	Header, Follower                             string            // for graphs
	Column                                       string            // for blocklists
	// Progress, if not nil, hears of each layout, structure or authority as its turn comes.
	Progress func(name string, done, total int)
}

// Measurement is the weight of a sample.
type Measurement struct {
	Items int `json:"items"`
	// Bytes is by how much used_memory fell when the sample was removed, over all
	// primaries. ModelBytes is what the arithmetic expected.
	Bytes      float64 `json:"bytes"`
	ModelBytes float64 `json:"model_bytes"`
	// NoiseBytes is about how far other traffic may have moved the reading, and Noisy
	// is set if that is over 3% of it.
	NoiseBytes float64 `json:"noise_bytes"`
	Noisy      bool    `json:"noisy"`
	// Applied is false if the reading was too noisy or too small to correct the forecast.
	Applied bool `json:"applied"`

	objects, mostPerObject float64
}

func (s Sampling) resolve() (Sampling, error) {
	s.Items = cmp.Or(s.Items, 100_000)
	if s.Items < 1000 || s.Items > 1_000_000 {
		return s, fault.Invalidf("a sample cannot have %d items; give 1,000 to 1,000,000", s.Items)
	}
	return s, nil
}

// sampleEpoch is when generated data begins. Only the size of its times matters.
var sampleEpoch = time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)

// newRandom is seeded, so that the same question has the same answer.
func newRandom() *rand.Rand { return rand.New(rand.NewPCG(0x706c616e, 0)) }

// findings is what reading and weighing a sample have shown.
type findings struct {
	// fromFile names the sample's file, if it has one.
	fromFile string
	// measured and refused are by the name of a trial. The latter says why the server
	// cannot run it.
	measured map[string]*Measurement
	refused  map[string]string
	notes    []string
}

func (f *findings) notef(format string, args ...any) {
	f.notes = append(f.notes, fmt.Sprintf(format, args...))
}

// rowLimit ends the reading of a file that is long, or no longer wanted.
type rowLimit struct {
	ctx  context.Context
	rows int
}

var errEnoughRows = errors.New("enough rows")

func (l *rowLimit) count(rows int) error {
	const mostRows = 10_000_000
	l.rows += rows
	if l.rows >= mostRows {
		return errEnoughRows
	}
	return l.ctx.Err()
}

// conclude takes the outcome of reading a file, which held so many items.
func (f *findings) conclude(s Sampling, err error, items int, plural string, notes []string) error {
	f.fromFile = filepath.Base(cmp.Or(s.FileName, "the file"))
	if err != nil && !errors.Is(err, errEnoughRows) {
		return fmt.Errorf("%s: %w", f.fromFile, err)
	} else if items == 0 {
		return fault.Invalidf("%s has no %s; give one that has, or none to measure generated data", f.fromFile, plural)
	}
	for _, note := range notes {
		f.notef("In %s, %s.", f.fromFile, strings.TrimSuffix(note, "."))
	}
	return nil
}

func (f *findings) noteBadLines(count int) {
	if count > 0 {
		f.notef("Left out of the sample: %s that could not be read.", amount.About(float64(count), "line"))
	}
}

// trial is a sample in one form.
type trial struct {
	name  string
	items int
	model footprint
	// mostPerObject, if set, bounds the correction. It is for a sample of so few objects
	// that most of the model's error is in their contents.
	mostPerObject float64
	load          func(context.Context) error
}

// finishing runs a short step to its end even if ctx ends meanwhile, since a write
// that was given up on could land after the scratch keys have been removed.
func finishing(ctx context.Context, step func(context.Context) error) error {
	if ctx.Err() != nil {
		return redisx.Interrupted(ctx)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*patience)
	defer cancel()
	return step(ctx)
}

// measure runs the trials that prepare returns, one at a time.
func (f *findings) measure(ctx context.Context, client redis.UniversalClient, h Hosting, s Sampling, prepare func(context.Context, *scratch) ([]trial, error)) (err error) {
	sc, err := newScratch(ctx, client, h.Prefix)
	if err != nil {
		return err
	}
	trials, err := prepare(ctx, sc)
	if err != nil {
		return err
	}
	var largest float64
	for _, t := range trials {
		largest = max(largest, t.model.bytes)
	}
	if err := sc.checkRoom(ctx, largest); err != nil {
		return err
	}
	release, err := sc.claim(ctx)
	defer func() {
		if left := release(); left != nil {
			err = errors.Join(err, left)
		} else if err != nil {
			err = fmt.Errorf("%w; the sample has been removed", err)
		}
	}()
	if err != nil {
		return err
	}
	f.measured = map[string]*Measurement{}
	for i, t := range trials {
		if s.Progress != nil {
			s.Progress(t.name, i, len(trials))
		}
		if err := t.load(ctx); err != nil {
			return fmt.Errorf("loading the sample as %s: %w", t.name, err)
		}
		bytes, noise, err := sc.weighByRemoving(ctx)
		if err != nil {
			return fmt.Errorf("weighing the sample as %s: %w", t.name, err)
		}
		f.record(t, bytes, noise)
	}
	return nil
}

func (f *findings) record(t trial, bytes, noise float64) {
	// Even an idle server's used_memory is uncertain by a kilobyte or so.
	const leastBytes, noisyShare, uselessShare = 16e3, 0.03, 0.15
	m := &Measurement{Items: t.items, Bytes: bytes, ModelBytes: math.Round(t.model.bytes), NoiseBytes: noise, objects: t.model.objects}
	m.mostPerObject = cmp.Or(t.mostPerObject, math.Inf(1))
	m.Noisy = noise > noisyShare*max(bytes, leastBytes)
	m.Applied = min(bytes, t.model.bytes) >= leastBytes && noise <= uselessShare*bytes
	f.measured[t.name] = m
	if m.Noisy {
		outcome := "it was not used"
		if m.Applied {
			outcome = "the forecast may be off by " + amount.Share(math.Round(100*noise/bytes)/100)
		}
		f.notef("Other traffic made the reading of %s noisy, by about %s, so %s. Measure on a quiet server of the same version.", t.name, amount.Bytes(noise), outcome)
	} else if !m.Applied {
		f.notef("As %s the sample is too small to weigh, so only its contents went into the forecast.", t.name)
	}
}
