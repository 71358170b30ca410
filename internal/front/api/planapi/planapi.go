// Package planapi is the planner's requests as people spell them.
package planapi

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/amount"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/plan"
)

// Hosting is part of every request.
type Hosting struct {
	Headroom  string `query:"headroom" value:"factor" doc:"Room for fragmentation and forks: 1.3 to 1.5 is usual (default 1.4)"`
	Replicas  string `query:"replicas" value:"N" doc:"Replicas of each primary (default 1)"`
	NodeSize  string `query:"node-size" value:"size" doc:"The memory of one server (default 16GiB)"`
	Price     string `query:"price" value:"sum" doc:"What a GB of memory costs you a month (default 10)"`
	NodePrice string `query:"node-price" value:"sum" doc:"What a server costs a month, to pay for whole nodes instead"`
}

// Measuring is what all requests to measure have.
type Measuring struct {
	Sample string `query:"sample" value:"N" doc:"How many items to weigh (default 100,000)"`
}

// Lab is where and what to measure.
type Lab struct {
	// Connect calls use with a client. It is called only for a request that is valid.
	Connect func(use func(redis.UniversalClient) error) error
	// File may be nil.
	File     io.Reader
	FileName string
	Progress func(name string, done, total int)
}

// Workload is a request for a forecast. Options is what it takes to measure one.
type Workload[Options any] interface {
	// Forecast is for keys that start with prefix.
	Forecast(prefix string) (plan.Forecast, error)
	Measure(ctx context.Context, prefix string, options Options, lab Lab) (plan.Forecast, error)
}

// reader keeps the first error in reading a request.
type reader struct{ err error }

// read gives zero for a field that was left out. The planner takes zero for its
// default, so that cannot be asked for.
func read[T int64 | float64 | time.Duration](r *reader, flag, text string, parse func(string) (T, error)) T {
	if text == "" {
		return 0
	}
	value, err := parse(text)
	if err == nil && value == 0 {
		err = fault.Invalidf("it must be above zero")
	}
	r.fail(flag, err)
	return value
}

func (r *reader) fail(flag string, err error) {
	if err != nil && r.err == nil {
		r.err = fmt.Errorf("--%s: %w", flag, err)
	}
}

// word reads one of a fixed set, in any letter case. The planner refuses others.
func word[T ~string](text string) T { return T(strings.ToLower(strings.TrimSpace(text))) }

func (h Hosting) read(r *reader, prefix string) plan.Hosting {
	hosting := plan.Hosting{
		Headroom:  read(r, "headroom", h.Headroom, amount.ParseNumber),
		NodeBytes: read(r, "node-size", h.NodeSize, amount.ParseBytes),
		Price:     read(r, "price", h.Price, amount.ParseNumber),
		NodePrice: read(r, "node-price", h.NodePrice, amount.ParseNumber),
		Prefix:    prefix,
	}
	if h.Replicas != "" {
		replicas, err := amount.ParseCount(h.Replicas)
		r.fail("replicas", err)
		hosting.Copies = int(replicas) + 1
	}
	return hosting
}

// estimator is the planner's two calls for one kind of workload.
type estimator[W any] struct {
	forecast func(W, plan.Hosting) (plan.Forecast, error)
	measure  func(context.Context, redis.UniversalClient, W, plan.Hosting, plan.Sampling) (plan.Forecast, error)

	reader
	workload W
	hosting  plan.Hosting
}

func (e *estimator[W]) calculate() (plan.Forecast, error) {
	if e.err != nil {
		return plan.Forecast{}, e.err
	}
	return e.forecast(e.workload, e.hosting)
}

func (e *estimator[W]) weigh(ctx context.Context, m Measuring, s plan.Sampling, lab Lab) (plan.Forecast, error) {
	s.Items = int(read(&e.reader, "sample", m.Sample, amount.ParseCount))
	s.File, s.FileName, s.Progress = lab.File, lab.FileName, lab.Progress
	f, err := e.calculate()
	if err == nil {
		err = lab.Connect(func(client redis.UniversalClient) (err error) {
			f, err = e.measure(ctx, client, e.workload, e.hosting, s)
			return err
		})
	}
	return f, err
}
