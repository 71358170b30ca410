package server

import (
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/front/api"
)

const (
	// maxTransfers is few, since one may hold a whole list or graph in memory.
	maxTransfers = 4
	// maxListings bounds the reads whose size is not known until they are done.
	maxListings = 32
	// itemBytes is what an item of a list's or a graph's page takes while it is read.
	itemBytes = 256
)

// processors is how many the process had before any spare ones.
var processors = sync.OnceValue(func() int { return runtime.GOMAXPROCS(0) })

// addSpareProcessors lets the system wake the gate at once. With all of Go's processors
// busy, it would wait for Go's own scheduler, which takes tens of milliseconds.
func addSpareProcessors() {
	const spare = 2
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(processors() + spare)
	}
}

// slotsOf returns nil for an operation that is cheap, or that must never wait
// behind others, as a ban must not.
func (s *Server) slotsOf(op *huma.Operation) *api.Slots {
	store, name, _ := strings.Cut(op.OperationID, "-")
	switch {
	case slices.Contains([]string{"import", "export", "adopt", "migrate", "rename", "subscribe", "refresh", "remove-source", "move-to-sql"}, name):
		return s.transfers
	case store == "series" && slices.Contains([]string{"query", "latest", "count", "list", "labels", "label-values"}, name):
		return s.config.Queries
	case name == "mutuals", name == "common", strings.HasPrefix(name, "followees-who-follow"):
		return s.listings
	}
	return nil
}

// holdPage charges a request for the page that it asks of a list or a graph.
func holdPage(ctx huma.Context, next func(huma.Context)) {
	items, _ := strconv.Atoi(ctx.Query("limit")) // The handler refuses what is no number.
	if ctx.Param("store") == "" {
		if err := budget.Of(ctx.Context()).Hold(itemBytes * min(max(items, 0), blocklist.MaxPage)); err != nil {
			_, w := humago.Unwrap(ctx)
			failureOf(err).write(w)
			return
		}
	}
	next(ctx)
}

func (s *Server) takeSlot(ctx huma.Context, next func(huma.Context)) {
	if slots := s.slotsOf(ctx.Operation()); slots != nil {
		if err := slots.Take(ctx.Context()); err != nil {
			_, w := humago.Unwrap(ctx)
			failureOf(err).write(w)
			return
		}
		release := sync.OnceFunc(slots.Release)
		defer release()
		if slots == s.config.Queries {
			ctx = releasingContext{ctx, release}
		}
	}
	next(ctx)
}

// releasingContext frees a slot as the reply starts, so that a caller who stops reading does
// not keep it. The reply's memory stays charged.
type releasingContext struct {
	humaContext
	release func()
}

// humaContext can be embedded, although it has a method named Context.
type humaContext = huma.Context

func (c releasingContext) SetStatus(status int) {
	c.release()
	c.humaContext.SetStatus(status)
}

// Unwrap is for [humago.Unwrap].
func (c releasingContext) Unwrap() huma.Context { return c.humaContext }
