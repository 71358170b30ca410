package doctor_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/redoubt/redoubt/doctor"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

func TestBigKeysAndCompactEncodings(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	repeat(t, client, 100_000, `redis.call('rpush', 'queue\27[2J', i); redis.call('rpush', 'rd:ours', i)`)
	repeat(t, client, 512, `redis.call('hset', 'h', 'f' .. i, 1); redis.call('sadd', 'ints', i)`)
	repeat(t, client, 128, `redis.call('zadd', 'z', i, 'm' .. i)`)
	repeat(t, client, 200, `redis.call('sadd', 'few ints', i); redis.call('zadd', 'rd:z', i, i)`)
	repeat(t, client, 600, `redis.call('sadd', 'words', 'w' .. i)`)
	repeat(t, client, 40, `redis.call('hset', 'profile', i, 'x'); redis.call('hset', 'pages', i, string.rep('x', 500))`)
	examine(t, client, doctor.Options{}).passes("big-keys", "compact-encodings")

	run(t, client, "rpush queue\x1b[2J x", "rpush rd:ours x", "move queue\x1b[2J 3", "hset h one more", "sadd ints 512", "zadd z 1 more",
		"hset profile bio "+strings.Repeat("x", 65))
	e := examine(t, client, doctor.Options{})
	e.finds("big-keys", doctor.Warning, `"queue\x1b[2J" in database 3 is a list of 100,001 elements`)
	e.finds("big-keys", doctor.Note, "rd:ours")
	e.finds("compact-encodings", doctor.Note, `1 key within twice hash-max-listpack-entries 512; "h"`,
		`1 key within twice set-max-intset-entries 512; "ints"`, `1 key within twice zset-max-listpack-entries 128; "z"`)
	e.finds("compact-encodings", doctor.Note, "one long value", `1 key; "profile"`)

	run(t, client, "acl setuser default -object")
	examine(t, client, doctor.Options{}).finds("compact-encodings", doctor.Unknown, "OBJECT ENCODING was refused")
}

func TestAPartialScanSaysSo(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	repeat(t, client, 5000, `redis.call('set', i, i)`)
	var heard int64
	e := examine(t, client, doctor.Options{MaxKeys: 1500, Progress: func(scanned int64) { heard = scanned }})
	e.finds("big-keys", doctor.Unknown, "limit of 1,500 keys")
	if e.Scan.Complete || e.Scan.Total != 5000 || e.Scan.Scanned < 1500 || e.Scan.Scanned > 2600 || heard != e.Scan.Scanned {
		t.Errorf("heard of %d keys, and %+v", heard, e.Scan)
	}
}

func TestTheScanKeepsToItsRate(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	repeat(t, client, 2500, `redis.call('set', i, i)`)
	// A busy machine can only make it slower.
	began := time.Now()
	if e := examine(t, client, doctor.Options{Rate: 4000}); !e.Scan.Complete || time.Since(began) < 2000*time.Second/4000 {
		t.Errorf("%+v after %v", e.Scan, time.Since(began))
	}
}

// readings is Lua for 2,400 readings of each of 5 sensors, ten seconds apart from a midnight: s, t and v.
const (
	readings     = `local s, n = i % 5, math.floor(i / 5); local t, v = 1767225600 + 10 * n, string.format('%.1f', 20 + math.random(50) / 10); `
	readingCount = 12_000
	firstReading = 1767225600
	lastReading  = firstReading + 10*(readingCount/5-1)
)

// adoptOptions reads the words after "redoubt series adopt".
func adoptOptions(t *testing.T, args []string) (o series.AdoptOptions) {
	flags := pflag.NewFlagSet("adopt", pflag.ContinueOnError)
	flags.StringVar(&o.Format.KeyTime, "key-time", "", "")
	flags.DurationVar(&o.Format.OffsetUnit, "offset-unit", 0, "")
	flags.StringVar(&o.Format.TimeField, "time-field", "", "")
	flags.StringArrayVar(&o.Format.LabelFields, "label-field", nil, "")
	if err := flags.Parse(args); err != nil {
		t.Fatal(err)
	}
	o.Pattern = flags.Arg(0)
	return o
}

func TestHandRolledSeriesAreAdoptedAsForecast(t *testing.T) {
	t.Parallel()
	for command, write := range map[string]string{
		"ts:temp:{id}":                          `redis.call('zadd', 'ts:temp:' .. s, t .. '000', t .. '000:' .. v)`,
		`\-odd\*:{sensor-{id}}:*`:               `redis.call('zadd', '-odd*:{sensor-' .. s .. '}:2026-01-01', t, t .. ':' .. v .. ':1')`,
		"load:{id}":                             `redis.call('hset', 'load:' .. (1700000000 + s), t, v)`,
		"h:{id}:{time} --offset-unit 1s":        `redis.call('hset', 'h:' .. s .. ':' .. (t - t % 3600), t % 3600, v)`,
		"temp_{id...}_{time}":                   `redis.call('set', 'temp_' .. s .. '_' .. t, v)`,
		"feed --time-field ts --label-field id": `redis.call('xadd', 'feed', '*', 'ts', t, 'id', s, 'value', v)`,
		"{name}":                                `redis.call('xadd', 7000 + s, t .. '000-0', 'value', v)`,

		"h:{id}:{time} --key-time 1h --offset-unit 1s": `redis.call('hset', 'h:' .. s .. ':' .. math.floor(t / 3600), t % 3600, v)`,
	} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			client := redistest.Start(t).Client()
			repeat(t, client, readingCount, readings+write)
			f := examine(t, client, doctor.Options{}).finds("hand-rolled-series", doctor.Note, "would save", "12,000 points of 5 series;")
			if got := strings.Join(f.Command, " "); got != "redoubt series adopt "+command {
				t.Fatalf("the command is %s", got)
			}

			db, err := series.Open(t.Context(), client, series.Options{})
			if err != nil {
				t.Fatal(err)
			}
			defer db.Close()
			done, err := db.Store(series.DefaultStore).Adopt(t.Context(), adoptOptions(t, f.Command[3:]))
			if err != nil || !done.Complete() || done.Copied != readingCount || done.Series != 5 || done.Keys != f.Saving.Keys {
				t.Fatalf("%+v, %v", done, err)
			}
			if done.Span.From != series.At(time.Unix(firstReading, 0)) || done.Span.To != series.At(time.Unix(lastReading, 0)) {
				t.Errorf("the points lie from %v to %v", done.Span.From, done.Span.To)
			}
			forecast, saved := f.Saving.BytesNow-f.Saving.BytesAfter, done.SourceBytes-done.TargetBytes
			t.Logf("forecast %d to %d bytes; measured %d to %d", f.Saving.BytesNow, f.Saving.BytesAfter, done.SourceBytes, done.TargetBytes)
			if forecast < saved*3/4 || forecast > saved*5/4 || f.Saving.BytesAfter < done.TargetBytes/2 || f.Saving.BytesAfter > done.TargetBytes*2 {
				t.Error("the forecast is far off")
			}
		})
	}
}

func TestWordsInKeysBecomeLabelsWhenThereAreMany(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	client := server.Client()
	repeat(t, client, 20*300, `local t = 1767225600 + i; redis.call('zadd', 'cpu:' .. string.char(97 + i % 20), t, t .. ':1')`)
	run(t, client, "swapdb 0 2", "acl setuser default -memory")
	f := examine(t, client, doctor.Options{}).finds("hand-rolled-series", doctor.Note, "20 sorted sets", "present size is unknown")
	if got := strings.Join(f.Command, " "); got != "redoubt series adopt cpu:{id} --origin "+server.URL()+"/2" {
		t.Errorf("the command is %s", got)
	}
}

func TestOtherKeysAreNotTakenForSeries(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	repeat(t, client, 600, `local t = 1767225600 + i
		redis.call('zadd', 'followers:1', t, 1000 + i)
		redis.call('zadd', 'leaderboard', i * 10, 'player:' .. i)
		redis.call('zadd', 'delayed', t, 'job:' .. i)
		redis.call('zadd', 'visitors', t, '10.0.0.' .. i)
		redis.call('hset', 'stock:7', i, 5)
		redis.call('hset', 'views:20260101', i * i, 5)
		redis.call('xadd', 'orders', '*', 'order_id', i, 'total', 9.5)
		redis.call('xadd', 'mail', '*', 'body', string.rep('x', 2000) .. i)
		redis.call('set', 'rate:' .. i .. ':' .. t, 1)
		redis.call('set', 'event:' .. t, 'text')`)

	samples := make([]series.Sample, 600)
	for i := range samples {
		samples[i].Series, _ = series.NewID("temp", nil)
		samples[i].Time, samples[i].Value = series.At(time.Unix(int64(firstReading+i), 0)), 1.5
	}
	for _, prefix := range []string{"rd", "other"} {
		db, err := series.Open(t.Context(), client, series.Options{Prefix: prefix})
		if err != nil {
			t.Fatal(err)
		}
		for _, layout := range []series.Layout{"zset", "hash", "stream", "string"} {
			store, err := db.Create(t.Context(), string(layout), series.Settings{Layout: layout})
			if err == nil {
				err = errors.Join(store.Write(t.Context(), samples), store.Flush(t.Context()))
			}
			if err != nil {
				t.Fatal(err)
			}
		}
		db.Close()
	}
	examine(t, client, doctor.Options{}).passes("hand-rolled-series")
}
