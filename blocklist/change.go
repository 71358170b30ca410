package blocklist

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/blocklist/banredis"
)

// Change asks for a ban, an allowance or a removal.
type Change struct {
	Kind  Kind
	Value string
	// Source says whose entry this is. If it is empty, a ban or an allowance is that
	// of "manual", and a removal is of every source's entry for the value.
	Source string
	// Reason and Operator say why, and who decided.
	Reason, Operator string
	// For is how long a ban or an allowance lasts. Zero is for ever.
	For time.Duration
	// Caller is the program or token that asks on the operator's behalf, for the history.
	Caller string
	// ID makes the change safe to repeat, for as long as it is in the history.
	ID string
	// Force permits a ban or an allowance of public space wider than /8, or /16 in IPv6.
	Force bool
	// KeepStronger refuses a ban that would replace its source's allowance, and a ban or an
	// allowance that would cut short its source's own.
	KeepStronger bool
}

// Outcome is what came of a change.
type Outcome struct {
	// Revision is zero if nothing changed, as when there was nothing to remove.
	Revision int64
	// Repeated is set if a change with this ID had been made, and this one was not.
	Repeated bool
	// Replaced is the entries that the change replaced or removed.
	Replaced []Entry
	// Decision is where the value now stands. After a removal, it tells whether
	// another entry still covers it.
	Decision
	// NotInPlainSet is set if the list keeps plain sets, and the value is blocked but
	// cannot be in one: it is a range, or only a range bans it.
	NotInPlainSet bool
	// Unpublished says why a change that SQL has stored has not reached Redis. The
	// upkeep publishes it once it can. Processes that have the database enforce it meanwhile.
	Unpublished error
}

// Ban adds a ban, in place of any entry that the source has for the value.
func (l *List) Ban(ctx context.Context, c Change) (Outcome, error) { return l.change(ctx, ban.Ban, c) }

// Allow adds an allowance, in place of any entry that the source has for the value.
func (l *List) Allow(ctx context.Context, c Change) (Outcome, error) {
	return l.change(ctx, ban.Allow, c)
}

// Remove lifts a ban or an allowance. The value must be the entry's own: an address
// is not taken out of a range, but can be allowed.
func (l *List) Remove(ctx context.Context, c Change) (Outcome, error) {
	return l.change(ctx, ban.Remove, c)
}

const longestTerm = 100 * 365 * 24 * time.Hour

// expiry returns when something that starts now and lasts for a term expires.
func expiry(now int64, term time.Duration) (int64, error) {
	if term == 0 {
		return ban.Never, nil
	}
	if term < time.Millisecond || term > longestTerm {
		return 0, fault.Invalidf("an entry cannot last for %v; give a millisecond to 100 years, or no term for a permanent one", term)
	}
	return now + term.Milliseconds(), nil
}

func (c Change) entry(action ban.Action, now int64) (e ban.Entry, err error) {
	if e.Key, err = ban.ParseKey(ban.Kind(c.Kind), c.Value); err != nil {
		return e, err
	}
	e.Note = &ban.Note{Action: action, Source: c.Source, Reason: c.Reason, Operator: c.Operator, Created: now}
	if action != ban.Remove {
		e.Source = cmp.Or(e.Source, "manual")
	} else if c.For != 0 {
		return e, fault.Invalidf("a removal has no term; to let a value in for a while, allow it")
	}
	e.Expires, err = expiry(now, c.For)
	if err == nil && !c.Force {
		err = ban.CheckWidth(e)
	}
	return e, cmp.Or(err, e.Check(), checkCaller(c.Caller))
}

func checkCaller(caller string) error { return ban.CheckName("caller", caller, ban.MaxOperatorBytes) }

// digest gives any text a fixed size and a plain spelling.
func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}

func (l *List) change(ctx context.Context, action ban.Action, c Change) (outcome Outcome, err error) {
	e, err := c.entry(action, l.db.termStart())
	if err != nil {
		return outcome, err
	}
	if c.For != 0 {
		l.db.peer.NoteClock(ctx)
	}
	request := ban.Request{
		ID: digest(cmp.Or(c.ID, redisx.NewToken()+redisx.NewToken())), Caller: c.Caller, Time: e.Created,
		Digest: digest(fmt.Sprintf("%q %d", []string{string(action), string(e.Key), e.Source, e.Reason, e.Operator}, c.For))[:8],
	}
	outcome.Decision = decide(e.Key, banredis.Cover{})
	absent := createIfAbsent
	if action == ban.Remove {
		absent = emptyIfAbsent
	}
	err = l.use(ctx, absent, func(in *instance) error {
		changes := []ban.Hashed{{Hash: in.redis.Format.Hash(e.Key), Entry: e}}
		receipt, err := in.apply(ctx, ban.Write{Request: request, Changes: changes, KeepStronger: c.KeepStronger})
		if err != nil {
			return err
		}
		outcome = Outcome{
			Revision: receipt.Revision, Repeated: receipt.Repeated, Replaced: entriesOf(receipt.Replaced),
			Decision: decide(e.Key, banredis.Cover{Entries: receipt.Covering}), Unpublished: in.spread(ctx, receipt.Revision),
		}
		hasOwnEntry := slices.ContainsFunc(receipt.Covering, func(covering ban.Entry) bool { return !covering.Key.IsRange() })
		outcome.NotInPlainSet = in.settings.PlainSets && outcome.Blocked && !hasOwnEntry
		return nil
	})
	return outcome, err
}

func (in *instance) apply(ctx context.Context, w ban.Write) (ban.Receipt, error) {
	authority, err := in.authority()
	if err != nil {
		return ban.Receipt{}, err
	}
	return authority.Apply(ctx, w)
}

// spread does what follows a write, and returns why checks do not see it yet.
func (in *instance) spread(ctx context.Context, revision int64) (unpublished error) {
	if in.sql != nil {
		unpublished = in.publish(ctx, revision)
		if unpublished != nil {
			in.firstUnpublished.CompareAndSwap(0, revision)
		}
		return unpublished
	}
	in.reconcileIfUrgent(ctx, in.redis.Last())
	return nil
}
