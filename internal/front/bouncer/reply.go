package bouncer

import (
	"cmp"
	"context"
	"encoding/json"
	"iter"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/blocklist/banledger"
)

const (
	// origin is the same for every decision. The firewall bouncer keeps a set for each origin,
	// and would look for a lifted value in the wrong one if its longest ban had changed source.
	origin = "redoubt"
	remedy = "ban"

	// The firewall bouncer ignores a new term for what nftables already has, so a ban that is
	// extended or renewed would lapse. It gets heldTerm, and keeps each ban until told to lift it.
	// With ipset it shortens that term by itself, and takes the renewals.
	firewallAgent = "crowdsec-firewall-bouncer"
	heldTerm      = 10 * 365 * 24 * time.Hour

	chunkBytes = 32 << 10
	// replyBytes allows for a chunk, and for the values of one page of the ledger.
	replyBytes = 256 << 10
	// stallLimit is how long a bouncer may leave a chunk unread.
	stallLimit = time.Minute
)

func scopeOf(key ban.Key) string {
	switch {
	case key.IsRange():
		return "Range"
	case key.Kind() == ban.IP:
		return "Ip"
	}
	return string(key.Kind())
}

func scenarioOf(t *banledger.Terms) string {
	if t.Reason == "" {
		return cmp.Or(t.Source, origin)
	}
	return t.Source + ": " + t.Reason
}

// idOf depends only on the value, is above zero, and survives being read as a float.
func idOf(key ban.Key) uint64 { return xxhash.Sum64String(string(key))>>12 + 1 }

// reply writes JSON of any length. Like CrowdSec it never compresses, which some bouncers cannot read.
type reply struct {
	ctx  context.Context
	w    http.ResponseWriter
	buf  []byte
	now  int64
	held bool
	// unconfirmed gives each ban the longest term. Its lifting ends it sooner.
	unconfirmed bool
	// terms is those of the last decision, and tail is their members.
	terms *banledger.Terms
	tail  []byte
}

func newReply(w http.ResponseWriter, r Request, now int64) (*reply, error) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	return &reply{ctx: r.Context(), w: w, now: now, held: strings.HasPrefix(r.UserAgent(), firewallAgent)}, budget.Of(r.Context()).Hold(replyBytes)
}

func (r *reply) text(text string) { r.buf = append(r.buf, text...) }

// array writes records as decisions, or else the given text.
func (r *reply) array(records iter.Seq[banledger.Record], ifEmpty string) {
	before := "["
	for record := range records {
		r.text(before)
		r.decision(record)
		before = ","
		if len(r.buf) >= chunkBytes {
			r.flush()
		}
	}
	if before == "[" {
		r.text(ifEmpty)
	} else {
		r.text("]")
	}
}

func (r *reply) decision(record banledger.Record) {
	if record.Terms != r.terms {
		r.terms = record.Terms
		r.tail = append(r.tail[:0], `,"type":"`+remedy+`","origin":"`+origin+`","duration":"`...)
		r.tail = append(append(r.tail, r.term(record.Terms).String()...), `","scenario":`...)
		r.tail = append(appendText(r.tail, scenarioOf(record.Terms)), '}')
	}
	r.buf = strconv.AppendUint(append(r.buf, `{"id":`...), idOf(record.Key), 10)
	r.buf = append(append(append(r.buf, `,"scope":"`...), scopeOf(record.Key)...), `","value":`...)
	if record.Key.Kind() == ban.IP {
		r.buf = append(append(append(r.buf, '"'), record.Key.Value()...), '"')
	} else {
		r.buf = appendText(r.buf, record.Key.Value())
	}
	r.buf = append(r.buf, r.tail...)
}

func appendText(buf []byte, text string) []byte {
	quoted, _ := json.Marshal(text) // A string always can be.
	return append(buf, quoted...)
}

// term is in whole seconds, which is all that some bouncers parse. It is never zero for a
// ban, since to them that means for ever.
func (r *reply) term(t *banledger.Terms) time.Duration {
	switch {
	case t.Lifted:
		return time.Duration(min(t.Until-r.now, 0)/1000) * time.Second
	case r.held:
		return heldTerm
	case r.unconfirmed:
		return time.Duration(banledger.LongestTerm) * time.Millisecond
	}
	return time.Duration((min(max(t.Until-r.now, 1), banledger.LongestTerm)+999)/1000) * time.Second
}

// flush ends the handler if the bouncer has gone, so that the reply does not count as sent.
func (r *reply) flush() {
	_ = http.NewResponseController(r.w).SetWriteDeadline(time.Now().Add(stallLimit)) // There may be none to extend.
	if _, err := r.w.Write(r.buf); err != nil || r.ctx.Err() != nil {
		panic(http.ErrAbortHandler)
	}
	r.buf = r.buf[:0]
}
