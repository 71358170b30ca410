package bouncer

import (
	"context"
	"errors"
	"iter"
	"net/http"
	"slices"
	"time"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/blocklist/banledger"
)

const (
	// visitorPatience bounds each step of a look-up. A bouncer lets the visitor in if it times out.
	visitorPatience = 400 * time.Millisecond
	// mirrorTerm is the term of a ban that only a mirror has told of.
	mirrorTerm = time.Minute
)

// decisions sends the bans that a query picks, or null.
func (h *Handler) decisions(w http.ResponseWriter, r Request) error {
	q, err := parseQuery(r.URL.RawQuery, "")
	if err != nil {
		return err
	}
	find := h.search
	if q.subject() != "" {
		find = h.lookUp
	}
	records, err := find(r.Context(), r.List, q)
	if err != nil || r.Method == http.MethodHead {
		return err
	}
	reply, err := newReply(w, r, h.ledgers.Now())
	if err != nil {
		return err
	}
	reply.array(q.page(records), "null")
	reply.flush()
	return nil
}

func (h *Handler) search(ctx context.Context, list string, q query) (iter.Seq[banledger.Record], error) {
	ledger, err := h.ledgers.Ledger(ctx, list)
	if err != nil {
		return nil, err
	}
	return ledger.Banned(q.selection()), nil
}

// lookUp is search for one visitor, who is waiting. It is mostly a plain check.
func (h *Handler) lookUp(ctx context.Context, list string, q query) (iter.Seq[banledger.Record], error) {
	subject := q.subject()
	entries, err := h.bansOf(ctx, list, subject)
	if err != nil {
		return nil, err
	}
	// A bouncer caches the range that it is given, so that must be less its allowances.
	if slices.ContainsFunc(entries, func(e blocklist.Entry) bool { return e.Value != subject.Value() }) {
		ctx, cancel := context.WithTimeout(ctx, visitorPatience)
		defer cancel()
		// If the ledger has yet to hear of the ban, the address is sent by itself.
		if records, err := h.search(ctx, list, q); err == nil && len(slices.Collect(records)) > 0 {
			return records, nil
		}
	}
	for _, e := range entries {
		terms := &banledger.Terms{Source: e.Source, Reason: e.Reason, Until: ban.Never}
		if !e.Expires.IsZero() {
			terms.Until = e.Expires.UnixMilli()
		}
		if q.picksTerms(terms) && q.picksKey(subject) {
			return slices.Values([]banledger.Record{{Key: subject, Terms: terms}}), nil
		}
	}
	return slices.Values([]banledger.Record{}), nil
}

// bansOf returns the entries that block a value, longest first. While Redis fails, the
// gate's mirror answers.
func (h *Handler) bansOf(ctx context.Context, list string, subject ban.Key) ([]blocklist.Entry, error) {
	err := h.mirrors.Doubt(list)
	if err == nil {
		hurried, cancel := context.WithTimeout(ctx, visitorPatience)
		defer cancel()
		var decisions []blocklist.Decision
		decisions, err = h.db.List(list).Check(hurried, blocklist.Kind(subject.Kind()), subject.Value())
		switch {
		case err != nil:
		case decisions[0].Unconfirmed:
			return h.briefBan(subject), nil
		case decisions[0].Blocked:
			return decisions[0].Entries, nil
		default:
			return nil, nil
		}
	}
	mirror := h.mirrors.Of(list)
	switch {
	case errors.Is(err, blocklist.ErrInvalid) || mirror == nil || mirror.Status().FallingBack:
		return nil, err
	case mirror.Blocked(ctx, visitorOf(subject)):
		return h.briefBan(subject), nil
	}
	return nil, nil
}

func (h *Handler) briefBan(subject ban.Key) []blocklist.Entry {
	return []blocklist.Entry{{Value: subject.Value(), Expires: time.UnixMilli(h.ledgers.Now()).Add(mirrorTerm)}}
}

func visitorOf(subject ban.Key) (v blocklist.Visitor) {
	switch subject.Kind() {
	case ban.IP:
		v.IP, _ = subject.Bounds()
	case ban.User:
		v.User = subject.Value()
	case ban.Device:
		v.Device = subject.Value()
	}
	return v
}
