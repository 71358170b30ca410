package server

import (
	"context"

	"github.com/danielgtaylor/huma/v2"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/reach"
	"github.com/redoubt/redoubt/internal/front/api"
	"github.com/redoubt/redoubt/internal/front/api/blocklistapi"
	"github.com/redoubt/redoubt/internal/front/auth"
)

const maxCheckBatch = 10_000

// InList, embedded in an input, names the list of a block route.
type InList struct {
	List string `path:"list" doc:"The list; default needs no creating" example:"default"`
}

type (
	listBodyInput struct {
		InList
		Exchange
	}
	listInfoInput struct {
		InList
		api.Measure
	}
	dropListInput struct {
		InList
		blocklistapi.Dropping
	}
	moveInput struct {
		InList
		Exchange
		blocklist.MoveOptions
	}
	changeInput struct {
		InList
		Exchange
		Key   string `header:"Idempotency-Key" doc:"Makes the change safe to repeat, for as long as it is in the history"`
		Force bool   `query:"force" doc:"The same as force in the body"`
	}
	checkInput struct {
		InList
		Kind   string   `query:"kind" required:"true" doc:"ip, user or device"`
		Values []string `query:"value,explode" required:"true" doc:"An address or an id; repeat it for more"`
	}
	entriesInput struct {
		InList
		blocklist.Filter
		api.Page
	}
	filterInput struct {
		InList
		blocklist.Filter
	}
	hitsInput struct {
		InList
		blocklist.HitsQuery
	}
	historyInput struct {
		InList
		blocklistapi.Subject
		api.Page
	}
	listImportInput struct {
		InList
		Exchange
		blocklistapi.Import
	}
)

func blockOp(id, method, path, summary string) huma.Operation {
	return huma.Operation{OperationID: "block-" + id, Method: method, Path: "/v1/block" + path, Summary: summary, Tags: []string{"block"}}
}

// addBlockRoutes gives each block command but adopt the route of the same name.
func (s *Server) addBlockRoutes() {
	service := s.config.Block

	route(s, blockOp("lists", get, "", "List the lists"),
		func(ctx context.Context, _ *struct{}) (blocklistapi.Lists, error) {
			all, err := service.Lists(ctx)
			all.Lists = reach.Of(ctx).Filter(reach.Block, all.Lists)
			return all, err
		})
	route(s, blockOp("info", get, "/{list}", "Describe a list, and the gate's mirror of it"),
		func(ctx context.Context, in *listInfoInput) (blocklistapi.ListInfo, error) {
			return service.Info(ctx, in.List, in.Memory)
		})
	route(s, blockOp("drop", del, "/{list}", "Remove a list and its entries"),
		func(ctx context.Context, in *dropListInput) (api.Dropped, error) {
			return service.Drop(ctx, in.List, in.Dropping)
		})
	route(s, blockOp("list", get, "/{list}/list", "List entries"),
		func(ctx context.Context, in *entriesInput) (blocklistapi.Listing, error) {
			return service.List(ctx, in.List, in.Filter, in.Page)
		})
	route(s, blockOp("count", get, "/{list}/count", "Count entries"),
		func(ctx context.Context, in *filterInput) (blocklistapi.Counted, error) {
			return service.Count(ctx, in.List, in.Filter)
		})
	route(s, blockOp("history", get, "/{list}/history", "List who changed what, when and why"),
		func(ctx context.Context, in *historyInput) (blocklistapi.History, error) {
			return service.History(ctx, in.List, in.Subject, in.Page)
		})
	route(s, blockOp("hits", get, "/{list}/hits", "List the bans that have denied the most visitors"),
		func(ctx context.Context, in *hitsInput) (blocklistapi.HitsReport, error) {
			return service.Hits(ctx, in.List, in.HitsQuery)
		})
	longRoute(s, blockOp("verify", post, "/{list}/verify", "Compare a list's copies, and repair them"),
		func(ctx context.Context, in *listBodyInput) (blocklistapi.Verified, error) {
			return service.Verify(ctx, in.List)
		})
	longRoute(s, blockOp("sync", post, "/{list}/sync", "Verify a list, and accept what cannot be repaired"),
		func(ctx context.Context, in *listBodyInput) (blocklistapi.Verified, error) {
			return service.Sync(ctx, in.List)
		})
	longRoute(s, blockOp("move-to-sql", post, "/{list}/move-to-sql", "Make SQL the authority of a list that Redis holds alone"),
		func(ctx context.Context, in *moveInput) (blocklistapi.Moved, error) {
			return service.MoveToSQL(ctx, in.List, in.MoveOptions)
		})
	route(s, blockOp("check", get, "/{list}/check", "Say whether values are blocked, and why"), s.checkQueried)
	objectRoute(s, blockOp("check-many", post, "/{list}/check", "The same, for up to 10,000 values"), required, s.checkPosted)
	objectRoute(s, blockOp("create", put, "/{list}", "Create a list"), optional,
		func(ctx context.Context, in *listBodyInput, settings blocklist.Settings) (blocklistapi.ListInfo, error) {
			return service.Create(ctx, in.List, settings)
		})

	s.addChangeRoute("add", "Ban a value", blocklist.Ban)
	s.addChangeRoute("allow", "Allow a value, whatever bans cover it", blocklist.Allow)
	s.addChangeRoute("remove", "Lift a ban or an allowance", blocklist.Remove)
	publishingRoute(s, blockOp("import", post, "/{list}/import", "Import a list of up to 1 GiB, plain or gzipped"),
		fileContent(bytesType), s.importList)

	s.addListExportRoute()
}

func (s *Server) addChangeRoute(name, summary string, action blocklist.Action) {
	publishingRoute(s, blockOp(name, post, "/{list}/"+name, summary), jsonContent(schemaOf[blocklistapi.Change](s.api)),
		func(ctx context.Context, in *changeInput) (blocklistapi.Changed, error) {
			change, err := readObject[blocklistapi.Change](&in.Exchange, required)
			if err != nil {
				return blocklistapi.Changed{}, err
			}
			change.Force = change.Force || in.Force
			ctx, cancel := context.WithTimeout(ctx, requestTimeout)
			defer cancel()
			return s.config.Block.Change(ctx, in.List, action, in.Key, change)
		})
}

func (s *Server) checkQueried(ctx context.Context, in *checkInput) (blocklistapi.Checked, error) {
	check := blocklistapi.Check{Kind: in.Kind}
	for _, value := range in.Values {
		check.Values = append(check.Values, blocklistapi.Value(value))
	}
	return s.config.Block.Check(ctx, in.List, check)
}

func (s *Server) checkPosted(ctx context.Context, in *listBodyInput, check blocklistapi.Check) (blocklistapi.Checked, error) {
	if len(check.Values) > maxCheckBatch {
		return blocklistapi.Checked{}, fault.Newf(fault.ErrTooLarge, "a check takes up to %d values, and this has %d; split it", maxCheckBatch, len(check.Values))
	}
	return s.config.Block.Check(ctx, in.List, check)
}

func (s *Server) importList(ctx context.Context, in *listImportInput) (blocklistapi.Loaded, error) {
	file, err := in.boundedFile()
	if err != nil {
		return blocklistapi.Loaded{}, err
	}
	defer in.allowAnyTime()()
	_, mayNotRead := s.identify(in.r, auth.Secret(in.r), auth.Read)
	in.HideEntries = mayNotRead != nil
	return s.config.Block.Import(ctx, in.List, in.Import, file)
}
