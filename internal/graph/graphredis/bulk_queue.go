package graphredis

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"maps"
	"math/bits"
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/base/disksort"
	"github.com/redoubt/redoubt/internal/base/readahead"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// halfQueue sorts one side's halves of edges into the order in which they are written:
//
//	kind, last first │ shard │ the user's hash, its bits reversed │ the user │ the record
//
// So the users of one bucket come together, however many buckets there are. Followees come
// oldest first, so that the limit refuses the newest. Followers come newest first, so that all
// but the first few of a long list go into pieces.
type halfQueue struct {
	*Graph
	side   follow.Side
	sorter *disksort.Sorter
	// prefix is what comes before the record, for the last kind and user.
	prefix []byte
}

const prefixBytes = 1 + 1 + 4

func (g *Graph) newHalfQueue(side follow.Side) *halfQueue {
	return &halfQueue{Graph: g, side: side, sorter: disksort.New(g.TempDir), prefix: make([]byte, 0, disksort.MaxRecord)}
}

func (q *halfQueue) close() { q.sorter.Close() }

func (q *halfQueue) add(e follow.Edge) error {
	u, other := e.Follower, e.Followee
	if q.side == follow.Followers {
		u, other = other, u
	}
	if len(q.prefix) == 0 || string(q.prefix[prefixBytes:]) != string(u) {
		q.prefix = append(q.prefix[:0], 0, byte(q.shardOf(u).index))
		q.prefix = append(binary.BigEndian.AppendUint32(q.prefix, bits.Reverse32(q.digestOf(u).hash())), u...)
	}
	q.prefix[0] = byte(follow.Kinds - e.Kind)
	half := append(binary.BigEndian.AppendUint32(q.prefix, uint32(e.Since)), other...)
	q.orient(half[len(q.prefix):])
	return q.sorter.Add(half)
}

// orient turns a record into bytes that sort in the side's order, and back.
func (q *halfQueue) orient(record []byte) {
	for i := 0; i < len(record) && q.side == follow.Followers; i++ {
		record[i] = ^record[i]
	}
}

// halves is those of one user that are still to be written.
type halves struct {
	user    follow.User
	hash    uint32
	records []follow.Record
}

// batch is the halves of some users of one shard, all of one kind.
type batch struct {
	shard *shard
	kind  follow.Kind
	users []*halves
}

const (
	usersPerBatch, bytesPerBatch = 4096, 256 << 10
	// A user's followees are merged as a whole, so they are only cut apart beyond the highest limit.
	mostFolloweesAtOnce = 100_000
)

// each visits the halves in order. Those of one user may go on in the next batch.
func (q *halfQueue) each(visit func(batch) error) error {
	for b, err := range readahead.Of(q.batches, 1) {
		if err == nil {
			err = visit(b)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (q *halfQueue) batches(yield func(batch, error) bool) {
	var b batcher
	var prefix, record []byte
	for half, err := range q.sorter.All() {
		if err != nil {
			yield(batch{}, err)
			return
		}
		same := prefix != nil && bytes.HasPrefix(half, prefix)
		s, kind := q.shards[half[1]], follow.Kinds-follow.Kind(half[0])
		full := b.text.Len() >= bytesPerBatch || !same && len(b.users) == usersPerBatch
		if same && q.side == follow.Following {
			full = len(b.last().records) == mostFolloweesAtOnce
		}
		if prefix == nil || full || s != b.shard || kind != b.kind {
			if prefix != nil && !yield(b.batch, nil) {
				return
			}
			b, same = batcher{batch: batch{shard: s, kind: kind}}, false
		}
		if !same {
			prefix = append(prefix[:0], half[:prefixBytes+follow.UserBytes(half[prefixBytes])]...)
			b.addUser(prefix[prefixBytes:], bits.Reverse32(binary.BigEndian.Uint32(half[2:])))
		}
		record = append(record[:0], half[len(prefix):]...)
		q.orient(record)
		if repeated := same && q.side == follow.Followers && string(b.records[len(b.records)-1]) == string(record); !repeated {
			b.addRecord(record)
		}
	}
	if prefix != nil {
		yield(b.batch, nil)
	}
}

// batcher builds a batch whose users share their memory, which spares an allocation for each half.
type batcher struct {
	batch
	text    strings.Builder
	records []follow.Record
}

func (b *batcher) last() *halves { return b.users[len(b.users)-1] }

func (b *batcher) keep(text []byte) string {
	b.text.Write(text)
	return b.text.String()[b.text.Len()-len(text):]
}

func (b *batcher) addUser(u []byte, hash uint32) {
	b.users = append(b.users, &halves{user: follow.User(b.keep(u)), hash: hash})
}

func (b *batcher) addRecord(record []byte) {
	b.records = append(b.records, follow.Record(b.keep(record)))
	b.last().records = slices.Clip(b.records[len(b.records)-1-len(b.last().records):])
}

// entrySizes estimates the bytes that some edges will take in buckets, from a sample of their users.
type entrySizes struct {
	seed maphash.Seed
	// sample has the bytes of records of each user whose hash starts with so many zeros.
	sample map[follow.User]int
	zeros  int
}

func newEntrySizes() *entrySizes {
	return &entrySizes{seed: maphash.MakeSeed(), sample: map[follow.User]int{}}
}

func (s *entrySizes) leavesOut(u follow.User, _ int) bool {
	return bits.LeadingZeros64(maphash.String(s.seed, string(u))) < s.zeros
}

func (s *entrySizes) add(u, other follow.User) {
	const mostUsers, usualGapBytes = 8192, 3
	if s.leavesOut(u, 0) {
		return
	}
	s.sample[u] += usualGapBytes + len(other)
	if len(s.sample) > mostUsers {
		s.zeros++
		maps.DeleteFunc(s.sample, s.leavesOut)
	}
}

func (s *entrySizes) total() (size int) {
	for u, records := range s.sample {
		// A section starts with its header, a run's length and a whole time.
		entry := len(u) + shortSectionBytes + 2 + records
		if entry > entryMost {
			entry = len(u)
		}
		size += 1 + entry
	}
	return size << s.zeros
}
