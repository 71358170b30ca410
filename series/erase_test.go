package series_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/series/catalog"
	"github.com/redoubt/redoubt/internal/series/chunk"
	"github.com/redoubt/redoubt/internal/series/logentry"
	"github.com/redoubt/redoubt/internal/series/point"
	"github.com/redoubt/redoubt/series"
)

// contentOf returns a key's name and all that it holds, with catalog pages and log entries decoded.
func contentOf(t *testing.T, client *redis.Client, key string) []byte {
	t.Helper()
	ctx, content := t.Context(), []byte(key)
	switch kind := client.Type(ctx, key).Val(); kind {
	case "string":
		data := []byte(client.Get(ctx, key).Val())
		content = append(content, data...)
		if strings.Contains(key, "}:page:") {
			page, err := catalog.Decode(data)
			check(t, err)
			content = fmt.Append(content, page.Slots())
		}
	case "stream":
		for _, message := range client.XRange(ctx, key, "-", "+").Val() {
			var entry logentry.Entry
			if data, _ := message.Values["data"].(string); entry.Decode([]byte(data)) == nil {
				content = fmt.Append(content, entry.Values)
			}
			content = fmt.Append(content, message.Values)
		}
	case "hash":
		content = fmt.Append(content, client.HGetAll(ctx, key).Val())
	case "zset":
		content = fmt.Append(content, client.ZRange(ctx, key, 0, -1).Val())
	case "list":
		content = fmt.Append(content, client.LRange(ctx, key, 0, -1).Val())
	case "TSDB-TYPE":
		content = fmt.Append(content, client.Do(ctx, "TS.RANGE", key, "-", "+").Val())
	default:
		t.Fatalf("key %s is a %s", key, kind)
	}
	return content
}

func TestADeletedSeriesIsInNoKeyOrFileAfterTheGracePeriod(t *testing.T) {
	eachLayout(t, func(t *testing.T, layout series.Layout, client *redis.Client, own tweak) {
		const name, value = `temp{person="Zyxwv"}`, math.Pi * 1e5
		clock, folder := newClock(3*hour), t.TempDir()
		store := start(t, client, own, clock.drives, withFolder(folder)).create(t, series.Settings{
			Layout: layout, ColdAfter: time.Hour, Rollups: hourly, RateLimit: series.RateLimit{PerSecond: 100, Label: "person"},
		})
		_, err := store.Consumer("stopped", 0).Receive(t.Context(), 0)
		check(t, err)
		marked := []series.Point{at(minute, value), at(2*minute, value), at(3*hour-minute, value), at(3*hour, value)}
		write(t, store, name, marked...)
		for n := range 3 {
			write(t, store, fmt.Sprint("neighbour", n), every(minute, 0, 3*hour)...)
		}
		sweep(t, store)
		wantError(t, store.Write(t.Context(), samples(name, at(9*hour, value))), series.ErrInvalid, "guards refused")

		needles := [][]byte{
			[]byte("Zyxwv"), []byte("314159.26"), binary.LittleEndian.AppendUint64(nil, math.Float64bits(value)),
			chunk.Encode([]point.Point{{Value: value}, {Time: 1, Value: value}}).Values,
		}
		// It returns the kinds of places in which a needle lies.
		traces := func() (places []string) {
			note := func(place string, content []byte) {
				if slices.ContainsFunc(needles, func(needle []byte) bool { return bytes.Contains(content, needle) }) {
					places = append(places, place)
				}
			}
			for _, key := range keys(t, client, prefixOf(own)+"*") {
				_, kind, _ := strings.Cut(key, "}:")
				note(strings.Split(kind, ":")[0], contentOf(t, client, key))
			}
			for _, path := range coldFiles(t, folder) {
				data, err := os.ReadFile(path)
				check(t, err)
				note("file", data)
			}
			return places
		}
		places := []string{"file", "log", "page", "refusals"}
		if layout == series.Packed {
			places = append(places, "p")
		}
		for _, place := range places {
			if !slices.Contains(traces(), place) {
				t.Fatalf("before the delete, the search finds the series in %v, and not in a %s", traces(), place)
			}
		}

		want := historyOf(t, store, "neighbour1")
		remove(t, store, name, series.AllTime())
		sweep(t, store)
		clock.advance(24 * hour)
		sweep(t, store)
		equal(t, traces(), nil)
		equal(t, historyOf(t, store, "neighbour1"), want)
		delivery, err := store.Consumer("stopped", 0).Receive(t.Context(), 0)
		check(t, err)
		equal(t, delivery.Missed, 5)
	})
}
