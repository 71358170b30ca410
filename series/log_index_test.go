package series_test

import (
	"slices"
	"sync/atomic"
	"testing"

	"github.com/redoubt/redoubt/internal/series/page"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

// indexedScrapes is enough for a log whose index is worth reading.
const indexedScrapes = 9

// fillLog gives a shard enough pages for an index, and leaves scrapes in its log, a page an entry.
func fillLog(t *testing.T, store *series.Store) {
	all := fleet(66*page.Size, at(0, 0))
	check(t, store.Write(t.Context(), all))
	flush(t, store)
	for _, p := range ramp(1, indexedScrapes) {
		for batch := range slices.Chunk(all, page.Size) {
			for i := range batch {
				batch[i].Time, batch[i].Value = p.Time, p.Value
			}
			check(t, store.Write(t.Context(), batch))
		}
	}
}

// countRequests counts those that match, and lets them pass.
func countRequests(proxy *redistest.Proxy, match func([]byte) bool) *atomic.Int64 {
	var n atomic.Int64
	proxy.DropReply(func(request []byte) bool {
		if match(request) {
			n.Add(1)
		}
		return false
	})
	return &n
}

func TestAReadThroughTheLogsIndexEqualsTheWholeRead(t *testing.T) {
	r := newRig(t)
	fillLog(t, r.direct)
	remove(t, r.direct, member(200), series.Span{From: second, To: 2 * second})
	var scattered []series.Sample
	for n := 0; n < 66*page.Size; n += 2 * page.Size {
		scattered = append(scattered, samples(member(n), at(second, 100))...)
	}
	check(t, r.direct.Write(t.Context(), scattered))

	ranges, singles := countRequests(r.proxy, command("xrange", ":log", "count")), countRequests(r.proxy, command("xrange", ":log"))
	equal(t, count(t, r.direct), 66*page.Size*indexedScrapes-2) // From here on it has the whole log.
	compare := func() {
		for _, n := range []int{0, 127, 128, 200, 256, 66*page.Size - 1} {
			equal(t, read(t, start(t, r.proxy.Client()).Store("s"), member(n)), read(t, r.direct, member(n)))
		}
	}
	compare()
	if ranges.Load() > 0 || singles.Load() > 6*(indexedScrapes+2) {
		t.Errorf("six reads fetched %d ranges of the log, in %d requests", ranges.Load(), singles.Load())
	}

	// The index is only a hint.
	index := r.key("*:log:pages")
	entries := r.redis.XRange(t.Context(), index, "-", "+").Val()
	check(t, r.redis.XDel(t.Context(), index, entries[0].ID, entries[1].ID, entries[len(entries)-1].ID).Err())
	compare()
	replaceKey(t, r.redis, index, "x")
	write(t, r.direct, member(0), at(hour, 1))
	compare()
	flush(t, r.direct)
	compare()
}

func TestAReadThroughTheLogsIndexTakesNothingOfALostHistory(t *testing.T) {
	for name, pause := range map[string]func([]byte) bool{"before the index": command(":log:pages"), "before the entries": command("xrange", ":log")} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t)
			writer := start(t, p.primary.Client(), noReplica).Store("s")
			fillLog(t, writer)
			p.cutLink()
			write(t, writer, member(500), at(hour, -1))
			write(t, writer, member(0), at(hour, -1))

			_, reader := p.start()
			held, _ := p.front.Hold(pause)
			var got []series.Point
			reading := inBackground(func() (err error) { got, err = tryRead(t.Context(), reader, member(0)); return err })
			<-held
			// The same two numbers go to entries of which the first touches the reader's page too.
			p.replica.Promote()
			newcomer := start(t, p.replica.Client()).Store("s")
			write(t, newcomer, member(0), at(hour, 1))
			write(t, newcomer, member(0), at(hour, 2))
			p.front.Retarget(p.replica.Addr)
			check(t, reading())
			equal(t, got, append(ramp(0, indexedScrapes), at(hour, 3)))
		})
	}
}
