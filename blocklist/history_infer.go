package blocklist

import (
	"slices"

	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/blocklist/banredis"
)

// Redis records a large import only as its source, time and totals. This file works
// out, from those and from the entries that cover a value now, which imports concern it.

// inference is that work for one value. Its maps are by revision, or by source.
type inference struct {
	banredis.History
	// made is the covering entries that an import is known to have made.
	made map[int64][]ban.Hashed
	// suspected is the imports that may have made one.
	suspected map[int64]bool
	// standsSince is the revision from which a source is known to have covered the value.
	standsSince map[string]int64
}

// eventsAbout returns the events that concern a key, newest first, and counts the
// large imports that are not among them.
func eventsAbout(key ban.Key, covering []ban.Entry, h banredis.History) (events []Event, otherImports int) {
	in := inference{History: h, made: map[int64][]ban.Hashed{}, suspected: map[int64]bool{}, standsSince: map[string]int64{}}
	for _, e := range covering {
		in.findOrigin(e)
	}
	// ended has the sources that a later revision may have taken an entry from.
	ended := map[string]bool{}
	for _, r := range h.Revisions {
		r.Changes = slices.DeleteFunc(slices.Clone(r.Changes), func(c ban.Hashed) bool { return !c.Key.Covers(key) })
		for _, change := range r.Changes {
			ended[change.Source] = ended[change.Source] || change.Action == ban.Remove
		}
		if r.Import == nil {
			events = append(events, eventsOf(r)...)
			continue
		}
		since, stands := in.standsSince[r.Import.Source]
		mayHaveLifted := r.Import.Removed > 0 && (!stands || r.Number < since)
		mayHaveAdded := in.suspected[r.Number] || r.Import.Added > 0 && ended[r.Import.Source]
		ended[r.Import.Source] = ended[r.Import.Source] || mayHaveLifted
		r.Changes = in.made[r.Number]
		switch {
		case len(r.Changes) > 0:
			events = append(events, eventsOf(r)...)
		case mayHaveLifted || mayHaveAdded:
			event := eventsOf(r)[0]
			event.Uncertain = true
			events = append(events, event)
		default:
			otherImports++
		}
	}
	return events, otherImports
}

// findOrigin looks for the revision that made an entry as it is now.
func (in *inference) findOrigin(e ban.Entry) {
	var possible []ban.Revision
	for _, r := range in.Revisions {
		if i := slices.IndexFunc(r.Changes, func(c ban.Hashed) bool { return c.Key == e.Key && c.Source == e.Source }); i >= 0 {
			// A bitmap keeps no time of creation.
			change := r.Changes[i]
			if change.Action == e.Action && change.Expires == e.Expires && (e.Created == 0 || change.Created == e.Created) {
				in.noteStanding(e, r)
				return
			}
			in.attribute(e, possible, true)
			return
		}
		if r.Import != nil && r.Import.Added+r.Import.Changed+r.Import.Renewed > 0 && r.Time >= e.Created {
			possible = append(possible, r)
		}
	}
	in.attribute(e, possible, in.Forgotten == 0)
}

// attribute picks among the imports that may have made an entry. If isOne is not
// set, it may also be older than the history.
func (in *inference) attribute(e ban.Entry, possible []ban.Revision, isOne bool) {
	// An entry has its import's time and source, unless its row gave others.
	ofSource := slices.DeleteFunc(slices.Clone(possible), func(r ban.Revision) bool { return r.Import.Source != e.Source })
	exact := slices.DeleteFunc(slices.Clone(ofSource), func(r ban.Revision) bool { return r.Time != e.Created })
	switch {
	case len(exact) > 0:
		possible, isOne = exact, true
	case len(ofSource) > 0:
		possible, isOne = ofSource, isOne && len(possible) == 1
	case !isOne:
		return
	}
	if !isOne || len(possible) != 1 {
		for _, r := range possible {
			in.suspected[r.Number] = true
		}
		return
	}
	r := possible[0]
	if e.Created == 0 {
		note := *e.Note
		note.Reason, note.Operator = r.Import.Reason, r.Import.Operator
		e.Note = &note
	}
	in.made[r.Number] = append(in.made[r.Number], ban.Hashed{Entry: e})
	in.noteStanding(e, r)
}

func (in *inference) noteStanding(e ban.Entry, origin ban.Revision) {
	if since, known := in.standsSince[e.Source]; !known || origin.Number < since {
		in.standsSince[e.Source] = origin.Number
	}
}
