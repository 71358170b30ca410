package graphredis

import (
	"context"
	"encoding/binary"
	"slices"
	"strconv"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// A graph of format 1 is converted while it is in use. Its outboxes, sequences, receipts and
// removals stay as they are.
//
// Invariants. No lock guards them, so any number of processes may work, and any may be killed:
//  1. mark.lua replaces a shard's marker before anything else, and sets its migrating flag.
//     Every call of format 1 checks the marker, so from then on its keys do not change.
//  2. A user has a head of format 1 or an entry, never both: convert.lua swaps them in one
//     step. While the flag is set, whoever finds no entry looks for that head, and converts it.
//  3. A user's pieces are converted first, in order, each in one step with the count of those
//     done. convert.lua checks that count, so no failover can leave a piece behind.
//  4. The flag is cleared only if a whole scan has found no key of format 1, and the count of
//     conversions is as it was before that scan. So no failover has brought a key back.

// Fence begins the migration of the shards that are in format 1. It fails with follow.ErrGone
// unless every shard then has its marker.
func (g *Graph) Fence(ctx context.Context) error {
	return g.writeMarkers(ctx, slices.Repeat([]string{"existing"}, len(g.shards)))
}

// unmigrated returns the shards that were migrating when last seen.
func (g *Graph) unmigrated() []*shard {
	return slices.DeleteFunc(slices.Clone(g.shards), func(s *shard) bool { return s.table().flags&migrating == 0 })
}

// Migrate converts all that is left of format 1.
func (g *Graph) Migrate(ctx context.Context) error {
	const mostIdleScans = 5
	var counts []string
	for idle := 0; idle < mostIdleScans; idle++ {
		states, err := g.inspect(ctx, keys.state)
		left := g.unmigrated()
		if err != nil || len(left) == 0 {
			return err
		}
		before := counts
		counts = nil
		for _, state := range states {
			counts = append(counts, state[fieldConverted])
		}
		if !slices.Equal(counts, before) {
			idle = 0
		}
		found := false
		err = g.eachKey(ctx, func(s *shard, names []string) error {
			if !slices.Contains(left, s) {
				return nil
			}
			some, err := s.convertKeys(ctx, names)
			found = found || some
			return err
		})
		for i := 0; i < len(left) && err == nil && !found; i++ {
			s := left[i]
			_, err = s.ask(ctx, flagScript, []string{s.keys.state()}, migrating, 0, fieldConverted, counts[s.index])
		}
		if err != nil {
			return err
		}
	}
	return fault.Damagedf("graph %s has keys like %s}:ID that are empty or are no strings, and so cannot be upgraded; delete them", g.Name, g.pattern())
}

// convertKeys converts the users who have any of some keys, and reports whether there were any.
func (s *shard) convertKeys(ctx context.Context, names []string) (found bool, _ error) {
	var users []follow.User
	var pairs []string
	for _, name := range names {
		u, key := oldOwner(name), string(s.keys)+name
		switch {
		case u == "":
		case s.shardOf(u) != s:
			pairs = append(pairs, key, key) // Nothing could read it.
		case key == s.keys.oldHead(u):
			users = append(users, u)
		default:
			pairs = append(pairs, key, s.keys.oldHead(u))
		}
	}
	err := s.convert(ctx, users)
	if err == nil && len(pairs) > 0 {
		_, err = s.ask(ctx, orphansScript, pairs)
	}
	return len(users)+len(pairs) > 0, err
}

// convert converts those of some users who are in format 1. After a failover it may miss some.
func (s *shard) convert(ctx context.Context, users []follow.User) error {
	for some := range slices.Chunk(users, headsPerCall) {
		read := &redisx.Call{}
		for _, u := range some {
			read.Keys = append(read.Keys, s.keys.oldHead(u))
		}
		if err := s.Client.Run(ctx, read); err != nil {
			return err
		}
		call := userCall{shard: s, script: convertScript, ownKeys: []string{s.keys.state()}, args: []any{fieldConverted}}
		for i, u := range some {
			if read.Reply[i] == "" || slices.Contains(call.users, u) {
				continue
			}
			next, deep := convertHead(u, read.Reply[i])
			progress := ""
			if deep {
				progress = fieldProgress(s.digestOf(u))
				if err := s.convertPieces(ctx, u, progress); err != nil {
					return err
				}
			}
			call.declareUser(u)
			call.ownKeys, call.args = append(call.ownKeys, s.keys.oldDirectory(u)), append(call.args, next.entry, next.head, next.body, progress)
		}
		if len(call.users) == 0 {
			continue
		}
		if _, err := call.run(ctx); err != nil {
			return err
		}
	}
	return nil
}

// convertHead keeps damage as damage, for a verification to repair. A head that cannot be read
// becomes an entry whose head is lost.
func convertHead(u follow.User, old string) (next stored, deep bool) {
	const headerBytes, shortBytes, isShort = 19, 3, 128
	d := draft{user: u, nextPiece: 1}
	following, followers := &d.sides[follow.Following], &d.sides[follow.Followers]
	var from, to, followersFrom int
	switch field := func(from, to int) int { return int(bigEndian(old[from:to])) }; {
	case len(old) >= shortBytes && old[0] >= isShort:
		from, to, followersFrom = shortBytes, shortBytes+field(2, 3), shortBytes+field(2, 3)
		following.count, followers.count = field(0, 1)-isShort, field(1, 2)
	case len(old) >= headerBytes && old[0] == 1 && field(2, 4) >= headerBytes:
		from, to, followersFrom = field(2, 4), field(4, 6), field(6, 8)
		following.count, followers.count, d.nextPiece = field(8, 11), field(11, 15), uint32(field(15, 19))
		following.deep, followers.deep = old[1]&1 != 0, old[1]&2 != 0
	}
	if from == 0 || from > to || to > followersFrom || followersFrom > len(old) {
		return stored{entry: string(u)}, false
	}
	following.list, followers.list = follow.List(old[from:to]), follow.List(old[followersFrom:])
	for _, s := range []*draftSide{following, followers} {
		if _, valid := s.list.Count(); !valid || s.list == "" && !s.deep && s.count > 0 {
			return stored{entry: string(u)}, false
		}
	}
	return d.encode(), following.deep || followers.deep
}

// convertPieces converts a user's pieces, each into one of the same number.
func (s *shard) convertPieces(ctx context.Context, u follow.User, progress string) error {
	const piecesPerCall = 8
	for done, d := int64(0), s.digestOf(u); ; {
		members, err := redisx.Get(ctx, s.Client, func() ([]string, error) {
			return s.Client.Redis.ZRange(ctx, s.keys.oldDirectory(u), done, done+piecesPerCall).Result()
		})
		if err != nil || len(members) == 0 {
			return err
		}
		read, keys := &redisx.Call{}, []string{s.keys.state(), s.keys.oldHead(u), s.keys.oldDirectory(u)}
		for _, member := range members[:min(len(members), piecesPerCall)] {
			number := piece{member: member}.number()
			read.Keys, keys = append(read.Keys, s.keys.oldPiece(u, number)), append(keys, s.keys.oldPiece(u, number), s.keys.piece(d, number))
		}
		if err := s.Client.Run(ctx, read); err != nil {
			return err
		}
		args := []any{progress, done}
		for i, old := range read.Reply {
			next := convertPiece(members[i], follow.List(old), members[i+1:])
			args = append(args, members[i], next.member, string(next.records))
		}
		reply, err := s.ask(ctx, convertPiecesScript, keys, args...)
		if err != nil || reply[0] == "" {
			return err
		}
		done, _ = strconv.ParseInt(reply[0], 10, 64)
	}
}

// convertPiece makes the piece's last record its bound. Format 1 kept a bound whose edge had
// ended, and with it an id that no removal would find. The piece stays before the later members.
func convertPiece(member string, old follow.List, later []string) piece {
	if _, valid := old.Count(); !valid {
		return piece{member, "\x00"} // This is as unreadable as it was.
	}
	p := piece{member, pack(old)}
	if old == "" || p.bound() == oldest || p.bound() > old.Last() {
		return p
	}
	raised := string(binary.BigEndian.AppendUint32(append([]byte{member[0]}, old.Last()...), p.number()))
	if len(later) == 0 || raised < later[0] {
		p.member = raised
	}
	return p
}
