package server

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"strings"
	"testing"
)

func (f fixture) decode(reply *bytes.Buffer, into any) {
	f.Helper()
	if err := json.Unmarshal(reply.Bytes(), into); err != nil {
		f.Fatal(err)
	}
}

func TestSettingsRoundTrip(t *testing.T) {
	f := start(t)
	const fixed = `{"layout":"zset","duplicates":"last","precision":"ms","shards":1,`
	const settings = fixed + `"retention":"7d","keep_last":500,"rollups":["1m:30d","1h:forever"],"max_ahead":"off","max_age":"2d",` +
		`"rate_limit":"7/m","rate_burst":3,"rate_label":"device","max_series":9,"point_budget":100,"memory_budget":64000000,"age_out":true}`
	f.call("PUT ~/s", settings, 200, settings)
	f.call("PATCH ~/s", `{"memory_budget":"64MB"}`, 200, settings)

	for changes, want := range map[string]string{
		``:                                     "nothing to alter",
		`{"layout":"hash"}`:                    "migrate it",
		`{"retention":30}`:                     "retention: ",
		`{"rollups":"1m:1d"}`:                  "where an array belongs",
		`{"keep_last":1,"rollups":["5m:off"]}`: "no such tier",
		`{"rate_limit":"10"}`:                  "not a rate",
		`{"max_ahead":"0s"}`:                   "above zero",
	} {
		f.call("PATCH ~/s", changes, 400, want)
	}
	f.call("GET ~/s", "", 200, settings)

	f.call("PATCH ~/s", `{"retention":null,"keep_last":0,"rollups":["off"],"max_ahead":"5m","max_age":"off","rate_limit":"off",
		"max_series":null,"point_budget":"off","memory_budget":"off"}`, 200, fixed+`"max_ahead":"5m","point_budget":5000000}`)
}

func TestGuardsRefuseSinglePoints(t *testing.T) {
	f := start(t)
	f.call("PUT ~/s", `{"rate_limit":"1/m","rate_burst":1}`, 200, "1/m")
	f.call("POST ~/s/write", `[{"name":"a","value":1},{"name":"b","value":1,"time":"2999-01-01"}]`, 422,
		`"write":{"stored":1,"refused_total":1,"refused":[{"index":1,"guard":"ahead","reason":"its time is over 5m ahead`)

	flood := f.call("POST ~/s/write", "["+strings.Repeat(`{"name":"c","value":1},`, 1500)+`{"name":"d","value":1}]`, 429, `"stored":2,"refused_total":1499`)
	var report Report
	f.decode(flood.Body, &report)
	if listed, wait := len(report.Problem.Write.Refused), flood.Header().Get("Retry-After"); listed != 1000 || wait != "60" {
		t.Errorf("%d refusals are listed, and Retry-After is %q", listed, wait)
	}

	f.call("POST ~/s/import", "series,time,value\nc,2026-01-01,1\nc,2999-01-01,2\n", 422, `"refused":{"ahead":1},"refusal_example":"c at 2999`)
	f.call("GET ~/s", "", 200, `"refused":{"ahead":2,"rate":1499}`)
}

func TestRollupsOutliveASweep(t *testing.T) {
	f := start(t)
	f.call("PUT ~/s", `{"rollups":["1h:forever"],"point_budget":2}`, 200, "1h:forever")
	f.call("POST ~/s/import", "series,time,value\na,2020-01-01T00:10:00Z,1\na,2020-01-01T00:20:00Z,2\na,2020-01-01T01:10:00Z,6\n", 200, `"stored":3`)
	f.call("GET ~/s/query?selector=a&all=true", "", 413, "would fit")
	f.call("GET ~/s/query?selector=a&all=true&step=1h&agg=p50", "", 200, `"step":"1h","tier":"raw"`)
	f.call("POST ~/s/sweep", "", 200, `{"expired":0,`)
	const removal = `"removal":{"series":1,"points":3,"buckets":0}`
	f.call("PATCH ~/s", `{"retention":"1d"}`, 409, `repeat with ?force=true","parameter":"force",`+removal)
	f.call("PATCH ~/s?dry-run=true", `{"retention":"1d"}`, 200, `"dry_run":true,`+removal)
	f.call("POST ~/s/delete?selector=a&all=true&dry-run=true", "", 200, `{"series":1,"points":3,"dry_run":true}`)
	f.call("POST ~/s/sweep", "", 200, `{"expired":0,`)
	f.call("PATCH ~/s?force=true", `{"retention":"1d"}`, 200, `"retention":"1d"`)
	f.call("POST ~/s/sweep", "", 200, `"held":false`)
	f.call("GET ~/s/list", "", 200, `"points":0,"rolled_up":{"from":"2020-01-01T00:00:00Z"`)
	f.call("GET ~/s/query?selector=a&all=true&max-points=2", "", 200, `"avg":6}]}],"step":"1h","tier":"1h"`)
	f.call("GET ~/s/query?selector=a&all=true&agg=sum", "", 200, `"sum":9}`)
	f.call("GET ~/s/query?selector=a&agg=sum&from=now-2282d10h30m", "", 200,
		`"sum":6}]}],"tier":"1h","span":{"from":"2020-01-01T01:00:00Z","to":"2026-04-01T12:00:00Z"}`)
	f.call("GET ~/s/query?selector=a&agg=sum&from=2020-01-01T01:30:00Z", "", 400, "ask for the range from 2020-01-01T01:00:00Z")
	f.call("POST ~/s/import", "series,time,value\na,2020-01-02T00:00:00Z,7\n", 200, `"stored":1`)
	f.call("GET ~/s/query?selector=a&all=true", "", 200, `"note":"before 2020-01-01T02:00:00Z, only rollups remain of 1 series`)
	f.call("GET ~/s/query?selector=a", "", 400, "?max-points")
}

func TestConsumerGroup(t *testing.T) {
	f := start(t)
	const group = "POST ~/default/groups/g/"
	f.call(group+"receive?wait=0s", "", 200, `{"points":[]}`)
	f.call("POST ~/default/write", `[{"name":"a","value":1},{"name":"b","value":2}]`, 200, `{"stored":2}`)
	f.call(group+"receive?term=1ms", "", 200, `"series":"a"`)

	// Not acknowledged, so it comes again.
	var delivery struct{ Receipt string }
	f.decode(f.call(group+"receive?selector=b", "", 200, `{"points":[{"series":"b","name":"b"`).Body, &delivery)
	f.call("GET ~/default/groups", "", 200, `{"groups":[{"name":"g","unread":0,"pending":1}]}`)
	f.call(group+"acknowledge?receipt="+delivery.Receipt, "", 200, "acknowledged")
	f.call("GET ~/default", "", 200, `"groups":[{"name":"g","unread":0,"pending":0}]`)

	f.call(group+"acknowledge?receipt=mine", "", 400, "not a receipt")
	f.call(group+"receive?wait=1h", "", 400, "?wait can be at most 10s")
	f.call("DELETE ~/default/groups/g", "", 200, `{"removed":"g"}`)
	f.call("DELETE ~/default/groups/g", "", 404, "no group")
}

func TestRenameAndDump(t *testing.T) {
	f := start(t)
	f.call("PUT ~/a", `{"keep_last":1,"rollups":["1h:forever"]}`, 200, "")
	f.call("PUT ~/b", `{"rollups":["1h:forever"]}`, 200, "")
	f.call("POST ~/a/import", "series,time,value\nold,2026-01-01T00:10:00Z,1\nold,2026-01-01T01:10:00Z,2\n", 200, `"stored":2`)
	f.call("POST ~/a/sweep", "", 200, `"expired":1`)
	f.call("POST ~/a/rename?name=new", "", 400, "needs a selector")
	f.call("POST ~/a/rename?selector=old&name=new&label=room=A", "", 200, `{"series":1,"points":1,"rolled_up":1,"examples":[{"from":"old","to":"new{room=\"A\"}"}]}`)
	if left := f.call("GET ~/a/export?all=true", "", 200, "01:10:00Z,2").Header().Get(leftOutHeader); left != "1" {
		t.Errorf("the export left out %q", left)
	}

	var packed strings.Builder
	zipper := gzip.NewWriter(&packed)
	_, err := f.call("GET ~/a/export?all=true&format=dump", "", 200, "REDOUBT DUMP").Body.WriteTo(zipper)
	if err := cmp.Or(err, zipper.Close()); err != nil {
		t.Fatal(err)
	}
	f.call("POST ~/b/import", packed.String(), 200, `"format":"dump"`)
	f.call("GET ~/b/list", "", 200, `"rolled_up":`)
	f.call("POST ~/a/migrate?to=c&origin=elsewhere", "", 400, `\"origin\" is not a parameter`)
}

func TestAdoptAndMigrate(t *testing.T) {
	f := start(t)
	const key = "ts:temp:7:1700000000"
	set := func(value string) {
		if err := f.redis.Client().Set(t.Context(), key, value, 0).Err(); err != nil {
			t.Fatal(err)
		}
	}
	const adopt = "POST ~/default/adopt?pattern=ts:{name}:{id}:*"
	set("21.5")
	f.call(adopt, "dry-run=true", 400, "no body")
	f.call(adopt+"&source=elsewhere", "", 400, `\"source\" is not a parameter`)
	f.call(adopt+"&dry-run=true", "", 200, `"dry_run":true,"complete":true,"keys":1,`)
	f.call("GET ~", "", 200, `{"stores":[]}`)
	f.call(adopt, "", 200, `"copied":1,"present":0,`)
	set("22")
	f.call(adopt, "", 422, `"differing":1,`)

	f.call("POST ~/default/migrate", "", 400, "?to")
	f.call("POST ~/default/migrate?to=new&layout=hash&shards=2", "", 200, `"target_bytes":`)
	f.call("GET ~/new", "", 200, `"layout":"hash","duplicates":"last","precision":"ms","shards":2,`)
	f.call("GET ~/new/latest", "", 200, `"value":21.5`)
}
