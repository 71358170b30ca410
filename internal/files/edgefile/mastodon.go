package edgefile

import (
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/files/table"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// Mastodon exports several tables of accounts. Those of follows and of mutes are known by their headers.

var errDomainBlocks = fault.Invalidf("this is Mastodon's export of blocked domains, which has no follows; import following_accounts.csv instead")

func isMastodon(c table.Columns) bool {
	return c.Index("accountaddress") >= 0 && (c.Index("showboosts") >= 0 || c.Index("hidenotifications") >= 0) || c.Index("domain") >= 0 && c.Index("severity") >= 0
}

// takeMastodon finds the accounts in Mastodon's export of follows or of mutes.
func (p *plan) takeMastodon() error {
	kind := follow.KindFollow
	if p.Index("showboosts") < 0 {
		kind = follow.KindMute
	}
	switch {
	case !isMastodon(p.Columns):
		return nil
	case p.Index("accountaddress") < 0:
		return errDomainBlocks
	case p.kindStated && p.kind != kind:
		return fault.Invalidf("this is Mastodon's export of the accounts that one user %ss; leave --kind out", kind)
	case !p.oneEnd && p.ends[0] == absent:
		return fault.Invalidf("this is Mastodon's export of the accounts that one user %[1]ss; whose %[1]ss are these? Name that user, as in --follower ada@example.org", kind)
	case p.ends[1] == absent:
		p.ends[1] = p.Index("accountaddress")
	}
	p.kind, p.kindStated = kind, true
	return nil
}
