// Package ingest is what the collectors' protocols share: bounded bodies, a cache
// of series IDs, counters, and the statuses that tell a sender what to resend.
//
// Collectors resend a whole request after any 5xx, and most drop it after any 4xx,
// 429 included. So a 4xx is given only where resending could not help.
package ingest

import (
	"cmp"
	"errors"
	"log/slog"
	"math"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/series"
)

// Config is what a protocol's handler stands on.
type Config struct {
	// DB returns nil until Redis has answered.
	DB func() *series.DB
	// Logger defaults to slog's.
	Logger *slog.Logger
	// Registerer, if set, takes the handler's metrics.
	Registerer prometheus.Registerer
	Limits     Limits
}

// Limits bound one request. A zero field takes its default.
type Limits struct {
	// Body is the most bytes of a request as sent, and Decompressed once unpacked.
	Body, Decompressed int
	// Points is the most in a request, invalid ones included.
	Points int
}

// LimitsFor returns limits in proportion to a size of body.
func LimitsFor(body int) Limits {
	return Limits{Body: body, Decompressed: 2 * body, Points: max(body/64, 1<<19)}
}

func (l Limits) withDefaults() Limits {
	usual := LimitsFor(32 << 20)
	return Limits{cmp.Or(l.Body, usual.Body), cmp.Or(l.Decompressed, usual.Decompressed), cmp.Or(l.Points, usual.Points)}
}

// Receiver stores the requests of one protocol.
type Receiver struct {
	db     func() *series.DB
	limits Limits
	// held is the memory of the batches under way.
	held     atomic.Int64
	ids      *idCache
	stores   storeCache
	observer *observer
}

// NewReceiver returns a Receiver whose metrics and log lines carry the protocol's name.
func NewReceiver(protocol string, config Config) *Receiver {
	rc := &Receiver{db: config.DB, limits: config.Limits.withDefaults(), ids: newIDCache(idCacheBytes)}
	rc.observer = newObserver(protocol, config, &rc.held)
	return rc
}

// Request says how to read a body, and where its points go.
type Request struct {
	// Store must exist. If it is empty, the points go to the store named Preferred
	// if there is one, and else to the default store.
	Store, Preferred string
	Encoding         Encoding
	// Whole stores none of the points if any is rejected.
	Whole bool
	// Decode adds the body's points to the batch. If it fails, none is stored.
	Decode func(body []byte, batch *Batch) error
	// Review, if set, sees the body again if some points were rejected. It must not keep it.
	Review func(body []byte, omitted *Omitted)
}

// Outcome is what became of a request.
type Outcome struct {
	Stored int
	// Failure, if set, is the reply, and Omitted is then empty.
	Failure *Failure
	Omitted
}

// Failure is a request that was refused whole, or that is to be sent again.
type Failure struct {
	Status  int
	Message string
	// Wait is how long the sender should pause after a 503, if over a second.
	Wait time.Duration
}

// SetRetryAfter tells the sender when to come back, if it should.
func (f *Failure) SetRetryAfter(h http.Header) {
	if f.Status == http.StatusServiceUnavailable && h.Get("Retry-After") == "" {
		h.Set("Retry-After", strconv.Itoa(int(max(1, math.Ceil(f.Wait.Seconds())))))
	}
}

// failureOf is for errors in the request itself.
func failureOf(err error) *Failure {
	return &Failure{Status: fault.Classify(err).HTTPStatus, Message: err.Error()}
}

// Outage is for errors of a store. Even one of bad input, such as a wrong password
// for Redis or a store not yet created, is no fault of the points.
func Outage(err error) *Failure {
	if errors.Is(err, fault.ErrDamaged) {
		return failureOf(err)
	}
	return &Failure{Status: http.StatusServiceUnavailable, Message: err.Error()}
}

// DB returns the stores, or the reply to give until they are open.
func (rc *Receiver) DB() (*series.DB, *Failure) {
	if db := rc.db(); db != nil {
		return db, nil
	}
	return nil, Outage(errors.New("the server has yet to reach Redis; try again"))
}

// Receive reads a request and stores its valid points.
func (rc *Receiver) Receive(r *http.Request, request Request) Outcome {
	to, failure := rc.findTarget(r.Context(), request)
	outcome := Outcome{Failure: failure}
	if failure == nil {
		outcome = rc.receive(r, request, to)
	}
	rc.observer.observe(r.Context(), cmp.Or(to.name, request.Store), &outcome)
	return outcome
}

// Now returns the time of a point that has none. It is for a Request's Decode, which runs only once Redis has answered.
func (rc *Receiver) Now() time.Time { return rc.db().Now() }

func (rc *Receiver) receive(r *http.Request, request Request, to target) Outcome {
	batch := rc.NewBatch(r.Context())
	defer batch.Release()
	body, err := batch.read(r, request)
	if err == nil {
		batch.Hold(sendingBytes * len(batch.samples))
	}
	if err = cmp.Or(batch.err, err); err != nil {
		return Outcome{Failure: failureOf(err)}
	}
	outcome := to.write(r.Context(), batch, request.Whole)
	if request.Review != nil && outcome.Total() > 0 {
		request.Review(body, &outcome.Omitted)
	}
	return outcome
}
