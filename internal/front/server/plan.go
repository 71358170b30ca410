package server

import (
	"bufio"
	"context"
	"errors"
	"io"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/front/api/planapi"
	"github.com/redoubt/redoubt/plan"
)

// Planner is what the plan routes stand on.
type Planner struct {
	// Redis is where samples are weighed, in keys that start with Prefix.
	Redis  redis.UniversalClient
	Prefix string
}

type (
	measureSeriesInput struct {
		Exchange
		planapi.Series
		planapi.SeriesSample
	}
	measureGraphInput struct {
		Exchange
		planapi.Graph
		planapi.GraphSample
	}
	measureBlocklistInput struct {
		Exchange
		planapi.Blocklist
		planapi.BlocklistSample
	}
)

func planOp(id, method, path, summary string) huma.Operation {
	return huma.Operation{OperationID: "plan-" + id, Method: method, Path: "/v1/plan/" + path, Summary: summary, Tags: []string{"plan"}}
}

func (s *Server) addPlanRoutes() {
	// Two samples at once would each be the other's noise.
	measuring := new(sync.Mutex)
	addForecastRoutes(s, measuring, "series", "time series", func(in *measureSeriesInput) (*Exchange, planapi.Series, planapi.SeriesSample) {
		return &in.Exchange, in.Series, in.SeriesSample
	})
	addForecastRoutes(s, measuring, "graph", "a follow graph", func(in *measureGraphInput) (*Exchange, planapi.Graph, planapi.GraphSample) {
		return &in.Exchange, in.Graph, in.GraphSample
	})
	addForecastRoutes(s, measuring, "blocklist", "a blocklist", func(in *measureBlocklistInput) (*Exchange, planapi.Blocklist, planapi.BlocklistSample) {
		return &in.Exchange, in.Blocklist, in.BlocklistSample
	})
	route(s, planOp("choose", get, "choose", "Choose between Redis and SQL"),
		func(_ context.Context, in *planapi.Choose) (plan.Choice, error) { return in.Answer() })
}

// addForecastRoutes adds a GET that calculates, and a POST that measures.
func addForecastRoutes[In, Options any, W planapi.Workload[Options]](s *Server, measuring *sync.Mutex, name, what string, parts func(*In) (*Exchange, W, Options)) {
	planner := s.config.Planner
	route(s, planOp(name, get, name, "Forecast the memory and cost of "+what),
		func(_ context.Context, in *W) (plan.Forecast, error) { return (*in).Forecast(planner.Prefix) })

	measure := planOp("measure-"+name, post, name, "The same, after weighing a sample: generated, or from the file in the body")
	untimedRoute(s, measure, func(ctx context.Context, in *In) (plan.Forecast, error) {
		exchange, workload, options := parts(in)
		file, err := exchange.optionalFile()
		if err != nil {
			return plan.Forecast{}, err
		}
		defer exchange.allowAnyTime()()
		return workload.Measure(ctx, planner.Prefix, options, planapi.Lab{File: file, Connect: func(use func(redis.UniversalClient) error) error {
			if !measuring.TryLock() {
				return fault.TryAgainf("another sample is being weighed; try again when that is done")
			}
			defer measuring.Unlock()
			return use(planner.Redis)
		}})
	})
	s.describeBody(measure, optional, fileContent(bytesType))
}

// optionalFile is boundedFile that gives nil for an empty body.
func (e *Exchange) optionalFile() (io.Reader, error) {
	file, err := e.boundedFile()
	if err != nil {
		return nil, err
	}
	body := bufio.NewReader(file.Open())
	if _, err := body.Peek(1); errors.Is(err, io.EOF) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return body, nil
}
