package server

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"slices"
	"strconv"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/reach"
	"github.com/redoubt/redoubt/internal/front/api"
	"github.com/redoubt/redoubt/internal/front/api/seriesapi"
	"github.com/redoubt/redoubt/series"
)

// InStore, embedded in an input, names the store of a series route.
type InStore struct {
	Store string `path:"store" doc:"The store; default needs no creating" example:"default"`
}

type (
	bodyInput struct {
		InStore
		Exchange
	}
	writeInput struct {
		InStore
		Exchange
		Key string `header:"Idempotency-Key" doc:"Makes the write safe to repeat for ten minutes; every point then needs an absolute time"`
	}
	importInput struct {
		InStore
		Exchange
		seriesapi.ImportOptions
	}
	exportInput struct {
		InStore
		Exchange
		seriesapi.Export
	}
	queryInput struct {
		InStore
		seriesapi.Query
	}
	listInput struct {
		InStore
		seriesapi.List
	}
	scopeInput struct {
		InStore
		seriesapi.Scope
	}
	deleteInput struct {
		InStore
		Exchange
		seriesapi.Delete
	}
	alterInput struct {
		InStore
		Exchange
		series.AlterOptions
	}
	labelInput struct {
		InStore
		seriesapi.Scope
		Label string `path:"label" doc:"The label; the values of __name__ are the series' names"`
	}
	latestInput struct {
		InStore
		Selector string `query:"selector" doc:"A Prometheus selector; the default is every series"`
	}
)

const get, put, patch, post, del = http.MethodGet, http.MethodPut, http.MethodPatch, http.MethodPost, http.MethodDelete

func seriesOp(id, method, path, summary string) huma.Operation {
	return huma.Operation{OperationID: "series-" + id, Method: method, Path: "/v1/series" + path, Summary: summary, Tags: []string{"series"}}
}

// addSeriesRoutes gives each series command the route of the same name.
func (s *Server) addSeriesRoutes() {
	service := s.config.Series

	route(s, seriesOp("stores", get, "", "List the stores"),
		func(ctx context.Context, _ *struct{}) (seriesapi.Stores, error) {
			all, err := service().Stores(ctx)
			all.Stores = reach.Of(ctx).Filter(reach.Series, all.Stores)
			return all, err
		})
	route(s, seriesOp("info", get, "/{store}", "Describe a store"),
		func(ctx context.Context, in *InStore) (seriesapi.Info, error) { return service().Info(ctx, in.Store) })
	route(s, seriesOp("drop", del, "/{store}", "Remove a store and all its points"),
		func(ctx context.Context, in *InStore) (api.Dropped, error) {
			return service().Drop(ctx, in.Store)
		})
	route(s, seriesOp("accept", post, "/{store}/accept", "Accept that Redis has lost a store, which ends its damage alert"),
		func(ctx context.Context, in *InStore) (api.Accepted, error) {
			return service().AcceptLoss(ctx, in.Store)
		})
	route(s, seriesOp("flush", post, "/{store}/flush", "Fold the log into the layout"),
		func(ctx context.Context, in *InStore) (seriesapi.Flushed, error) {
			return service().Flush(ctx, in.Store)
		})
	route(s, seriesOp("query", get, "/{store}/query", "Read points, or buckets of them"), s.queryPoints)
	route(s, seriesOp("latest", get, "/{store}/latest", "Read each series' last point"),
		func(ctx context.Context, in *latestInput) (seriesapi.Latest, error) {
			return service().Latest(ctx, in.Store, in.Selector)
		})
	route(s, seriesOp("count", get, "/{store}/count", "Count points"),
		func(ctx context.Context, in *scopeInput) (seriesapi.Count, error) {
			return service().Count(ctx, in.Store, in.Scope)
		})
	route(s, seriesOp("list", get, "/{store}/list", "List series"),
		func(ctx context.Context, in *listInput) (seriesapi.Listing, error) {
			return service().List(ctx, in.Store, in.List)
		})
	route(s, seriesOp("labels", get, "/{store}/labels", "List label names"),
		func(ctx context.Context, in *scopeInput) (seriesapi.LabelNames, error) {
			return service().LabelNames(ctx, in.Store, in.Scope)
		})
	route(s, seriesOp("label-values", get, "/{store}/labels/{label}", "List a label's values"),
		func(ctx context.Context, in *labelInput) (seriesapi.LabelValues, error) {
			return service().LabelValues(ctx, in.Store, in.Label, in.Scope)
		})
	route(s, seriesOp("delete", post, "/{store}/delete", "Delete points"),
		func(ctx context.Context, in *deleteInput) (seriesapi.Deleted, error) {
			if err := in.refuseBody(); err != nil {
				return seriesapi.Deleted{}, err
			}
			return service().Delete(ctx, in.Store, in.Delete)
		})

	objectRoute(s, seriesOp("create", put, "/{store}", "Create a store"), optional,
		func(ctx context.Context, in *bodyInput, changes seriesapi.Changes) (seriesapi.Configured, error) {
			return service().Create(ctx, in.Store, changes)
		})
	// An alter needs a body, and it is the service that says what to put in one.
	alter := seriesOp("alter", patch, "/{store}", "Change a store's settings")
	objectRoute(s, alter, optional,
		func(ctx context.Context, in *alterInput, changes seriesapi.Changes) (seriesapi.Altered, error) {
			return service().Alter(ctx, in.Store, changes, in.AlterOptions)
		})
	s.describeBody(alter, required, jsonContent(schemaOf[seriesapi.Changes](s.api)))

	write, point := seriesOp("write", post, "/{store}/write", "Write points"), schemaOf[seriesapi.NewPoint](s.api)
	route(s, write, s.writePoints)
	s.describeBody(write, required, jsonContent(&huma.Schema{OneOf: []*huma.Schema{{Type: huma.TypeArray, Items: point}, point}}))

	load := seriesOp("import", post, "/{store}/import", "Import CSV, TSV, JSON Lines, line protocol or a dump")
	untimedRoute(s, load, s.importPoints)
	s.describeBody(load, required, fileContent(bytesType))

	exportRoute(s, seriesOp("export", get, "/{store}/export", "Export points exactly"), s.exportPoints,
		&huma.Response{
			Description: "The points", Content: fileContent(csvType, jsonLinesType, bytesType),
			Headers: map[string]*huma.Param{leftOutHeader: {
				Description: "How many series have history in the range that only rollups hold, and only a dump carries", Schema: &huma.Schema{Type: huma.TypeInteger},
			}},
		})
}

// requireSeries refuses the series routes until their stores are open.
func (s *Server) requireSeries(ctx huma.Context, next func(huma.Context)) {
	if slices.Contains(ctx.Operation().Tags, "series") && s.config.Series() == nil {
		_, w := humago.Unwrap(ctx)
		failureOf(errSeriesUnopened).write(w)
		return
	}
	next(ctx)
}

var errSeriesUnopened = fault.TryAgainf("the series stores are not open, since Redis has not been usable since the server started; see the server's log")

// maxAnswer bounds a reply whatever the store's point budget, since its JSON is
// built in memory that all callers share.
const maxAnswer = 1_000_000

func (s *Server) queryPoints(ctx context.Context, in *queryInput) (seriesapi.Answer, error) {
	answer, err := s.config.Series().Query(ctx, in.Store, in.Query)
	if size := answer.Size(); size > maxAnswer {
		return seriesapi.Answer{}, fault.Newf(fault.ErrTooLarge,
			"the answer has %d values and a reply holds %d; page with a smaller --limit and --cursor, summarise with --max-points or a longer --step, or use export", size, maxAnswer)
	}
	return answer, err
}

func (s *Server) writePoints(ctx context.Context, in *writeInput) (seriesapi.Written, error) {
	return s.config.Series().Write(ctx, in.Store, in.Key, readList[seriesapi.NewPoint](&in.Exchange, "point"))
}

func (s *Server) importPoints(ctx context.Context, in *importInput) (seriesapi.Imported, error) {
	body, err := in.fileBody()
	if err != nil {
		return seriesapi.Imported{}, err
	}
	defer body.extendWrite()
	source := api.File{Open: func() io.ReadCloser { return io.NopCloser(body) }}
	return s.config.Series().Import(ctx, in.Store, in.ImportOptions, source)
}

func (s *Server) exportPoints(ctx context.Context, in *exportInput) {
	mediaType := cmp.Or(map[string]string{"jsonl": jsonLinesType, seriesapi.DumpFormat: bytesType}[in.Format], csvType)
	in.LeftOut = func(count int, _ series.Span) { in.w.Header().Set(leftOutHeader, strconv.Itoa(count)) }
	s.sendFile(ctx, "series-export", in.Exchange, mediaType, func(w io.Writer) error {
		_, err := s.config.Series().Export(ctx, in.Store, in.Export, w)
		return err
	})
}
