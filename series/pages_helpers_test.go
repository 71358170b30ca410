package series_test

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/page"
	"github.com/redoubt/redoubt/series"
)

// firstHead returns the end of the key at which a shard's first series starts.
func firstHead(of series.Layout) string {
	if of == series.Packed {
		return "p:0"
	}
	return "s:0"
}

// fillPage follows a shard's first series with neighbours, so that the next is in another page.
func fillPage(t *testing.T, store *series.Store, when series.Time) {
	t.Helper()
	check(t, store.Write(t.Context(), fleet(page.Size-1, at(when, 1))))
}

var manifestKey = regexp.MustCompile(`\}:p:(\d+)$`)

// listedBlocks returns the key of each block that a server's manifests list, with the
// numbers of the series that need it.
func listedBlocks(t *testing.T, client *redis.Client) map[string][]int {
	t.Helper()
	listed := map[string][]int{}
	for _, key := range keys(t, client, "*}:p:*") {
		match := manifestKey.FindStringSubmatch(key)
		if match == nil {
			continue
		}
		number, _ := strconv.Atoi(match[1])
		manifest, err := page.Parse([]byte(client.Get(t.Context(), key).Val()))
		check(t, err)
		for slot := range page.Size {
			for b := range manifest.Blocks(slot, math.MinInt64) {
				block := fmt.Sprint(key, ":", b.Number)
				listed[block] = append(listed[block], number*page.Size+slot)
			}
		}
	}
	return listed
}

// storedSeries returns the numbers of the series that have a head, shard by shard.
func storedSeries(t *testing.T, client *redis.Client) (all []int) {
	t.Helper()
	byShard := map[string][]int{}
	for key, refs := range listedBlocks(t, client) {
		shard := shardKey.FindString(key)
		byShard[shard] = append(byShard[shard], refs...)
	}
	for _, refs := range byShard {
		slices.Sort(refs)
		all = append(all, slices.Compact(refs)...)
	}
	return all
}

var shardKey = regexp.MustCompile(`^.*?\}`)

// noStrayBlocks checks that a server has just the blocks that its manifests list.
func noStrayBlocks(t *testing.T, client *redis.Client) {
	t.Helper()
	listed, found := listedBlocks(t, client), keys(t, client, "*}:p:*:*")
	for _, key := range found {
		if listed[key] == nil {
			t.Fatalf("no manifest lists %s", key)
		}
	}
	equal(t, len(found), len(listed))
}

// storedHeads returns a head for each record in a server's blocks, whether or not it still counts.
func storedHeads(t *testing.T, client *redis.Client) (heads []layout.Head) {
	t.Helper()
	for _, key := range keys(t, client, "*}:p:*:*") {
		data := []byte(client.Get(t.Context(), key).Val())
		content, err := page.Block{Size: len(data), Checksum: wire.Checksum(data)}.Open(data)
		check(t, err)
		for slot := range page.Size {
			record, absent := content.Record(slot)
			if absent != nil {
				continue
			}
			head, err := layout.Unpack(record.Directory, record.Tail, layout.Commit{})
			check(t, err)
			heads = append(heads, head)
		}
	}
	return heads
}
