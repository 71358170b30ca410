package graphredis

import (
	"context"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// edit is one key of a swap. bulk.lua has the letters.
type edit struct {
	letter         byte
	key, old, next string
}

// merger is a user as they were read, and what they are to become.
type merger struct {
	*halves
	found stored
	// draft is valid only until the next user is merged.
	draft *draft
	// added is set if the draft has new records, and edits are those of keys that it leaves out.
	added bool
	edits []edit
	// digests are those of the followers that it adds.
	digests []byte
	// made is called once the draft is stored. It takes what is done out of the halves.
	made func()
}

// swap is a bucket and its small users, or one user who has a head.
type swap struct {
	// mostBuckets is how many the shard can have before the bucket is split.
	mostBuckets uint32
	edits       []edit
	users       []*merger
}

// swapper makes one attempt at some users of a shard.
type swapper struct {
	*load
	shard *shard
	// merge adds to a user's draft. It passes the user over by leaving made nil.
	merge func(context.Context, *merger) error
	// seen is the id of the last note that merge heeds, if it heeds any.
	seen string

	draft        draft
	swaps        []swap
	edits, bytes int
	// conflicts has the users who changed between the reading and the swap.
	conflicts []*halves
}

// A call of this size takes Redis two or three milliseconds.
const editsPerCall, bytesPerCall = 500, 256 << 10

// mergeAll tries a few times for each user. Those who keep changing or cannot be read keep their halves.
func (l *load) mergeAll(ctx context.Context, b batch, im *importer, merge func(context.Context, *merger) error) error {
	const mostAttempts = 3
	users := b.users
	for attempt := 0; attempt < mostAttempts && len(users) > 0; attempt++ {
		seen, err := im.catchUp(ctx, b.shard)
		if err != nil {
			return err
		}
		w := swapper{load: l, shard: b.shard, merge: merge, seen: seen}
		large, err := w.mergeSmall(ctx, users)
		for some := range slices.Chunk(large, headsPerCall) {
			if err == nil {
				err = w.mergeLarge(ctx, some)
			}
		}
		if err == nil {
			err = w.send(ctx)
		}
		if err != nil {
			return err
		}
		users = w.conflicts
		slices.SortFunc(users, func(a, b *halves) int { return int(int64(bits.Reverse32(a.hash)) - int64(bits.Reverse32(b.hash))) })
	}
	return nil
}

func (w *swapper) get(ctx context.Context, keys []string) ([]string, error) {
	call := &redisx.Call{Keys: append([]string{w.shard.marker}, keys...)}
	if err := w.Client.Run(ctx, call); err != nil {
		return nil, err
	}
	_, err := w.shard.heed(call.Reply[0])
	return call.Reply[1:], err
}

// mergeSmall takes users in the order of their buckets, and returns those who have a head.
func (w *swapper) mergeSmall(ctx context.Context, users []*halves) (large []*halves, _ error) {
	const bucketsPerRead = 128
	for len(users) > 0 {
		var groups [][]*halves
		var keys []string
		t := w.shard.table()
		for len(users) > 0 && len(groups) < bucketsPerRead {
			number, n := t.address(users[0].hash), 1
			for n < len(users) && t.address(users[n].hash) == number {
				n++
			}
			groups, keys, users = append(groups, users[:n]), append(keys, w.shard.keys.bucket(number)), users[n:]
		}
		buckets, err := w.get(ctx, keys)
		for i := 0; i < len(groups) && err == nil; i++ {
			var some []*halves
			some, err = w.mergeBucket(ctx, t.splitsAt(t.address(groups[i][0].hash)), edit{'b', keys[i], buckets[i], ""}, groups[i])
			large = append(large, some...)
		}
		if err != nil {
			return nil, err
		}
	}
	return large, nil
}

// splitsAt returns the number of the next bucket that will take users from one.
func (t table) splitsAt(number uint32) uint32 {
	span := uint32(1) << bits.Len32(number)
	for number+span < t.buckets {
		span *= 2
	}
	return number + span
}

func (w *swapper) mergeBucket(ctx context.Context, mostBuckets uint32, bucket edit, users []*halves) (large []*halves, _ error) {
	var entries []string
	places := map[follow.User]int{}
	valid := eachEntry(bucket.old, func(u follow.User, entry string) { places[u], entries = len(entries), append(entries, entry) })
	if !valid {
		return nil, nil
	}
	s := swap{mostBuckets: mostBuckets, edits: []edit{bucket}}
	entries, s.users = slices.Grow(entries, len(users)), make([]*merger, 0, len(users))
	mergers := make([]merger, len(users))
	for i, h := range users {
		place, present := places[h.user]
		m := &mergers[i]
		m.halves = h
		if present {
			m.found.entry = entries[place]
		}
		if m.found.entry == string(h.user) {
			large = append(large, h)
			continue
		}
		next, err := w.prepare(ctx, m, &s)
		switch {
		case err != nil:
			return nil, err
		case next.entry == "":
		case present:
			entries[place] = next.entry
		default:
			entries = append(entries, next.entry)
		}
	}
	text := append(make([]byte, 0, 4*bucketBytes), emptyBucket...)
	for _, entry := range entries {
		text = appendSized(text, entry)
	}
	s.edits[0].next = string(text)
	return large, w.queue(ctx, s)
}

func (w *swapper) mergeLarge(ctx context.Context, users []*halves) error {
	var keys []string
	for _, h := range users {
		head, body, _ := w.shard.keys.ownKeys(w.digestOf(h.user))
		keys = append(keys, head, body)
	}
	values, err := w.get(ctx, keys)
	for i := 0; i < len(users) && err == nil; i++ {
		m, s := &merger{halves: users[i], found: stored{string(users[i].user), values[2*i], values[2*i+1]}}, swap{mostBuckets: math.MaxUint32}
		var next stored
		next, err = w.prepare(ctx, m, &s)
		// One whom a repair has left with a head and few records would now move into the bucket.
		if err == nil && (next == stored{} || next.head != "") {
			err = w.queue(ctx, s)
		}
	}
	return err
}

// prepare adds a user's own keys to a swap. It returns what they are to hold, or nothing if they stay as they are.
func (w *swapper) prepare(ctx context.Context, m *merger, s *swap) (next stored, _ error) {
	h, err := w.parseHead(m.user, m.found, "")
	sound := false
	if err == nil {
		w.draft, sound = h.draft(m.user)
		m.draft = &w.draft
	}
	if !sound {
		return next, nil // A single change will say what is wrong.
	} else if err := w.merge(ctx, m); err != nil || m.made == nil {
		return next, err
	}
	s.users, s.edits = append(s.users, m), append(s.edits, m.edits...)
	var pieces []piece
	if m.added {
		pieces = m.draft.spill()
		next = m.draft.encode()
	}
	if next.head == "" && m.found.head == "" {
		return next, nil
	}
	d := w.digestOf(m.user)
	head, body, directory := w.shard.keys.ownKeys(d)
	switch {
	case !m.added:
		s.edits = append(s.edits, edit{'c', head, m.found.head, ""}, edit{'c', body, m.found.body, ""})
	case m.found.body != "" || next.body != "":
		s.edits = append(s.edits, edit{'s', head, m.found.head, next.head}, edit{'s', body, m.found.body, next.body})
	default: // Whatever gives the user a body changes the head too.
		s.edits = append(s.edits, edit{'s', head, m.found.head, next.head})
	}
	for i, side := range m.draft.sides {
		if side.deep && !h.sides[i].deep {
			s.edits = append(s.edits, edit{'r', directory, "", string([]byte{byte(i + 1)})})
		}
	}
	for _, p := range pieces {
		s.edits = append(s.edits, edit{'n', w.shard.keys.piece(d, p.number()), "", string(p.records)}, edit{'z', directory, "", p.member})
	}
	return next, nil
}

func (w *swapper) queue(ctx context.Context, s swap) error {
	if len(s.users) == 0 {
		return nil
	}
	bytes := 0
	for i, e := range s.edits {
		if e.old == e.next && (e.letter == 'b' || e.letter == 's') {
			s.edits[i].letter, s.edits[i].next = 'c', ""
		}
		bytes += len(e.old) + len(e.next)
	}
	if w.edits+len(s.edits) > editsPerCall || w.bytes+bytes > bytesPerCall {
		if err := w.send(ctx); err != nil {
			return err
		}
	}
	w.swaps, w.edits, w.bytes = append(w.swaps, s), w.edits+len(s.edits), w.bytes+bytes
	return nil
}

// send makes the swaps that are queued, in one step.
func (w *swapper) send(ctx context.Context) error {
	swaps := w.swaps
	w.swaps, w.edits, w.bytes = nil, 0, 0
	if err := w.renew(ctx); err != nil || len(swaps) == 0 {
		return err
	}
	var plan, digests []byte
	keys, args := []string(nil), []any{nil}
	for _, s := range swaps {
		plan = binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint32(plan, s.mostBuckets), uint16(len(s.edits)))
		for i := range s.edits {
			e := &s.edits[i]
			plan, keys, args = append(plan, e.letter), append(keys, e.key), append(args, &e.old, &e.next)
		}
		plan = binary.BigEndian.AppendUint16(plan, uint16(4*len(s.users)))
		for _, m := range s.users {
			plan, digests = binary.BigEndian.AppendUint32(plan, m.hash), append(digests, m.digests...)
		}
	}
	args[0] = plan
	keys, args = append(keys, w.shard.keys.notes()), append(args, w.seen)
	results := make([]byte, len(swaps))
	// The journal may have been read further since the drafts were made.
	if !w.anyEnded(w.shard, digests) {
		keys, args = w.nextStep(w.shard, keys, args, digests)
		call := w.shard.call(bulkScript, keys, args...)
		err := outcome(w.Client.RunAcked(ctx, call), call)
		w.begun = w.begun || err == nil || call.InDoubt
		if err != nil {
			return err
		} else if _, err := w.shard.heed(call.Reply[1]); err != nil {
			return err
		}
		text, _, err := w.stepped(w.shard, slices.Delete(call.Reply, 1, 2))
		if err != nil {
			return err
		}
		results = []byte(text)
	}
	for i, s := range swaps {
		for _, m := range s.users {
			if results[i] != '1' {
				w.conflicts = append(w.conflicts, m.halves)
			} else {
				m.made()
			}
		}
	}
	return nil
}
