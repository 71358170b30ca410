package graph

import (
	"errors"
	"iter"

	"github.com/redoubt/redoubt/internal/base/dump"
	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// otherKind starts a record that is not of follows, in the place of an id's length, which is never zero.
const otherKind = 0

// appendSaved appends the backup's record of the edges of one kind that a user has made.
func appendSaved(record []byte, kind follow.Kind, u follow.User, made follow.List) []byte {
	if kind != follow.KindFollow {
		record = append(record, otherKind, byte(kind))
	}
	return append(wire.AppendBytes(record, u.String()), made...)
}

func parseSaved(record []byte) (kind follow.Kind, u follow.User, made follow.List, ok bool) {
	if len(record) > 2 && record[0] == otherKind {
		kind, record = follow.Kind(record[1]), record[2:]
	}
	reader := wire.NewReader(record)
	u, err := follow.ParseUser(string(reader.Bytes()))
	made = follow.List(reader.Rest())
	_, valid := made.Count()
	return kind, u, made, err == nil && valid && kind < follow.Kinds
}

// savedEdges yields the edges of a graph's records.
func savedEdges(name string, records dump.Records) iter.Seq2[follow.Edge, error] {
	return func(yield func(follow.Edge, error) bool) {
		errEnough := errors.New("no more edges are wanted")
		err := records(func(record []byte) error {
			kind, u, made, ok := parseSaved(record)
			if !ok {
				return dump.Unreadable("graph", name, wire.ErrMalformed)
			}
			for r := range made.All() {
				if !yield(follow.EdgeOf(kind, u, follow.Following, r), nil) {
					return errEnough
				}
			}
			return nil
		})
		if err != nil && !errors.Is(err, errEnough) {
			yield(follow.Edge{}, err)
		}
	}
}

// countEdges adds some edges of a kind to what a backup says of a graph.
func countEdges(c *dump.Counts, kind follow.Kind, n int) {
	*[follow.Kinds]*int64{&c.Follows, &c.Requests, &c.Blocks, &c.Mutes, &c.Private}[kind] += int64(n)
}
