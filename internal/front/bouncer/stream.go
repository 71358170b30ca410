package bouncer

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/wait"
	"github.com/redoubt/redoubt/internal/front/auth"
)

// stream sends the changes that the caller's audience may lack.
func (h *Handler) stream(w http.ResponseWriter, r Request) error {
	// CrowdSec's AppSec tests a key in this way.
	if r.Method == http.MethodHead {
		return nil
	}
	q, err := parseQuery(r.URL.RawQuery, "ip,range")
	if err != nil {
		return err
	}
	ctx, id := r.Context(), audienceOf(r, q)
	connection := r.Connection
	if connection == nil || isProxied(r) {
		connection = &Connection{}
	}
	ledger, err := h.ledger(ctx, r.List)
	if err != nil {
		return err
	}
	reply, err := newReply(w, r, h.ledgers.Now())
	if err != nil {
		return err
	}
	p, selection := poll{now: reply.now, connection: connection.sentTo(id), chance: h.chance()}, q.selection()
	if q.startup {
		err = h.update(ctx, r.List, id, func(a *audience) { a.start(ledger.Stamp) })
	} else {
		var stored string
		stored, err = h.ledgers.Cursor(ctx, r.List, id)
		known := decodeAudience(stored)
		selection.After = known.after(ledger, p)
	}
	if err != nil {
		return err
	}

	// No value is in both arrays, since bouncers differ in which they apply first.
	reply.text(`{"new":`)
	reply.array(ledger.Banned(selection), "[]")
	reply.text(`,"deleted":`)
	reply.array(ledger.Lifted(selection), "[]")
	reply.text("}")
	reply.flush()

	connection.add(id, ledger.Stamp)
	if !q.startup {
		// A bouncer may hang up as soon as it has the reply.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = h.update(ctx, r.List, id, func(a *audience) { a.delivered(ledger.Stamp, p) }) // Without it, more is repeated.
	}
	return nil
}

var proxyHeaders = []string{"X-Forwarded-For", "X-Real-Ip", "Forwarded", "Via"}

// isProxied reports whether the connection is a proxy's, and so perhaps that of several bouncers.
func isProxied(r Request) bool {
	return slices.ContainsFunc(proxyHeaders, func(name string) bool { return r.Header.Get(name) != "" })
}

// audienceOf names the bouncers that cannot be told from the caller. A header can only divide
// a token's own bouncers, so it needs no trust.
func audienceOf(r Request, q query) string {
	address, _, _ := net.SplitHostPort(r.RemoteAddr)
	traits := []string{auth.Caller(r.Context()), address, r.UserAgent(), q.filters, r.Header.Get("X-Forwarded-For"), r.Header.Get("X-Real-Ip")}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", traits))
	return fmt.Sprintf("%x", sum[:12])
}

// update changes an audience's cursor, which other requests may be changing too.
func (h *Handler) update(ctx context.Context, list, id string, change func(*audience)) error {
	for tries := range 20 {
		old, err := h.ledgers.Cursor(ctx, list, id)
		if err != nil {
			return err
		}
		a := decodeAudience(old)
		change(&a)
		if swapped, err := h.ledgers.SwapCursor(ctx, list, id, old, a.encode()); swapped || err != nil {
			return err
		}
		wait.For(ctx, time.Duration(h.chance()*float64(tries)*float64(5*time.Millisecond)))
	}
	return fault.TryAgainf("too many bouncers that look alike are polling at once; try again")
}
