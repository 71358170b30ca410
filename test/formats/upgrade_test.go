package formats_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/page"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

// upgrade is a site that has the store "fleet" in format 1.
type upgrade struct {
	*site
	want   content
	marker string
}

func newUpgrade(t *testing.T) upgrade {
	t.Parallel()
	folder := filepath.Join("testdata", "v1", pagesCase)
	s, _ := savedCase{}.load(t, folder)
	return upgrade{s, readExpected(folder), s.keys("ts:fleet:*:shard")[0]}
}

func (u upgrade) markerField(name string) string {
	return u.Redis.HGet(u.Context(), u.marker, name).Val()
}

func (u upgrade) record() (r struct {
	Format   int
	Identity string
}) {
	u.check(json.Unmarshal([]byte(u.field("ts:{stores}", "fleet")), &r))
	return r
}

// stage changes with each step of the upgrade, and of the fold after it.
func (u upgrade) stage() string {
	return fmt.Sprint("format ", u.record().Format, u.Redis.HMGet(u.Context(), u.marker, "identity", "revision", "keyed", "bytes", "folded").Val())
}

func (u upgrade) flush(p *site) error { return p.series.Store("fleet").Flush(u.Context()) }

func (u upgrade) endLease() { u.check(u.Redis.HSet(u.Context(), u.marker, "lease_until", 1).Err()) }

// advance has a new process go on by one stage, and kills it there. It reports whether that was the end.
func (u upgrade) advance() (done bool) {
	before, p := u.stage(), u.earlier(0)
	p.Redis.AddHook(beforeEachCall(func() {
		if u.stage() != before {
			p.kill()
		}
	}))
	err := u.flush(p)
	if err != nil && u.stage() == before {
		u.Fatal(err)
	}
	u.endLease()
	return err == nil
}

var keyedHead = regexp.MustCompile(`\}:s:\d+$`)

func (u upgrade) keyedHeads() []string {
	return slices.DeleteFunc(u.keys("ts:fleet:*"), func(key string) bool { return !keyedHead.MatchString(key) })
}

// expectUpgraded also checks that the marker's estimate is that of just the keys that are there.
func (u upgrade) expectUpgraded() {
	u.Helper()
	if left := u.keyedHeads(); u.record().Format != 2 || u.markerField("keyed") != "0" || len(left) > 0 {
		u.Fatalf("the upgrade stands at %s, with %d heads in keys", u.stage(), len(left))
	}
	var estimate int64
	for _, key := range u.keys("ts:fleet:*}:[sp]:*") {
		data := must(u.Redis.Get(u.Context(), key).Bytes())
		if strings.Contains(key, "}:s:") {
			estimate += layout.StringFootprint(len(data))
		} else if manifest, err := page.Parse(data); err == nil {
			estimate += manifest.Footprint()
		}
	}
	if got := u.markerField("bytes"); got != fmt.Sprint(estimate) {
		u.Errorf("the marker counts %s bytes, and the keys come to %d", got, estimate)
	}
}

// dump is the keys of all series stores at one instant.
type dump map[string]string

func (u upgrade) dump() dump {
	d := dump{}
	for _, key := range u.keys("ts:*") {
		d[key] = must(u.Redis.Dump(u.Context(), key).Result())
	}
	return d
}

// values is a dump to compare. DUMP gives a large hash's fields in an order that reading can change.
func (u upgrade) values() dump {
	d := u.dump()
	d[u.marker] = fmt.Sprint(u.Redis.HGetAll(u.Context(), u.marker).Val())
	d[registryKey] = fmt.Sprint(u.Redis.HGetAll(u.Context(), registryKey).Val())
	return d
}

const registryKey = "rd:ts:{stores}"

// rollBack does what the promotion of a replica that had only got so far would.
func (u upgrade) rollBack(to dump) {
	must(u.Redis.TxPipelined(u.Context(), func(tx redis.Pipeliner) error {
		tx.FlushAll(u.Context())
		for key, value := range to {
			tx.Restore(u.Context(), key, 0, value)
		}
		return nil
	}))
}

func TestAnUpgradeThatIsKilledAtEveryStepGoesOn(t *testing.T) {
	u := newUpgrade(t)
	midChange := func(key string) bool {
		head, _, err := layout.ParseKeyed(must(u.Redis.Get(t.Context(), key).Bytes()))
		return err == nil && head.Partial != 0
	}
	if !slices.ContainsFunc(u.keyedHeads(), midChange) {
		t.Fatal("no series was cut off in a change")
	}
	withinPage := false
	for done := false; !done; {
		done = u.advance()
		keyed, _ := u.Redis.HGet(t.Context(), u.marker, "keyed").Int()
		withinPage = withinPage || keyed%page.Size != 0
		u.expect(u.want, u.content())
	}
	if !withinPage {
		t.Error("no step ended within a page")
	}
	u.expectUpgraded()
}

func TestAFailoverMayUndoAnyStageOfAnUpgrade(t *testing.T) {
	u := newUpgrade(t)
	var stages []dump
	for done := false; !done; done = u.advance() {
		stages = append(stages, u.dump())
	}
	for _, stage := range stages {
		// The site's own process has seen the end of the upgrade, and now meets this stage again.
		u.rollBack(stage)
		u.expect(u.want, u.content())

		// Another has just taken a step that the new primary lacks.
		before, p, undone := u.stage(), u.earlier(0), false
		p.Redis.AddHook(beforeEachCall(func() {
			if !undone && u.stage() != before {
				u.rollBack(stage)
				undone = true
			}
		}))
		u.check(u.flush(p))
		u.check(u.flush(p))
		u.expect(u.want, u.content())
		u.expectUpgraded()
	}
}

func TestWritesAndNewSeriesGoOnDuringAnUpgrade(t *testing.T) {
	u := newUpgrade(t)
	want, calls, seen := u.want.about(points), 0, u.stage()
	write := func(names ...string) {
		var samples []series.Sample
		for _, name := range names {
			sample := sampleAt(name, time.Duration(100-calls)*time.Millisecond, float64(calls))
			samples = append(samples, sample)
			want.add(points, "fleet "+name, pointLine(sample.Time, sample.Value))
		}
		if err := u.series.Store("fleet").Write(t.Context(), samples); err != nil {
			t.Error(err)
		}
	}
	p := u.earlier(0)
	p.Redis.AddHook(beforeEachCall(func() {
		calls++
		if calls <= 60 {
			// The new series take the free numbers of each page, and then begin another.
			write("cut", `m{n="000"}`, `m{n="150"}`, `m{n="299"}`, fmt.Sprint("a", calls), fmt.Sprint("b", calls))
		}
		if keyed := u.markerField("keyed"); keyed != seen {
			seen = keyed
			u.expect(want, u.content())
		}
	}))
	u.check(u.flush(p))
	u.check(u.flush(u.site))
	u.expect(want, u.content())
	u.need("ts:fleet:*:p:3")
	u.expectUpgraded()
}

func TestAnUpgradeRunsAtMaxmemory(t *testing.T) {
	u := newUpgrade(t)
	u.check(u.Redis.ConfigSet(t.Context(), "maxmemory", "1").Err())
	u.check(u.flush(u.site))
	u.expect(u.want, u.content())
	u.expectUpgraded()
}

func TestReadingUpgradesNothing(t *testing.T) {
	u := newUpgrade(t)
	before, ctx, store := u.values(), t.Context(), u.series.Store("fleet")
	u.expect(u.want, u.content())
	must(store.Info(ctx))
	must(store.Latest(ctx, series.Selector{}))
	must(store.List(ctx, series.ListQuery{Span: series.AllTime()}))
	must(store.PreviewDelete(ctx, must(series.ParseSelector("cut")), series.AllTime()))
	must(u.backups(u.files).Take(ctx, 0))
	if diff := cmp.Diff(before, u.values()); diff != "" {
		t.Errorf("the store has changed (-before +after)\n%.2000s", diff)
	}
}

func TestTheUpkeepUpgradesAnIdleStore(t *testing.T) {
	t.Parallel()
	s, _ := savedCase{}.load(t, filepath.Join("testdata", "v1", "series-values"))
	const marker = "ts:columns:*:shard"
	if s.field(marker, "backlog") != "0" {
		t.Fatal("the store is not idle")
	}
	db := must(series.Open(t.Context(), s.Redis, series.Options{Clock: s.Clock, Logger: s.Logger}))
	defer db.Close()
	redistest.Eventually(t, "the upgrade", func() bool { return s.field(marker, "keyed") == "0" })
	s.expect(readExpected(s.files), s.content())
}

// Every script of format 1 goes on only if the marker has its store's identity, as it is.
func TestFormat1IsFencedBeforeAnythingElseChanges(t *testing.T) {
	u := newUpgrade(t)
	data := func() dump {
		d := u.dump()
		delete(d, u.marker)
		delete(d, registryKey)
		return d
	}
	original := data()
	for u.markerField("identity") == u.record().Identity {
		u.advance()
		if !maps.Equal(data(), original) {
			t.Fatalf("keys have changed by %s", u.stage())
		}
	}
	// A process of format 1 then looks the store up, and must be told why it cannot go on.
	if settings := u.markerField("settings"); u.record().Format != 2 || !strings.Contains(settings, `"format":2`) {
		t.Errorf("the marker is fenced at %s, with settings %s", u.stage(), settings)
	}
}

func TestAHeadThatWasLostBeforeAnUpgradeStaysAnError(t *testing.T) {
	u := newUpgrade(t)
	u.check(u.Redis.Del(t.Context(), u.keys("ts:fleet:*}:s:1")...).Err())
	if err := u.flush(u.site); !errors.Is(err, series.ErrDamaged) {
		t.Errorf("the flush answers %v", err)
	}
	store, lost := u.series.Store("fleet"), must(series.ParseSelector(`m{n="000"}`))
	if _, err := store.Count(t.Context(), lost, series.AllTime()); !errors.Is(err, series.ErrDamaged) {
		t.Fatalf("the series answers %v", err)
	}
	must(store.Delete(t.Context(), lost, series.AllTime()))
	u.check(u.flush(u.site))
	want := u.want.about(points)
	delete(want, `points: fleet m{n="000"}`)
	u.expect(want, u.content())
}
