package tsapi

import (
	"cmp"
	"strings"

	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/front/resp"
	"github.com/redoubt/redoubt/internal/series/keyspace"
)

// tsInfo is TS.INFO key [DEBUG].
func tsInfo(r *request) error {
	if len(r.args) > 3 {
		return errArity
	}
	key, err := r.view.Key(r.args[1])
	if err != nil {
		return err
	}
	stats, err := r.view.Stats(key)
	if err != nil {
		return err
	}
	out, debug := r.out, options(r.args[2:]).has("DEBUG")
	if debug {
		out.Map(16)
	} else {
		out.Map(14)
	}
	layout := chunkLayoutOf(key)
	writeIntField(out, "totalSamples", stats.Samples)
	writeIntField(out, "memoryUsage", stats.Bytes)
	writeIntField(out, "firstTimestamp", stats.First)
	writeIntField(out, "lastTimestamp", stats.Last)
	writeIntField(out, "retentionTime", key.Retention)
	writeIntField(out, "chunkCount", layout.count(stats.Samples))
	writeIntField(out, "chunkSize", layout.bytes)
	out.Simple("chunkType")
	out.Simple(layout.encoding)
	out.Simple("duplicatePolicy")
	out.Simple(key.Policy.String())
	out.Simple("labels")
	shownLabels{all: true}.write(out, key.Labels)
	writeRules(out, key)
	writeIntField(out, "ignoreMaxTimeDiff", key.Ignore.Time)
	out.Simple("ignoreMaxValDiff")
	out.Double(key.Ignore.Value)
	if !debug {
		return nil
	}
	out.Simple("keySelfName")
	out.Bulk(key.Name)
	out.Simple("Chunks")
	return r.writeChunks(key, layout)
}

func writeIntField(out *resp.Writer, name string, n int64) {
	out.Simple(name)
	out.Int(n)
}

func writeRules(out *resp.Writer, key *keyspace.Key) {
	out.Simple("sourceKey")
	if key.HasSource {
		out.Bulk(key.Source)
	} else {
		out.Null()
	}
	out.Simple("rules")
	beginEntries(out, len(key.Rules))
	for _, rule := range key.Rules {
		beginEntry(out, rule.Destination, 3, 0)
		out.Int(rule.Grid.Width)
		out.Simple(strings.ToUpper(rule.Aggregator.String()))
		out.Int(rule.Grid.Align)
	}
}

// A chunkLayout is the chunks that TS.INFO reports. They are nominal, since a store packs the samples of many
// keys together: a chunk of CHUNK_SIZE holds a sample in 16 bytes, or in 2 if it is compressed.
type chunkLayout struct {
	encoding       string
	bytes, samples int64
}

func chunkLayoutOf(key *keyspace.Key) chunkLayout {
	size := cmp.Or(key.ChunkSize, keyspace.DefaultChunkSize)
	if key.Uncompressed {
		return chunkLayout{"uncompressed", size, max(size/16, 1)}
	}
	return chunkLayout{"compressed", size, max(size/2, 1)}
}

// count is at least 1, since an empty key has an empty chunk.
func (l chunkLayout) count(samples int64) int64 { return max((samples+l.samples-1)/l.samples, 1) }

func (r *request) writeChunks(key *keyspace.Key, layout chunkLayout) error {
	type chunk struct{ first, last, samples int64 }
	const chunkBytes = 2 * 24 // The slice may be half empty.
	chunks, memory := []chunk{{first: -1, last: -1}}, budget.Of(r.ctx).Meter()
	err := r.view.Scan(keyspace.Scan{
		Keys: []*keyspace.Key{key}, To: keyspace.MaxTime,
		Visit: func(_ int, samples []keyspace.Sample) (int, error) {
			for _, s := range samples {
				if chunks[len(chunks)-1].samples == layout.samples {
					chunks = append(chunks, chunk{})
				}
				c := &chunks[len(chunks)-1]
				if c.samples == 0 {
					c.first = s.Time
				}
				c.last, c.samples = s.Time, c.samples+1
			}
			return len(samples), memory.Reach(int64(len(chunks)) * chunkBytes)
		},
	})
	if err != nil {
		return err
	}
	r.out.Array(len(chunks))
	for _, c := range chunks {
		r.out.Map(5)
		writeIntField(r.out, "startTimestamp", c.first)
		writeIntField(r.out, "endTimestamp", c.last)
		writeIntField(r.out, "samples", c.samples)
		writeIntField(r.out, "size", layout.bytes)
		r.out.Simple("bytesPerSample")
		if c.samples == 0 {
			r.out.Double(0)
		} else {
			r.out.Double(float64(float32(layout.bytes) / float32(c.samples)))
		}
	}
	return nil
}
