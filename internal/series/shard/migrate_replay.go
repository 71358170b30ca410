package shard

import (
	"cmp"
	"context"
	"fmt"

	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/logentry"
	"github.com/redoubt/redoubt/internal/series/point"
)

const (
	gapByTrim     gap = "the origin's log has dropped entries that the migration had yet to read"
	gapByFailover gap = "the origin has lost entries of its log, as in a failover"
	gapByBypass   gap = "the origin's series were renamed, or given history, which its log does not show"
	gapByExpiry   gap = "the target has rolled up times whose points have changed in the origin"
)

var (
	followScript  = script(redisx.Frees, "follow")
	replayScripts = map[redisx.Flags]*redisx.Script{redisx.Grows: replayScript(redisx.Grows), redisx.Frees: replayScript(redisx.Frees)}
)

func replayScript(flags redisx.Flags) *redisx.Script {
	return redisx.NewScript(flags, fmt.Sprintf("%slocal function append(KEYS, ARGV)\n%send\n%s", source("prelude"), source("append"), source("replay")))
}

// replayNote makes a batch's entries replay.lua's.
type replayNote struct{ run, field, value string }

func (n *replayNote) attach(call *redisx.Call, s *Shard, flags redisx.Flags) {
	call.Script, call.Keys, call.Args = replayScripts[flags], append(call.Keys, s.keys.origin()), append(call.Args, n.run, n.field, n.value)
}

// logEnd is what follow.lua tells of the origin's log.
type logEnd struct {
	entry    uint64
	token    string
	trimmed  uint64
	bypassed string
}

// keepLog has the origin keep the entries after one, as it would for a consumer group.
func (m *Migration) keepLog(ctx context.Context, g *migrating, after uint64) (logEnd, error) {
	r, err := g.run(ctx, g.call(followScript, []string{g.keys.groups()}, "migrate-"+m.to.Identity, after+1))
	if err != nil {
		return logEnd{}, err
	}
	return logEnd{r.uint64(), r.text(), r.uint64(), r.text()}, nil
}

// checkLog returns the log's end, or a gap if it cannot lead there from the shard's place.
func (m *Migration) checkLog(ctx context.Context, g *migrating) (logEnd, error) {
	switch end, err := m.keepLog(ctx, g, g.Entry); {
	case err != nil:
		return end, err
	case end.entry < g.Entry || end.entry == g.Entry && end.token != g.Token:
		return end, gapByFailover
	case end.trimmed > g.Entry:
		return end, gapByTrim
	case end.bypassed != g.Bypassed:
		return end, gapByBypass
	default:
		return end, g.checkAhead(ctx)
	}
}

func (m *Migration) catchUp(ctx context.Context, g *migrating) error {
	// A parcel is in neither the log nor a series.
	if err := g.deliverParcels(ctx); err != nil {
		return err
	}
	end, err := m.checkLog(ctx, g)
	if err != nil {
		return err
	}
	if end.entry == g.Entry {
		return m.copyKeys(ctx, g)
	}
	return m.replay(ctx, g, end.entry)
}

// replay moves the shard's place to an entry.
func (m *Migration) replay(ctx context.Context, g *migrating, last uint64) error {
	for perCall := 8; g.Entry < last; {
		messages, err := g.readStream(ctx, g.keys.log(), g.Entry+1, last, int64(perCall))
		if err == nil {
			err = g.refreshCatalog(ctx)
		}
		if err == nil {
			err = m.copyKeys(ctx, g)
		}
		if err != nil {
			return err
		}
		entries, ids := make([]logentry.Entry, len(messages)), make([][]labels.ID, len(messages))
		next, weight, chained := g.place, 1, len(messages) > 0
		for i, message := range messages {
			if err := g.decodeEntry(&entries[i], message); err != nil {
				return err
			}
			var known bool
			ids[i], known = g.name(entries[i].Refs)
			chained = chained && field(message, "after") == next.Token && known
			next.Entry, next.Token, weight = next.Entry+1, field(message, "token"), weight+len(ids[i])+entryWeight
		}
		// The catalog has named the refs rightly if the entries are still in the log.
		if _, err := m.checkLog(ctx, g); err != nil {
			return err
		}
		if !chained {
			return gapByFailover
		}
		if err := m.appendAll(ctx, g, entries, ids); err != nil {
			return err
		}
		if err := m.savePlace(ctx, g, next); err != nil {
			return err
		}
		perCall = max(1, min(maxCallItems, 2*perCall, weightPerCall*len(messages)/weight))
	}
	_, err := m.checkLog(ctx, g)
	return err
}

// appendAll gives the target what it lacks of the entries after the shard's place. A delete is
// for series that are yet to be copied too, since a run that was cut off may have left part of one.
func (m *Migration) appendAll(ctx context.Context, g *migrating, entries []logentry.Entry, ids [][]labels.ID) error {
	batch := m.to.NewBatch()
	for i, e := range entries {
		number := g.Entry + 1 + uint64(i)
		if batch.Delete != nil || e.Delete != nil || batch.Len()+len(e.Refs) > logentry.MaxLen {
			if err := m.append(ctx, g, batch, number-1); err != nil {
				return err
			}
			batch = m.to.NewBatch()
		}
		batch.Delete = e.Delete
		for j, id := range ids[i] {
			switch {
			case id == labels.ID{}, number <= g.taken[m.to.ShardOf(id)]:
			case e.Delete != nil:
				batch.Add(id, 0, 0)
			case g.isPast(uint32(e.Refs[j]), e.Times[j]):
				batch.Add(id, e.Times[j], e.Values[j])
			}
		}
	}
	return m.append(ctx, g, batch, g.Entry+uint64(len(entries)))
}

// append stores a batch that ends with an entry of the origin's.
func (m *Migration) append(ctx context.Context, g *migrating, batch *Batch, entry uint64) error {
	if batch.Len() == 0 {
		return nil
	}
	// The process may have no upkeep to make room in the log.
	if m.unfolded >= m.to.shards[0].maxBacklog()/3 {
		if err := m.to.Fold(ctx); err != nil {
			return err
		}
		m.unfolded = 0
	}
	batch.replay = &replayNote{m.run, g.field("taken"), fmt.Sprint(g.Copy, " ", entry)}
	if err := m.to.appendWholeBuckets(ctx, batch); err != nil {
		return err
	}
	if batch.Verdicts.Refuse() {
		return gapByExpiry
	}
	m.unfolded += batch.Len() + entryWeight
	switch {
	case batch.Delete == nil:
		m.Replayed += int64(batch.Len())
	case entry > 0:
		m.Deletes++
	}
	return nil
}

// appendWholeBuckets returns a gap for a delete that would split a bucket of which only a rollup
// remains. The origin may still have had its points.
func (set *Set) appendWholeBuckets(ctx context.Context, batch *Batch) error {
	if batch.Delete == nil || batch.Delete.Covers(point.Always) || len(set.Rules().Rollups) == 0 {
		return cmp.Or(batch.Append(ctx)...)
	}
	var ids []labels.ID
	for i := range batch.parts {
		ids = append(ids, batch.parts[i].ids...)
	}
	splits := false
	err := set.WhileNothingExpires(ctx, func() error {
		err := set.Heads(ctx, ids, func(_ int, head *layout.Head) error {
			splits = splits || head.Splits(*batch.Delete) != nil
			return nil
		})
		if err != nil || splits {
			return err
		}
		return cmp.Or(batch.Append(ctx)...)
	})
	if err == nil && splits {
		return gapByExpiry
	}
	return err
}
