package banredis

import (
	"context"
	"slices"
	"strconv"

	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/blocklist/banpage"
)

// A glance is a check's read by plain commands, since a script costs more than the round trip.
// It picks its pages by the marker that was last read. It fetches them with one MGET, and
// then a few fields of the marker. That is as exact as the script, because:
//
//  1. No page is cached, and an MGET sees its pages at one instant.
//  2. A list is lost, replaced or rebuilt only with a new epoch. Its pages are split, and an
//     import is published or copied, only by a Job, each step of which has a new token.
//  3. Epochs and tokens are random. If they are the same after the MGET as at some time
//     before it, they were the same during it, even if a failover came between.
//  4. Outside a Job, only the depths change which pages a check needs, and only the last
//     import and revision change whether it asks SQL. Those are fetched too.

var (
	glancedFields = []any{"epoch", "job", "depths"}
	glancedInCopy = slices.Concat(glancedFields, []any{"imported", "revision"})
)

// glance reports false if the pages that may cover the keys need a read.
func (l *List) glance(ctx context.Context, keys []ban.Key) (v view, seen bool) {
	m := l.last.Load()
	// While Redis fails, a second attempt would only double each check's wait.
	if len(keys) == 0 || m.Identity != l.Identity || m.State != Ready || m.Published || l.unanswered.Load() {
		return v, false
	}
	hashes := make([]ban.Hash, 0, mostCovering)
	for _, key := range keys {
		hashes = l.Format.Covering(hashes, key, ban.Depths(m.Depths))
	}
	ids := appendPages(make([]banpage.ID, 0, mostCovering), m.shape(), hashes)
	if len(ids) > l.pagesPerCall() {
		return v, false
	}
	names := append(make([]string, 0, 1+len(ids)), l.keys.marker())
	for _, id := range ids {
		names = append(names, l.keys.page(id))
	}
	pages, marker := redisx.Call{Keys: names[1:]}, redisx.Call{Keys: names[:1], Args: glancedFields}
	if l.SQL != nil {
		marker.Args = glancedInCopy
	}
	if !l.Client.TryInOrder(ctx, &pages, &marker) {
		l.unanswered.Store(true)
		return v, false
	}
	v.Marker = *m
	if !v.confirm(marker.Reply) || slices.Contains(pages.Reply, "") {
		return view{}, false
	}
	v.pages = make([]stored, len(ids))
	size := 0
	for i, data := range pages.Reply {
		v.pages[i], size = stored{id: ids[i], data: data}, size+len(data)
	}
	l.pageBytes.Store(int64(size / len(ids)))
	return v, true
}

// confirm reports whether the marker still serves a check, by the fields that were glanced
// at. It takes the revision from them.
func (m *Marker) confirm(fields []string) bool {
	number := func(i int) int64 { n, _ := strconv.ParseInt(fields[i], 10, 64); return n }
	same := fields[0] == m.Epoch && fields[1] == m.Step && number(2) == int64(m.Depths)
	if len(fields) == len(glancedFields) {
		return same
	}
	m.Revision = number(4)
	return same && number(3) == m.Imported
}
