package backup

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/base/dump"
	"github.com/redoubt/redoubt/internal/base/fault"
)

// MissingStore is what a backup should have held, and could not.
type MissingStore struct {
	Name
	Identity string `json:"identity,omitzero"`
	InSQL    bool   `json:"in_sql,omitzero"`
	Reason   string `json:"reason"`
	LastIn   string `json:"last_in,omitzero" doc:"The newest earlier backup that has it"`
}

var errNoDatabase = fault.Newf(fault.ErrConflict, "no SQL database was given; name it with --sql")

func (t *taking) omit(kind Kind, s dump.Store, cause error) {
	o := MissingStore{Name: Name{kind, s.Name}, Identity: s.Identity, InSQL: s.InSQL, Reason: cause.Error()}
	if holder, _ := t.lastHolder(o.Name, o.Identity); holder != nil {
		o.LastIn = holder.id
	}
	t.manifest.Missing, t.cause = append(t.manifest.Missing, o), cmp.Or(t.cause, cause)
}

func (m *manifest) misses(name Name, identity string) bool {
	return slices.ContainsFunc(m.Missing, func(o MissingStore) bool { return o.Name == name && o.Identity == identity })
}

func namesOf(missing []MissingStore) string {
	var names []Name
	for _, o := range missing {
		if !slices.Contains(names, o.Name) {
			names = append(names, o.Name)
		}
	}
	return enumerate(names)
}

// partial returns the error of a backup that lacks something, given the first reason.
func (m *manifest) partial(cause error) error {
	return fmt.Errorf("backup %s is partial, since it lacks %s: %w", m.ID, namesOf(m.Missing), cause)
}

// omitWhatHasNoData reads a manifest of format 1, which only names the stores in SQL.
func (m *manifest) omitWhatHasNoData() {
	for _, s := range m.Stores {
		if s.InSQL {
			reason := "a backup of format 1 has no data of SQL; after restoring the database's own backup, run " + s.Afterwards
			m.Missing = append(m.Missing, MissingStore{Name: s.name(), Identity: s.Identity, InSQL: true, Reason: reason})
		}
	}
	m.Stores = slices.DeleteFunc(m.Stores, func(s savedStore) bool { return s.InSQL })
}

// whyLeft says why a restore cannot bring it back, and what can.
func (o MissingStore) whyLeft() string {
	if o.LastIn == "" {
		return "is not in this backup: " + o.Reason
	}
	return fmt.Sprintf("is not in this backup; for it, run redoubt restore %s --%s", o.LastIn, o.flag())
}

// leftOut returns the error of a restore that has left stores out, or nil.
func leftOut(stores []RestoredStore) error {
	var reasons []string
	for _, s := range stores {
		if s.Action == Left {
			reasons = append(reasons, s.String()+" "+strings.Join(s.Notes, ", and "))
		}
	}
	if len(reasons) == 0 {
		return nil
	}
	const most = 5
	if more := len(reasons) - most; more > 0 {
		reasons = append(reasons[:most], fmt.Sprintf("%d more are left out", more))
	}
	return fault.Damagedf("the restore is incomplete: %s", strings.Join(reasons, "; "))
}
