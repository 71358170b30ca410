package bouncer

import (
	"context"
	"net/http"
	"time"

	"github.com/redoubt/redoubt/internal/blocklist/banledger"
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
	ctx, arrived := r.Context(), h.ledgers.Now()
	ledger, err := h.ledgers.Ledger(ctx, r.List)
	if err != nil {
		return err
	}
	selection := q.selection()
	// A startup leaves the cursor alone, since it says nothing of the others who may share that.
	if q.startup {
		return h.sendChanges(w, r, ledger, selection)
	}
	a := audienceOf(r, q)
	c, err := h.cursors.get(ctx, ledger, a)
	if err != nil {
		return err
	}
	selection.After = a.after(c, ledger, arrived)
	if err := h.sendChanges(w, r, ledger, selection); err != nil {
		return err
	}
	if next := c.advanced(ledger.Stamp, arrived); next != c {
		// A bouncer may hang up as soon as it has the reply.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = h.cursors.set(ctx, ledger, a, next) // Without it, more is repeated.
	}
	return nil
}

// sendChanges puts no value in both arrays, since bouncers differ in which they apply first.
func (h *Handler) sendChanges(w http.ResponseWriter, r Request, ledger *banledger.Ledger, selection banledger.Selection) error {
	reply, err := newReply(w, r, h.ledgers.Now())
	if err != nil {
		return err
	}
	// Another server may have told of a later ban, which must be neither lifted nor shortened.
	reply.unconfirmed = ledger.Unconfirmed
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
	return nil
}
