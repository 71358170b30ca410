package ingest

import (
	"context"
	"slices"
	"sync"
	"unsafe"

	"github.com/dustin/go-humanize"

	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/series"
)

const (
	// Larger buffers are not kept for another request, which would be charged for them.
	maxSpareBytes = 2 << 20
	// sendingBytes is what a sample takes again in its shard's batch.
	sendingBytes = 64
)

// Batch is one request's points on their way to a store. The first limit that it
// passes ends it: Err is then set, and that is the reply.
type Batch struct {
	rc      *Receiver
	account *budget.Account
	*buffers
	omitted Omitted
	// databases is in order of the samples.
	databases []databaseRun
	// last is the cached series of the last point, and expected the one that Expected last gave.
	last, expected *known
	// met counts the points added or rejected.
	met  int
	held int
	err  error
}

type buffers struct {
	sent, unpacked []byte
	samples        []series.Sample
	// origins has each sample's place in the request, such as its line.
	origins []int32
}

var spareBuffers = sync.Pool{New: func() any { return new(buffers) }}

func (b *buffers) size() int {
	return cap(b.sent) + cap(b.unpacked) + cap(b.samples)*int(unsafe.Sizeof(series.Sample{})) + cap(b.origins)*4
}

// NewBatch returns an empty batch, which charges the account of ctx.
func (rc *Receiver) NewBatch(ctx context.Context) *Batch {
	b := &Batch{rc: rc, account: budget.Of(ctx), buffers: spareBuffers.Get().(*buffers)}
	if !b.Hold(b.size()) {
		// A small request may still fit.
		b.buffers, b.err = new(buffers), nil
	}
	return b
}

// Release ends the batch, whose buffers another may then use.
func (b *Batch) Release() {
	b.rc.held.Add(int64(-b.held))
	if b.size() <= maxSpareBytes {
		b.Truncate(0)
		spareBuffers.Put(b.buffers)
	}
}

// Err returns the limit that the batch has passed, if any. A decoder stops at it.
func (b *Batch) Err() error { return b.err }

// Hold reports whether the request may take more memory until it ends.
func (b *Batch) Hold(bytes int) bool {
	if b.err == nil {
		b.err = b.account.Hold(bytes)
	}
	if b.err != nil {
		return false
	}
	b.held += bytes
	b.rc.held.Add(int64(bytes))
	return true
}

// grow gives a buffer a capacity, if the batch may hold that.
func grow[T any](b *Batch, buffer *[]T, capacity int) bool {
	var item T
	if more := capacity - cap(*buffer); more > 0 && b.Hold(more*int(unsafe.Sizeof(item))) {
		*buffer = append(make([]T, 0, capacity), *buffer...)
	}
	return b.err == nil
}

func tooLarge(format string, args ...any) error {
	return fault.Newf(fault.ErrTooLarge, format+"; send smaller batches (nothing was stored)", args...)
}

func sizeText(bytes int) string { return humanize.IBytes(uint64(bytes)) }

func (b *Batch) meet(points int) bool {
	b.met += points
	if b.met > b.rc.limits.Points && b.err == nil {
		b.err = tooLarge("the request has more than the limit of %d points", b.rc.limits.Points)
	}
	return b.err == nil
}

// Add adds a sample, whose time must be in [series.AllTime].
func (b *Batch) Add(origin int, sample series.Sample) {
	if !b.meet(1) {
		return
	}
	if n := len(b.samples); n == cap(b.samples) {
		capacity := min(max(2*n, 256), b.rc.limits.Points)
		if !grow(b, &b.samples, capacity) || !grow(b, &b.origins, capacity) {
			return
		}
	}
	b.samples, b.origins = append(b.samples, sample), append(b.origins, int32(origin))
}

// Samples returns those added, for the decoder to complete.
func (b *Batch) Samples() []series.Sample { return b.samples }

// Truncate takes back all but the first n samples. They still count towards the
// limit, which thus bounds the work that a request causes.
func (b *Batch) Truncate(n int) {
	clear(b.samples[n:])
	b.samples, b.origins = b.samples[:n], b.origins[:n]
}

// Reject notes points that can never be stored.
func (b *Batch) Reject(origin, points int, reason Reason, why error) {
	if b.meet(points) {
		b.omitted.reject(origin, points, reason, why.Error)
	}
}

// drop rejects a sample that was added. It keeps its place until removeDropped.
func (b *Batch) drop(index int, reason Reason, why func() string) {
	b.omitted.reject(int(b.origins[index]), 1, reason, why)
	b.origins[index] = dropped
}

// dropped is the origin of a sample that is to be removed.
const dropped = -1

func (b *Batch) removeDropped() {
	kept := slices.Index(b.origins, dropped)
	if kept < 0 {
		return
	}
	for i := kept + 1; i < len(b.origins); i++ {
		if b.origins[i] != dropped {
			b.samples[kept], b.origins[kept] = b.samples[i], b.origins[i]
			kept++
		}
	}
	b.Truncate(kept)
}

// Skip notes something that no store can hold as it is.
func (b *Batch) Skip(kind Unsupported) { b.omitted.Skipped[kind]++ }

// ID returns the series that key spells in the protocol. If that is not known yet,
// it calls parse, and may keep a copy of key.
func (b *Batch) ID(key []byte, parse func(key []byte) (series.ID, error)) (series.ID, error) {
	k := b.last.successor()
	if k == nil || k.key != string(key) {
		part := b.rc.ids.partOf(key)
		k = part.get(key)
		if k == nil {
			id, err := parse(key)
			if err != nil || !b.Hold(id.Size()) {
				return id, err
			}
			k = part.put(key, id)
			if k == nil {
				return id, nil
			}
		}
		b.last.precede(k)
	}
	b.last = k
	return k.id, nil
}

// Expected returns the key that is likely to come next, or "".
func (b *Batch) Expected() string {
	b.expected = b.last.successor()
	if b.expected == nil {
		return ""
	}
	return b.expected.key
}

// AddExpected adds a point of the series whose key Expected has just returned.
func (b *Batch) AddExpected(origin int, at series.Time, value float64) {
	b.last = b.expected
	b.Add(origin, series.Sample{Series: b.last.id, Time: at, Value: value})
}

// Omitted returns what has been rejected or skipped so far.
func (b *Batch) Omitted() *Omitted { return &b.omitted }
