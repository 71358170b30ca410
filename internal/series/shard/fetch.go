package shard

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/layout"
)

// partRead is a part to fetch, and then its content: none if it is missing.
type partRead struct {
	shard *Shard
	ref   uint32
	id    labels.ID
	layout.Content
	// err is set if the object store failed, which is no reason to fail the others.
	err error
}

func (s *Shard) partReads(ref uint32, id labels.ID, parts []layout.Part) []*partRead {
	reads := make([]*partRead, len(parts))
	for i, p := range parts {
		reads[i] = &partRead{shard: s, ref: ref, id: id, Content: layout.Content{Part: p}}
	}
	return reads
}

// fetch fills in the reads.
func (set *Set) fetch(ctx context.Context, reads []*partRead) error {
	var inRedis, cold []*partRead
	var strings []stringRead
	var sliced []layout.SliceRead
	for _, read := range reads {
		switch read.Part.Kind {
		case layout.InlineBlock:
			read.Data = read.Part.Inline()
		case layout.Cold:
			cold = append(cold, read)
		case layout.Slice:
			sliced = append(sliced, layout.SliceRead{Series: read.shard.series(read.id), Content: &read.Content})
		default:
			inRedis = append(inRedis, read)
			strings = append(strings, stringRead{read.shard, read.shard.keys.segment(read.ref, read.Part.Number), read.Part.Size})
		}
	}
	// Redis runs a pipeline's commands back to back, so it is kept short.
	const slicesPerTrip = 16
	for some := range slices.Chunk(sliced, slicesPerTrip) {
		if err := set.Client.Retry(ctx, func() error { return set.Driver.Read(ctx, set.Client.Redis, some) }); err != nil {
			return err
		}
	}
	set.fetchCold(ctx, cold)
	found, err := set.fetchStrings(ctx, strings)
	for i, data := range found {
		inRedis[i].Data = data
	}
	return err
}

// stringRead is a string to fetch, and its expected size.
type stringRead struct {
	shard *Shard
	key   string
	size  int
}

// fetchStrings takes one round trip. A string that is missing comes back empty.
func (set *Set) fetchStrings(ctx context.Context, reads []stringRead) ([][]byte, error) {
	if len(reads) == 0 {
		return nil, nil
	}
	type mget struct {
		redisx.Call
		reads []int
		size  int
	}
	var mgets []*mget
	var calls []*redisx.Call
	open := make([]*mget, set.Len())
	for i, read := range reads {
		m := open[read.shard.index]
		if m == nil || len(m.reads) == maxCallItems || m.size >= maxCallBytes {
			m = &mget{}
			open[read.shard.index], mgets, calls = m, append(mgets, m), append(calls, &m.Call)
		}
		m.Keys, m.reads, m.size = append(m.Keys, read.key), append(m.reads, i), m.size+read.size
	}
	if err := set.Client.Run(ctx, calls...); err != nil {
		return nil, err
	}
	found := make([][]byte, len(reads))
	for _, m := range mgets {
		for i, data := range m.Reply {
			found[m.reads[i]] = []byte(data)
		}
	}
	return found, nil
}

// fetchCold asks for just the parts' bytes, once for those that lie end to end.
func (set *Set) fetchCold(ctx context.Context, reads []*partRead) {
	if len(reads) == 0 {
		return
	}
	refused := set.checkObjects(ctx)
	slices.SortFunc(reads, func(a, b *partRead) int {
		return cmp.Or(cmp.Compare(a.Part.Number, b.Part.Number), cmp.Compare(a.Part.Offset, b.Part.Offset))
	})
	var requests errgroup.Group
	requests.SetLimit(16)
	for len(reads) > 0 {
		first := reads[0]
		n, size := 0, 0
		for ; n < len(reads) && reads[n].Part.Number == first.Part.Number && reads[n].Part.Offset == first.Part.Offset+int64(size); n++ {
			size += reads[n].Part.Size
		}
		run := reads[:n]
		reads = reads[n:]
		requests.Go(func() error {
			var data []byte
			err := refused
			if err == nil {
				data, err = set.Objects.ReadRange(ctx, first.shard.fileName(first.Part.Number), first.Part.Offset, size)
			}
			for _, read := range run {
				if err == nil && len(data) >= read.Part.Size {
					read.Data, data = data[:read.Part.Size], data[read.Part.Size:]
				} else if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, io.ErrUnexpectedEOF) {
					read.err = objectError(err)
				}
			}
			return nil
		})
	}
	_ = requests.Wait() // Each read keeps its error.
}
