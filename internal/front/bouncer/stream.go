package bouncer

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net"
	"net/http"
	"time"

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
	ctx, id, arrived := r.Context(), cursorID{r.List, audienceOf(r, q)}, h.ledgers.Now()
	ledger, err := h.ledgers.Ledger(ctx, r.List)
	if err != nil {
		return err
	}
	reply, err := newReply(w, r, h.ledgers.Now())
	if err != nil {
		return err
	}
	selection := q.selection()
	if q.startup {
		err = h.cursors.start(ctx, ledger, id, arrived)
	} else {
		var stored string
		stored, err = h.cursors.get(ctx, ledger, id)
		known := decodeAudience(stored)
		selection.After = known.poll(ledger, arrived)
	}
	if err != nil {
		return err
	}

	// Another server may have told of a later ban, which must be neither lifted nor shortened.
	reply.unconfirmed = ledger.Unconfirmed
	// No value is in both arrays, since bouncers differ in which they apply first.
	reply.text(`{"new":`)
	reply.array(ledger.Banned(selection), "[]")
	reply.text(`,"deleted":`)
	if ledger.Unconfirmed {
		reply.text("[]")
	} else {
		reply.array(ledger.Lifted(selection), "[]")
	}
	reply.text("}")
	reply.flush()

	if !q.startup {
		// A bouncer may hang up as soon as it has the reply.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = h.cursors.update(ctx, ledger, id, func(a *audience) { a.poll(ledger, arrived) }) // Without it, more is repeated.
	}
	return nil
}

// audienceOf names the bouncers that cannot be told from the caller. A header can only divide
// a token's own bouncers, so it needs no trust.
func audienceOf(r Request, q query) string {
	address, _, _ := net.SplitHostPort(r.RemoteAddr)
	traits := []string{auth.Caller(r.Context()), address, r.UserAgent(), q.filters, r.Header.Get("X-Forwarded-For"), r.Header.Get("X-Real-Ip")}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", traits))
	return fmt.Sprintf("%x", sum[:12])
}
