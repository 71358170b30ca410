package bouncer

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"net"

	"github.com/redoubt/redoubt/internal/blocklist/banledger"
	"github.com/redoubt/redoubt/internal/front/auth"
)

// A poll does not say what the bouncer has, nothing acknowledges a reply, and nothing tells apart
// the bouncers that send the same token, address, User-Agent and query. So any poll may be that
// of a bouncer which has missed anything. Every reply is all the changes after some stamp, which
// is safe to repeat. This file only chooses that stamp.
//
// A cursor makes changes arrive at once. Replays make sure that they arrive: they hold the whole
// ledger, and go by the time alone, so no loss or restart can put one off.

// Times are in milliseconds.
const (
	// replayLength is more than the ten seconds at which bouncers poll by default.
	replayLength = 15_000
	// replayPeriod is no round number, so that the replays drift across the polls of a slower bouncer.
	replayPeriod = 286_400
	// few is how many of the newest changes are worth adding to each poll, in case a bouncer missed them.
	few = 250
)

// audience names the bouncers of a list that look alike.
type audience struct {
	list   string
	traits [12]byte
}

// audienceOf needs no trust in the headers, which can only divide a token's own bouncers.
func audienceOf(r Request, q query) audience {
	address, _, _ := net.SplitHostPort(r.RemoteAddr)
	traits := []string{auth.Caller(r.Context()), address, r.UserAgent(), q.filters, r.Header.Get("X-Forwarded-For"), r.Header.Get("X-Real-Ip")}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", traits))
	return audience{r.List, [12]byte(sum[:])}
}

func (a audience) id() string { return hex.EncodeToString(a.traits[:]) }

// after returns the stamp after which a poll gets every change.
func (a audience) after(c cursor, l *banledger.Ledger, now int64) int64 {
	if a.isInReplay(now) {
		return 0
	}
	return min(c.stamps[0], l.Newest(few))
}

// isInReplay gives each audience times of its own, so that a fleet is not sent the ledger all at once.
func (a audience) isInReplay(now int64) bool {
	return (now+int64(binary.BigEndian.Uint32(a.traits[:])))%replayPeriod < replayLength
}
