// Package bouncer serves the routes of CrowdSec's local API that its bouncers call.
// docs/reference/firewalls.md is the contract.
package bouncer

import (
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"time"

	"golang.org/x/time/rate"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/blocklist/banledger"
)

// KeyHeader holds a bouncer's token.
const KeyHeader = "X-Api-Key"

// Mirrors is the gate's. They remember a list that Redis has lost, even across a restart.
type Mirrors interface {
	// Of returns nil if a list has no mirror.
	Of(list string) *blocklist.Mirror
	// Doubt returns why Redis's word on a list is not to be taken, if it is not.
	Doubt(list string) error
}

// Handler answers for the lists of one DB.
type Handler struct {
	db         *blocklist.DB
	ledgers    banledger.Keeper
	cursors    *cursors
	mirrors    Mirrors
	logger     *slog.Logger
	logFailure rate.Sometimes
}

// New returns a Handler.
func New(db *blocklist.DB, mirrors Mirrors, logger *slog.Logger) *Handler {
	ledgers := banledger.KeeperOf(db)
	return &Handler{
		db: db, ledgers: ledgers, cursors: &cursors{stored: ledgers, seen: map[cursorID]string{}}, mirrors: mirrors, logger: logger,
		logFailure: rate.Sometimes{Interval: 10 * time.Second},
	}
}

// Request is one whose caller may read List.
type Request struct {
	*http.Request
	List string
}

// Route is served at Path for the default list, and under /lists/LIST for any.
type Route struct {
	Method, Path, Summary string
	Serve                 func(http.ResponseWriter, Request)
}

// Routes returns them all.
func (h *Handler) Routes() []Route {
	return []Route{
		{http.MethodGet, "/v1/decisions", "Look up the bans of an address, or list bans", h.serve(h.decisions)},
		{http.MethodGet, "/v1/decisions/stream", "List what has been banned and lifted since the last poll", h.serve(h.stream)},
		{http.MethodPost, "/v1/usage-metrics", "Accept a bouncer's metrics, and discard them", h.serve(discardMetrics)},
	}
}

// serve is for a handler that returns an error only if it has written nothing.
func (h *Handler) serve(handle func(http.ResponseWriter, Request) error) func(http.ResponseWriter, Request) {
	return func(w http.ResponseWriter, r Request) {
		err := handle(w, r)
		if err == nil {
			return
		}
		if fault.Classify(err).HTTPStatus >= http.StatusInternalServerError && r.Context().Err() == nil {
			h.logFailure.Do(func() { h.logger.Error("a bouncer cannot be answered", "list", r.List, "error", err) })
		}
		Refuse(w, err)
	}
}

// Refuse writes an error as CrowdSec does, which answers 403 to an unknown key.
func Refuse(w http.ResponseWriter, err error) {
	status := fault.Classify(err).HTTPStatus
	if errors.Is(err, fault.ErrUnauthenticated) {
		status, err = http.StatusForbidden, errors.New("access forbidden; send a token that has the scope read as "+KeyHeader)
		w.Header().Del("Www-Authenticate")
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]string{"message": err.Error()}) // The client has gone.
}

func discardMetrics(w http.ResponseWriter, r Request) error {
	const mostBytes = 4 << 20
	_, _ = io.CopyN(io.Discard, r.Body, mostBytes) // The reply is the same either way.
	w.WriteHeader(http.StatusCreated)
	return nil
}
