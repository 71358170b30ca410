package edgefile

import (
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/files/table"
)

// Mastodon exports several tables of accounts, and only one of them has follows.

var errDomainBlocks = fault.Invalidf("this is Mastodon's export of blocked domains, which has no follows; import following_accounts.csv instead")

func isMastodon(c table.Columns) bool {
	return c.Index("accountaddress") >= 0 && (c.Index("showboosts") >= 0 || c.Index("hidenotifications") >= 0) || c.Index("domain") >= 0 && c.Index("severity") >= 0
}

// takeMastodon finds the followees in Mastodon's export of follows, and refuses its other exports.
func (p *plan) takeMastodon() error {
	switch {
	case !isMastodon(p.Columns):
		return nil
	case p.Index("accountaddress") < 0:
		return errDomainBlocks
	case p.Index("showboosts") < 0:
		return fault.Invalidf("this is Mastodon's export of muted accounts, which are not follows; import following_accounts.csv instead")
	case p.follower == "" && p.ends[0] == absent:
		return fault.Invalidf("this is Mastodon's export of the accounts that one user follows; whose follows are these? Name that user, as in --follower ada@example.org")
	case p.ends[1] == absent:
		p.ends[1] = p.Index("accountaddress")
	}
	return nil
}
