package graphredis

import (
	"context"
	"encoding/binary"
	"iter"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// importer is a follow.Importer. Each shard's state has a field for it, with a lease and the last note that it has taken.
//
// Invariants:
//  1. While a shard has an import, every act of its users gets a note there, in the same step. So does
//     the other half of a block. A removal is noted on every shard before it last looks for edges.
//  2. The import leaves out what its notes overrule. Each write names the last note that it had then, and
//     is not made if a later one bears on it. It then takes those notes, and decides again.
//  3. A note is deleted only once every open import has it. An import that is no longer open stops.
type importer struct {
	graph *Graph
	field string

	readers []noteReader

	mu        sync.Mutex
	overrides *follow.Overrides
}

// noteReader has the id of the last note that was taken from a shard.
type noteReader struct {
	sync.Mutex
	seen string
}

// These match notes.lua.
const noteBytes, notesPerCall = 1 + 1 + 4 + 8 + 8, 1000

func (g *Graph) aliasOf(u follow.User) follow.Alias {
	d := g.digestOf(u)
	return follow.Alias(binary.BigEndian.Uint64(d[:]))
}

func packNote(n follow.Note) []byte {
	buf := binary.BigEndian.AppendUint32([]byte{byte(n.Verb), byte(n.Kind)}, uint32(n.Since))
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(buf, uint64(n.Follower)), uint64(n.Followee))
}

func parseNote(text []byte) follow.Note {
	return follow.Note{
		Verb: follow.Verb(text[0]), Kind: follow.Kind(text[1]), Since: follow.Seconds(binary.BigEndian.Uint32(text[2:])),
		Follower: follow.Alias(binary.BigEndian.Uint64(text[6:])), Followee: follow.Alias(binary.BigEndian.Uint64(text[14:])),
	}
}

func (s *shard) importerCall(args ...any) *redisx.Call {
	return s.call(importerScript, []string{s.keys.state(), s.keys.notes()}, args...)
}

// OpenImport returns once every shard notes what its users do.
func (g *Graph) OpenImport(ctx context.Context) (follow.Importer, error) {
	im := &importer{graph: g, field: fieldImport + redisx.NewToken(), overrides: follow.NewOverrides(g.aliasOf)}
	calls := g.callEach(func(s *shard) *redisx.Call {
		return s.importerCall("open", im.field, g.lease(follow.ImportTerm), packNote(follow.Note{}))
	})
	if err := outcome(g.Client.RunAcked(ctx, calls...), calls...); err != nil {
		return nil, err
	}
	im.readers = make([]noteReader, len(calls))
	for i, call := range calls {
		im.readers[i].seen = call.Reply[2]
	}
	return im, nil
}

func (im *importer) Close(ctx context.Context) error {
	return im.graph.Client.Run(ctx, im.graph.callEach(func(s *shard) *redisx.Call { return s.importerCall("close", im.field, "*") })...)
}

// closeLapsedImports returns the calls that close those whose processes have died.
func (s *shard) closeLapsedImports(state map[string]string) (calls []*redisx.Call) {
	for field, value := range state {
		if lease, _, _ := strings.Cut(value, " "); strings.HasPrefix(field, fieldImport) && s.lapsed(lease) {
			calls = append(calls, s.importerCall("close", field, value))
		}
	}
	return calls
}

func (im *importer) Renew(ctx context.Context) error {
	ctx, cancel := peer.Hurry(ctx) // A write may be waiting for the reader.
	defer cancel()
	var shards errgroup.Group
	for _, s := range im.graph.shards {
		shards.Go(func() error {
			_, err := im.catchUp(ctx, s)
			return err
		})
	}
	return shards.Wait()
}

// catchUp takes a shard's new notes, and returns the id of the last. With no importer, that is "".
func (im *importer) catchUp(ctx context.Context, s *shard) (seen string, _ error) {
	if im == nil {
		return "", nil
	}
	r := &im.readers[s.index]
	r.Lock()
	defer r.Unlock()
	for more := true; more; {
		call := s.importerCall("renew", im.field, s.lease(follow.ImportTerm), r.seen)
		if err := outcome(s.Client.Run(ctx, call), call); err != nil {
			return "", err
		} else if call.Reply[0] == "lost" {
			return "", follow.ErrImportLapsed
		}
		im.take(call.Reply[3])
		r.seen, more = call.Reply[2], len(call.Reply[3]) == notesPerCall*noteBytes
	}
	return r.seen, nil
}

func (im *importer) take(notes string) {
	im.mu.Lock()
	defer im.mu.Unlock()
	for text := range slices.Chunk([]byte(notes), noteBytes) {
		im.overrides.Take(parseNote(text))
	}
}

// overrule is that of follow.Overrides. With no importer, nothing is overruled.
func (im *importer) overrule(c follow.Change) follow.Result {
	if im == nil {
		return 0
	}
	im.mu.Lock()
	defer im.mu.Unlock()
	return im.overrides.Overrule(c)
}

func (im *importer) Apply(ctx context.Context, changes []follow.Change) (follow.Receipt, error) {
	return im.graph.apply(ctx, changes, follow.Request{Unnoted: true}, im)
}

func (im *importer) Add(ctx context.Context, edges iter.Seq2[follow.Edge, error], stored reporter) error {
	return im.graph.addAll(ctx, edges, stored, im)
}

// NoteRemoval tells the imports that are open to leave a user out.
func (g *Graph) NoteRemoval(ctx context.Context, u follow.User) error {
	note := packNote(follow.Note{Verb: follow.Remove, Follower: g.aliasOf(u)})
	calls := g.callEach(func(s *shard) *redisx.Call { return s.importerCall("note", note) })
	return outcome(g.Client.RunAcked(ctx, calls...), calls...)
}
