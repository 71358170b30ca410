// Package blocklistapi is what the command line and the HTTP API have in common for
// blocklists: requests as people spell them, the calls that answer them, and
// replies as JSON.
package blocklistapi

import (
	"net/netip"
	"time"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/timetext"
	"github.com/redoubt/redoubt/internal/ops/feeds"
)

// Service answers requests about the lists of one DB.
type Service struct {
	db      *blocklist.DB
	proxies []netip.Prefix
	mirrors *Mirrors
	feeds   *feeds.Service
}

// New returns a Service whose imports ban none of the trusted proxies. mirrors is
// nil in a process that has no gate.
func New(db *blocklist.DB, trustedProxies []netip.Prefix, mirrors *Mirrors) *Service {
	return &Service{db: db, proxies: trustedProxies, mirrors: mirrors, feeds: feeds.New(feeds.Config{Lists: db, Proxies: trustedProxies})}
}

// parseTerm reads the value of --for. The empty term is for ever.
func parseTerm(text string) (time.Duration, error) {
	if text == "" {
		return 0, nil
	}
	term, err := timetext.ParseDuration(text)
	if err == nil && term == 0 {
		return 0, fault.Invalidf("an entry cannot last for %.40s; give a longer term, or none for a permanent one", text)
	}
	return term, err
}
