package blocklistapi

import (
	"context"
	"slices"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/front/api"
	"github.com/redoubt/redoubt/internal/front/auth"
)

// Change asks for a ban, an allowance or a removal.
type Change struct {
	Kind     string `json:"kind" flag:"-" doc:"ip, user or device"`
	Value    Value  `json:"value" flag:"-"`
	For      string `json:"for,omitempty" value:"duration" doc:"How long a ban or an allowance lasts, such as 90m or 7d (default: for ever)"`
	Source   string `json:"source,omitempty" value:"name" doc:"Whose entry it is (default: manual or, in a removal, every source)"`
	Reason   string `json:"reason,omitempty" value:"text" doc:"Why the change is made"`
	Operator string `json:"operator,omitempty" value:"name" doc:"Who decided"`
	Force    bool   `json:"force,omitempty" doc:"Ban or allow even public space wider than /8, or /16 in IPv6"`

	KeepStronger bool `json:"keep_stronger,omitempty" doc:"Refuse to cut short the source's entry, or to replace its allowance with a ban"`
}

// Changed is what came of a [Change], and where its value now stands.
type Changed struct {
	List     string  `json:"list"`
	Revision int64   `json:"revision" doc:"0 if nothing changed"`
	Repeated bool    `json:"repeated,omitempty" doc:"Whether a change with this Idempotency-Key had already been made"`
	Replaced []Entry `json:"replaced" doc:"The entries that were replaced or removed"`
	Decision
	NotInPlainSet bool `json:"not_in_plain_set,omitempty" doc:"Whether the value is blocked, but only as a range, which readers of the list's plain sets do not see"`
	api.Publication
}

var changes = map[blocklist.Action]func(*blocklist.List, context.Context, blocklist.Change) (blocklist.Outcome, error){
	blocklist.Ban: (*blocklist.List).Ban, blocklist.Allow: (*blocklist.List).Allow, blocklist.Remove: (*blocklist.List).Remove,
}

// Change bans, allows or removes. An id, if not empty, makes it safe to repeat.
func (s *Service) Change(ctx context.Context, list string, action blocklist.Action, id string, c Change) (Changed, error) {
	term, err := parseTerm(c.For)
	if err != nil {
		return Changed{}, err
	}
	o, err := changes[action](s.db.List(list), ctx, blocklist.Change{
		Kind: api.Word[blocklist.Kind](c.Kind), Value: string(c.Value), Source: c.Source, Reason: c.Reason, Operator: c.Operator, For: term, ID: id,
		Caller: auth.Caller(ctx), Force: c.Force, KeepStronger: c.KeepStronger,
	})
	return Changed{
		List: list, Revision: o.Revision, Repeated: o.Repeated, Replaced: api.Each(o.Replaced, entryOf), Decision: decisionOf(o.Decision),
		NotInPlainSet: o.NotInPlainSet, Publication: api.Publication{Unpublished: api.Message(o.Unpublished)},
	}, err
}

// Check asks about values of one kind.
type Check struct {
	Kind   string  `json:"kind" doc:"ip, user or device"`
	Values []Value `json:"values"`
}

// Checked has a decision for each value of a [Check], in order.
type Checked struct {
	Decisions []Decision `json:"decisions"`
}

// Check takes any number of values, from one up.
func (s *Service) Check(ctx context.Context, list string, c Check) (checked Checked, err error) {
	if len(c.Values) == 0 {
		return checked, fault.Invalidf("there is nothing to check; give a value")
	}
	for values := range slices.Chunk(c.Values, blocklist.MaxCheck) {
		decisions, err := s.db.List(list).Check(ctx, api.Word[blocklist.Kind](c.Kind), api.Each(values, func(v Value) string { return string(v) })...)
		if err != nil {
			return Checked{}, err
		}
		checked.Decisions = append(checked.Decisions, api.Each(decisions, decisionOf)...)
	}
	s.addHits(ctx, list, checked.Decisions)
	return checked, nil
}
