package graphredis

import (
	"context"
	"crypto/sha1"
	"encoding/binary"
	"math/bits"
	"strings"

	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// A key costs more than a few edges do, so a shard's users share buckets, which grow in
// number by linear hashing. A user's entry in a bucket has all their lists if those are
// small. If not, it has only the user, and says that they have a head.
//
// Invariants, which hold since a script runs atomically and has the marker among its keys:
//  1. Every bucket below the marker's count exists, even if it is empty. A user has a head
//     only while their entry says so. So any of these keys that is lost is known to be.
//  2. A user's entry is in the bucket at their address for that count. A caller may know
//     another count. Every reply has the marker, and a caller that was wrong tries again.
//  3. A split moves users only from one bucket to a new one, and buckets never merge.
//  4. Addresses come from a digest that is salted with the graph's identity. Those who
//     choose ids do not know that, so they cannot fill one bucket.

const (
	// bucketBytes is the mean size above which a shard gets more buckets.
	bucketBytes = 800
	emptyBucket = "\x02"
)

// The flags of a shard.
const (
	// migrating is set while some users may still have keys of format 1.
	migrating = 1 << iota
	// hasPrivate is set on every shard before any account becomes private.
	hasPrivate
	// loading is set while a load is open.
	loading
	// importing is set while an import is open.
	importing
)

// table is what a marker says of its shard, where Redis is the authority.
type table struct {
	buckets uint32
	flags   byte
}

const tableBytes = 4 + 1 + 6

// address returns the number of the bucket for a user's hash.
func (t table) address(hash uint32) uint32 {
	span := uint32(1) << bits.Len32(t.buckets-1)
	number := hash % span
	if number >= t.buckets {
		return number - span/2
	}
	return number
}

// hashes is how many there are.
const hashes = 1 << 32

// step goes through the buckets in the order of their hashes' bits reversed, from a cursor of
// zero until one of hashes. A split only divides a stretch of that order, so it hides
// nobody from a walk, and shows nobody twice.
func (t table) step(cursor uint64) (number uint32, next uint64) {
	number, depth := t.address(bits.Reverse32(uint32(cursor))), bits.Len32(t.buckets-1)
	if half := uint32(1) << depth / 2; number < half && number+half >= t.buckets {
		depth--
	}
	return number, (cursor | (hashes>>depth - 1)) + 1
}

// digest is where a user's keys are.
type digest [sha1.Size]byte

func (g *Graph) digestOf(u follow.User) digest {
	return sha1.Sum(append(append(make([]byte, 0, 128), g.mark...), u...))
}

func (d digest) hash() uint32 { return binary.BigEndian.Uint32(d[:]) }

// table returns what this process last saw.
func (s *shard) table() table {
	known := s.knownTable.Load()
	return table{max(uint32(known>>8), 1), byte(known)}
}

// heed notes what a marker says, and fails unless that is this graph's.
func (s *shard) heed(marker string) (table, error) {
	fields, ours := strings.CutPrefix(marker, s.mark)
	if ours && s.holdsCopies() {
		return table{buckets: 1}, nil
	} else if !ours || len(fields) < tableBytes || bigEndian(fields[:4]) == 0 {
		return table{}, follow.ErrGone
	}
	s.knownTable.Store(uint64(bigEndian(fields[:5])))
	s.wantedBuckets.Store(uint32(bigEndian(fields[5:tableBytes]) / bucketBytes))
	return table{uint32(bigEndian(fields[:4])), fields[4]}, nil
}

// grow splits buckets if they have become large, some at a time. Until it succeeds they
// are only slower, so it reports no error.
func (s *shard) grow(ctx context.Context) {
	from, goal := s.table().buckets, s.wantedBuckets.Load()
	if goal <= from+min(from/16, splitsAtOnce/4) || !s.growing.TryLock() {
		return
	}
	defer s.growing.Unlock()
	_ = s.split(ctx, goal)
}

const splitsAtOnce = 64

// split adds buckets until there are so many, or a failover has taken some back.
func (s *shard) split(ctx context.Context, goal uint32) error {
	for from := s.table().buckets; from < goal; {
		var pairs []string
		for number := from; number < min(goal, from+splitsAtOnce); number++ {
			pairs = append(pairs, s.keys.bucket(number-1<<(bits.Len32(number)-1)), s.keys.bucket(number))
		}
		reply, err := s.ask(ctx, splitScript, pairs, from)
		if err != nil {
			return err
		}
		t, err := s.heed(reply[0])
		if err != nil || t.buckets < from {
			return err
		}
		from = t.buckets
	}
	return nil
}

// setFlag sets a flag on every shard.
func (g *Graph) setFlag(ctx context.Context, flag byte) error {
	calls := g.callEach(func(s *shard) *redisx.Call { return s.call(flagScript, []string{s.keys.state()}, flag, 1) })
	return outcome(g.Client.RunAcked(ctx, calls...), calls...)
}

// allowPrivate comes before any private mark is stored. Until then, a follow need not ask
// another shard about its followee.
func (g *Graph) allowPrivate(ctx context.Context) error { return g.setFlag(ctx, hasPrivate) }

// eachEntry visits a bucket's entries, and reports whether it is well formed.
func eachEntry(bucket string, visit func(u follow.User, entry string)) (valid bool) {
	rest, valid := strings.CutPrefix(bucket, emptyBucket)
	for valid && rest != "" {
		size := int(rest[0])
		if size >= len(rest) {
			return false
		}
		entry := rest[1 : 1+size]
		u, _ := follow.ReadUser(entry)
		if u == "" {
			return false
		}
		visit(u, entry)
		rest = rest[1+size:]
	}
	return valid
}

// bucket is one as it was read.
type bucket struct {
	number uint32
	text   string
	// among is the table at that moment.
	among table
}

// eachBucket visits all of a shard's buckets, some at a time, while they may be split.
func (s *shard) eachBucket(ctx context.Context, visit func([]bucket) error) error {
	const bucketsPerCall = 64
	for cursor := uint64(0); cursor < hashes; {
		var buckets []bucket
		read, known := &redisx.Call{Keys: []string{s.marker}}, s.table()
		for at := cursor; at < hashes && len(buckets) < bucketsPerCall; {
			var number uint32
			number, at = known.step(at)
			buckets, read.Keys = append(buckets, bucket{number: number}), append(read.Keys, s.keys.bucket(number))
		}
		if err := s.Client.Run(ctx, read); err != nil {
			return err
		}
		t, err := s.heed(read.Reply[0])
		if err != nil {
			return err
		}
		if t.flags&migrating != 0 {
			if err := s.Migrate(ctx); err != nil {
				return err
			}
			continue
		}
		for i := range buckets {
			number, next := t.step(cursor)
			if number != buckets[i].number || cursor == hashes {
				buckets = buckets[:i]
				break
			}
			buckets[i].text, buckets[i].among, cursor = read.Reply[1+i], t, next
		}
		if err := visit(buckets); err != nil {
			return err
		}
	}
	return nil
}
