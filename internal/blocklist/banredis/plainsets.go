package banredis

import (
	"context"
	"fmt"
	"slices"

	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/blocklist/banpage"
)

// A plain set has each exact value that has a ban of its own and no allowance.
// It changes in the same script as that value's page.

const membersPerCall = 1000

func (c *commit) setMember(key ban.Key, blocked bool) {
	if !key.IsRange() {
		c.changeSet(key.Kind(), key.Value(), blocked)
	}
}

func (c *commit) changeSet(kind ban.Kind, member string, add bool) {
	sign := '-'
	if add {
		sign = '+'
	}
	c.members = append(c.members, fmt.Sprintf("%c%d%s", sign, slices.Index(ban.Kinds, kind), member))
}

// setMembers states the membership of every key of a page.
func (c *commit) setMembers(entries, allowedRanges []ban.Hashed) {
	now := c.list.now()
	for key, verdict := range ban.Verdicts(entries) {
		if len(allowedRanges) > 0 {
			verdict = verdict.And(ban.VerdictOf(c.list.Format.CoveringEntries(allowedRanges, key)))
		}
		c.setMember(key, verdict.Blocks(now))
	}
}

// removeVanished removes the keys that a page had and has no more.
func (c *commit) removeVanished(old, entries []ban.Hashed) {
	for _, e := range old {
		if _, kept := slices.BinarySearchFunc(entries, e, ban.CompareKeys); !kept {
			c.setMember(e.Key, false)
		}
	}
}

func allowedRangesIn(entries []ban.Hashed) (ranges []ban.Hashed) {
	for _, e := range entries {
		if e.Action == ban.Allow && e.Key.IsRange() {
			ranges = append(ranges, e)
		}
	}
	return ranges
}

func sameAllowedRanges(a, b []ban.Hashed) bool {
	return slices.EqualFunc(allowedRangesIn(a), allowedRangesIn(b), func(x, y ban.Hashed) bool { return x.Key == y.Key && x.Expires == y.Expires })
}

func (p *pass) findAllowedRanges(ctx context.Context) (ranges []ban.Hashed, err error) {
	visit := func(entries []ban.Hashed) error {
		ranges = append(ranges, allowedRangesIn(entries)...)
		return p.Renew(ctx)
	}
	if p.SQL != nil {
		err = p.SQL.Scan(ctx, 0, visit)
		return ranges, err
	}
	// As a Scan would, but for the damaged pages that the pass deals with.
	for at := ban.Hash(0); at < ban.End; {
		count := p.pagesPerCall()
		v, err := p.read(ctx, func(m Marker) []banpage.ID { return m.shape().PagesFrom(at, count) })
		if err != nil {
			return nil, err
		}
		for _, stored := range v.pages {
			page, _ := p.decode(stored, "")
			if err := visit(ban.Unexpired(page.Entries, p.now())); err != nil {
				return nil, err
			}
			at = stored.id.End()
		}
	}
	return ranges, nil
}

// removeStrays takes out of the plain sets what no page has.
func (p *pass) removeStrays(ctx context.Context) error {
	for _, kind := range ban.Kinds {
		for cursor, first := uint64(0), true; first || cursor != 0; first = false {
			var members []string
			err := p.Client.Retry(ctx, func() error {
				found, next, err := p.Client.Redis.SScan(ctx, p.keys.plainSet(kind), cursor, "", 200).Result()
				if err == nil {
					members, cursor = found, next
				}
				return err
			})
			if err != nil {
				return err
			}
			// A compact set comes whole, whatever the count.
			for some := range slices.Chunk(members, membersPerCall) {
				if err := p.untilFresh(ctx, func(bool) error { return p.removeStraysAmong(ctx, kind, some) }); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (p *pass) removeStraysAmong(ctx context.Context, kind ban.Kind, members []string) error {
	c := p.newStep()
	var keys []ban.Key
	var hashes []ban.Hash
	for _, member := range members {
		if key, err := ban.ParseKey(kind, member); err != nil || key.IsRange() || key.Value() != member {
			c.changeSet(kind, member, false)
		} else {
			keys, hashes = append(keys, key), append(hashes, p.Format.Hash(key))
		}
	}
	v, err := p.read(ctx, pagesOf(func(Marker) []ban.Hash { return hashes }))
	if err != nil {
		return err
	}
	if v.Epoch != p.began.Epoch {
		return ErrBusy
	}
	for i, key := range keys {
		stored := v.pageAt(hashes[i])
		page, err := p.decode(stored, key)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(page.Entries, func(e ban.Hashed) bool { return e.Key == key }) {
			c.setMember(key, false)
			c.replace(stored, samePage)
		}
	}
	done, err := p.step(ctx, c)
	p.found.Members += done.members
	return err
}
