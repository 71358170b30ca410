package shard

import (
	"context"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/redoubt/redoubt/internal/series/point"
)

// judgment is what a writer has decided about an entry's late points, or those whose names are taken.
type judgment struct {
	// condition is what the log must find for the verdicts to hold. It is empty before there are any.
	condition string
	verdicts  Verdicts
	// added is all the entry's points, those that the verdicts leave out included.
	added []Sample
}

// judge leaves in the entry the points that can be stored. answer is the rest of the script's "late".
func (p *part) judge(ctx context.Context, answer reply) error {
	expired, condition := answer.int64(), answer.text()
	verdicts, err := p.shard.set.judge(ctx, slices.DeleteFunc(slices.Clone(p.added()), func(s Sample) bool { return s.Time > expired }))
	if err != nil {
		return err
	}
	p.judged.condition = condition
	p.obey(verdicts)
	return nil
}

func (p *part) added() []Sample {
	j := &p.judged
	if j.added == nil {
		j.added = make([]Sample, len(p.ids))
		for i, id := range p.ids {
			j.added[i] = Sample{id, point.Point{Time: p.entry.Times[i], Value: p.entry.Values[i]}}
		}
	}
	return j.added
}

// obey makes the entry of the added points that have no verdict.
func (p *part) obey(verdicts Verdicts) {
	added := p.added()
	p.judged.verdicts = verdicts
	p.ids, p.entry.Times, p.entry.Values = p.ids[:0], p.entry.Times[:0], p.entry.Values[:0]
	for _, s := range added {
		if verdicts.Of(s) == (Verdict{}) {
			p.ids, p.entry.Times, p.entry.Values = append(p.ids, s.Series), append(p.entry.Times, s.Time), append(p.entry.Values, s.Value)
		}
	}
}

// digest returns a receipt's digest of its write, changed by which points were refused. So a
// repeat of the write is judged again, and its sender hears of those too.
func (j *judgment) digest(content [8]byte) []byte {
	const multiplier = 0x9e3779b97f4a7c15
	digest := binary.LittleEndian.Uint64(content[:])
	for i, s := range j.added {
		if j.verdicts.Of(s).Refusal != "" {
			digest = digest*multiplier + uint64(i) + 1
		}
	}
	return binary.LittleEndian.AppendUint64(nil, digest)
}

func (b *Batch) noteVerdicts(p *part) {
	if len(b.Verdicts) == 0 {
		b.Verdicts = p.judged.verdicts
	} else {
		maps.Copy(b.Verdicts, p.judged.verdicts)
	}
}
