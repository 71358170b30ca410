package bansql

import (
	"cmp"
	"context"
	"database/sql"
	"maps"
	"math"
	"slices"

	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

const revisionsPerPage = mostListed

// History visits the revisions up to one, newest first. With a key, it gives only the changes
// that cover that, those of batches and their renewals included.
func (l *List) History(ctx context.Context, upTo int64, key ban.Key, visit func(ban.Revision) error) error {
	s, err := l.state(ctx, l.DB)
	if err != nil {
		return err
	}
	h := history{List: l, key: key}
	if key != "" {
		h.filter = l.covering(key)
		err = h.findSpans(ctx, s.imported)
	}
	for upTo = min(upTo, s.revision); err == nil && upTo > 0; {
		var page []ban.Revision
		page, err = h.page(ctx, upTo)
		if len(page) == 0 {
			break
		}
		for _, r := range page {
			if err == nil && (key == "" || len(r.Changes) > 0) {
				err = visit(r)
			}
		}
		upTo = page[len(page)-1].Number - 1
	}
	return err
}

// Forgotten returns the newest revision that the audit log lacks, or zero, and the time of
// the next. Only a list that was moved from Redis lacks any.
func (l *List) Forgotten(ctx context.Context) (revision, since int64, err error) {
	err = l.DB.Query(ctx, "SELECT revision - 1, made FROM {revisions} WHERE list = ? AND revision > 0 ORDER BY revision LIMIT 1", []any{l.Identity},
		func(scan scanner) error { return scan(&revision, &since) })
	return revision, since, err
}

// covering picks the rows that may cover a key.
func (l *List) covering(key ban.Key) filter {
	if key.Kind() == ban.IP {
		return among(l.Hasher.Covering(nil, key, ban.AllDepths))
	}
	return l.exactly(key)
}

func (l *List) exactly(key ban.Key) filter {
	return filter{}.and("place = ? AND kind = ? AND value = ?", int64(l.Hasher.Hash(key)), string(key.Kind()), []byte(key.Value()))
}

// history is that of a list, or of one key.
type history struct {
	*List
	key    ban.Key
	filter filter
	spans  []span
}

// span is a batch's row that covers the key. The renewals of its term apply to it until before end.
type span struct {
	version
	end int64
}

func (h *history) findSpans(ctx context.Context, imported int64) error {
	// One statement sees once a row that is being retired.
	current, args := h.where("{imported}", h.filter)
	past, more := h.where("{retired}", h.filter)
	var rows []batchRow
	query := "SELECT " + batchColumns + " FROM " + current + " UNION ALL SELECT " + batchColumns + " FROM " + past
	err := h.eachBatchRow(ctx, h.DB, query, slices.Concat(args, more), func(r batchRow) error {
		if r.Key.Covers(h.key) {
			rows = append(rows, r)
		}
		return nil
	})
	if err != nil {
		return err
	}
	var ns notes
	ns.reset(imported)
	versions, err := h.withNotes(ctx, h.DB, &ns, rows)
	slices.SortFunc(versions, compareVersions)
	for i := 0; i < len(versions) && err == nil; i++ {
		s := span{versions[i], math.MaxInt64}
		if i+1 < len(versions) && ban.Compare(s.Hashed, versions[i+1].Hashed) == 0 {
			s.end = versions[i+1].revision()
		}
		if s.from.term != 0 {
			err = h.endAtNextChange(ctx, &s)
		}
		h.spans = append(h.spans, s)
	}
	return err
}

// "revision + 0" keeps a planner from walking all of a list's changes in the order of their revisions.

func (h *history) endAtNextChange(ctx context.Context, s *span) error {
	from, args := h.where("{changes}", h.exactly(s.Key).and("source = ? AND revision + 0 > ?", s.Source, s.revision()))
	next, err := sqlx.Column[sql.NullInt64](ctx, h.DB, "SELECT MIN(revision + 0) FROM "+from, args...)
	if err == nil && next[0].Valid {
		s.end = min(s.end, next[0].Int64)
	}
	return err
}

// page returns the next revisions that may matter, from upTo back.
func (h *history) page(ctx context.Context, upTo int64) ([]ban.Revision, error) {
	which, changes := filter{}.and("revision > 0 AND revision <= ?", upTo), map[int64][]ban.Hashed{}
	if h.key != "" {
		numbers, err := h.revisionsOfKey(ctx, upTo, changes)
		if len(numbers) == 0 || err != nil {
			return nil, err
		}
		which = oneOf(filter{}, "revision", numbers)
	}
	page, err := h.revisions(ctx, which)
	if err != nil {
		return nil, err
	}
	var itemised []int64
	for _, r := range page {
		if h.key != "" || r.Import == nil {
			itemised = append(itemised, r.Number)
		}
	}
	err = h.changesOf(ctx, itemised, h.filter, func(number int64, change ban.Hashed) {
		if h.key == "" || change.Key.Covers(h.key) {
			changes[number] = append(changes[number], change)
		}
	})
	for i := range page {
		page[i].Changes = changes[page[i].Number]
		slices.SortFunc(page[i].Changes, ban.Compare)
	}
	return page, err
}

// revisionsOfKey returns a page of numbers, and adds what batches did in them to changes.
func (h *history) revisionsOfKey(ctx context.Context, upTo int64, changes map[int64][]ban.Hashed) ([]int64, error) {
	for _, s := range h.spans {
		if err := h.addSpan(ctx, s, upTo, changes); err != nil {
			return nil, err
		}
	}
	from, args := h.where("{changes}", h.filter.and("revision + 0 <= ?", upTo))
	numbers, err := sqlx.Column[int64](ctx, h.DB, "SELECT DISTINCT revision + 0 FROM "+from+" ORDER BY 1 DESC LIMIT ?", append(args, revisionsPerPage)...)
	numbers = slices.AppendSeq(numbers, maps.Keys(changes))
	slices.SortFunc(numbers, func(a, b int64) int { return cmp.Compare(b, a) })
	numbers = slices.Compact(numbers)
	return numbers[:min(len(numbers), revisionsPerPage)], err
}

func (h *history) addSpan(ctx context.Context, s span, upTo int64, changes map[int64][]ban.Hashed) error {
	add := func(revision int64, n ban.Note) {
		changes[revision] = append(changes[revision], ban.Hashed{Hash: s.Hash, Entry: ban.Entry{Key: s.Key, Note: &n}})
	}
	if s.revision() > upTo || s.from.kept {
		return nil
	}
	add(s.revision(), s.from.Note)
	if s.from.term == 0 {
		return nil
	}
	const query = "SELECT revision, operator, created, expires FROM {renewals} WHERE list = ? AND term = ? AND revision > ? AND revision <= ? ORDER BY revision DESC LIMIT ?"
	return h.DB.Query(ctx, query, []any{h.Identity, s.from.term, s.revision(), min(upTo, s.end-1), revisionsPerPage}, func(scan scanner) error {
		var revision int64
		var r renewal
		err := scan(&revision, &r.operator, &r.created, &r.expires)
		add(revision, s.from.renewed(r))
		return err
	})
}

// revisions returns the newest that a filter picks, without their changes.
func (l *List) revisions(ctx context.Context, f filter) (page []ban.Revision, err error) {
	from, args := l.where("{revisions}", f)
	err = l.DB.Query(ctx, "SELECT "+revisionColumns+" FROM "+from+" ORDER BY revision DESC LIMIT ?", append(args, revisionsPerPage), func(scan scanner) error {
		stored, err := scanRevision(scan)
		r := ban.Revision{Number: stored.Revision, Time: stored.request.Time, Caller: stored.request.Caller}
		if stored.weight > 0 {
			r.Import = &stored.summary
		}
		page = append(page, r)
		return err
	})
	return page, err
}
