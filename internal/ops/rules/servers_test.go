package rules_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/redoubt/redoubt/internal/ops/watch"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

func TestAGroupIsEvaluatedOnceAndItsAlertsOutliveTheServers(t *testing.T) {
	s := start(t)
	a, b := s.serve(group(slowlyHot)), s.serve(group(slowlyHot))
	s.serve("")
	s.minutes(2, warm)
	s.round()
	s.expectAlerts("pending Hot A")
	s.stop(a)
	b = s.restart(b)
	s.minutes(1, warm)
	s.expectAlerts("pending Hot A")
	s.minutes(1, warm)
	s.expectAlerts("firing Hot A")
	s.expectEvents(hotStarted + ": its value is 35")
	s.stop(b)
	s.serve(group(slowlyHot))
	s.minutes(1, warm)
	s.expectSeries("ALERTS", `{__name__="ALERTS", alertname="Hot", alertstate="firing", room="A"} 1`)
	s.minutes(1, cool)
	s.expectSeries("ALERTS")
	s.expectEvents(hotEnded)
	if n := s.queries.Load(); n != 6 {
		t.Errorf("six minutes took %d queries", n)
	}
}

func TestRulesRunOnACluster(t *testing.T) {
	t.Parallel()
	s := startOn(t, redistest.StartCluster(t, 3, 0).Client())
	s.serve(group(hot))
	s.serve("")
	s.minutes(2, warm)
	s.expectAlerts("firing Hot A")
	s.expectEvents(hotStarted)
}

func TestAServerThatStallsLosesItsLeaseAndChangesNothing(t *testing.T) {
	s := start(t)
	a, b := s.serve(group(hot)), s.serve(group(hot))
	s.write("default", warm)
	s.duringQuery.Store(new(func(context.Context) {
		b.Round(t.Context())
		s.expectAlerts()
		s.advance(20 * time.Second)
		b.Round(t.Context())
	}))
	a.Round(t.Context())
	s.expectAlerts("firing Hot A")
	s.expectEvents(hotStarted + ": it is 35")
}

func TestTheNewestFileRulesDuringARollout(t *testing.T) {
	s := start(t)
	older, newer := group(hot, `{record: old, expr: temp}`), group(`{alert: Warm, expr: temp > 25}`, hot)
	a, b := s.serve(older), s.serve(older)
	s.minutes(1, warm)
	s.expectEvents(hotStarted)
	s.edit(a, newer)
	s.advance(time.Second)
	s.round()
	for range 3 {
		b = s.restart(b)
		s.minutes(1, warm)
		s.expectAlerts("firing Warm A", "firing Hot A")
	}
	s.expectSeries("old")
	s.expectEvents("started rule store default, Warm")

	s.stop(a)
	s.minutes(1, warm)
	s.advance(5 * time.Second)
	s.round()
	s.expectAlerts("firing Hot A")
	s.expectEvents(`ended rule store default, Warm{room="A"}: its rule has been removed`)
}

func TestARemovedGroupEndsOnceNoServerHasIt(t *testing.T) {
	s := start(t)
	text := group(hot, `{record: copy, expr: temp}`)
	a := s.serve(text)
	s.minutes(1, warm)
	b := s.serve(text)
	s.edit(a, "groups: []")
	s.minutes(2, warm)
	s.expectAlerts("firing Hot A")
	s.edit(b, "groups: []")
	s.minutes(2, warm)
	s.expectAlerts()
	s.expectSeries(`{__name__=~"copy|ALERTS.*"}`)
	s.expectEvents(hotStarted, hotEnded)
	for range 3 {
		s.advance(25 * time.Hour)
		s.round()
	}
	s.equal("the keys left are", s.client.Keys(t.Context(), "*rules*").Val(), nil)
}

func TestARecordedSeriesOutlivesTheRenamingOfItsGroup(t *testing.T) {
	s := start(t)
	text := group(`{record: copy, expr: temp}`)
	v := s.serve(text)
	s.minutes(1, warm)
	s.edit(v, strings.Replace(text, "name: g", "name: h", 1))
	for range 15 {
		s.advance(5 * time.Second)
		s.round()
		s.expectSeries("copy", `{__name__="copy", room="A"} 35`)
	}
}

func TestTheGroupOfAServerThatIsDownIsReportedAndKeptForAnHour(t *testing.T) {
	s := start(t)
	a := s.serve(group(hot))
	s.serve("")
	s.minutes(1, warm)
	s.stop(a)
	s.minutes(4)
	s.expectAlerts("firing Hot A")
	s.expectEvents(hotStarted, `started rule_failed store default: group "g" of `)
	s.advance(time.Hour)
	s.round()
	s.expectEvents(hotEnded, "ended rule_failed")
}

func TestAFailingRuleKeepsItsAlertsAndIsAnAlert(t *testing.T) {
	s := start(t)
	v := s.serve(group(hot, `{record: copy, expr: temp}`) + "  limit: 1\n")
	s.minutes(1, warm)
	s.minutes(1, warm, `temp{room="B"} 40`)
	s.expectAlerts("firing Hot A")
	s.expectEvents(hotStarted, `started rule_failed store default: rule Hot of group "g" fails: exceeded limit of 1 with 2 alerts (and 1 more`)

	s.edit(v, "groups:\n- name: g\n  rules:\n  - alert: Hot\n    expr: temp >\n")
	s.minutes(1, warm)
	s.expectEvents("started rule_file server " + v.watcher.Server + ": the last good rules stay in force: " + v.path + ": line 5: ")
	s.expectAlerts("firing Hot A")
	s.edit(v, group(hot))
	s.minutes(1, warm)
	s.expectEvents(`started rule store default, Hot{room="B"}`, "ended rule_failed", "ended rule_file")
}

func TestAFullRedisEndsNoAlert(t *testing.T) {
	s := start(t)
	s.serve(group(hot))
	s.minutes(1, warm)
	s.check(s.client.ConfigSet(t.Context(), "maxmemory", "1").Err())
	s.minutes(12)
	s.expectAlerts("firing Hot A")
	s.check(s.client.ConfigSet(t.Context(), "maxmemory", "0").Err())
	s.minutes(2, cool)
	s.expectEvents(hotStarted, hotEnded)
}

func TestAnAlertEndsAlthoughEvaluationsKeepBeingMissed(t *testing.T) {
	s := start(t)
	s.serve(group(hot))
	s.minutes(1, warm)
	for range 4 {
		s.advance(time.Minute)
		s.minutes(1, cool)
	}
	s.expectEvents(hotStarted, hotEnded)
}

func TestAlertsOutliveTheLossOfTheirKeys(t *testing.T) {
	s := start(t)
	s.serve(group(slowlyHot))
	s.minutes(4, warm)
	for _, pattern := range []string{"*rules:*", "*rules*"} {
		s.client.Unlink(t.Context(), s.client.Keys(t.Context(), pattern).Val()...)
		s.minutes(1, warm)
		s.expectAlerts("firing Hot A")
	}
	s.minutes(1, cool)
	s.expectEvents(hotStarted, hotEnded)

	s.client.HSet(t.Context(), "rd:watch:{w}:rules", "x", `{"format":2}`)
	if _, err := s.servers[0].Groups(t.Context(), "default"); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("a later format gave %v", err)
	}
}

func TestManyAlertsKeepKeysSmallAndAllReachTheWebhook(t *testing.T) {
	s := start(t)
	s.serve(group(`{alert: Hot, expr: temp > 30, annotations: {note: "{{ $labels.noise }}"}}`))
	const rooms = 1150 // The watcher's stream holds fewer.
	var points []string
	for room := range rooms {
		noise := ""
		for range 16 {
			noise += fmt.Sprintf("%x", rand.Uint64())
		}
		points = append(points, fmt.Sprintf(`temp{room="%d",noise=%q} 35`, room, noise))
	}
	s.minutes(1, points...)
	heard := map[string]bool{}
	for minute := 0; minute < 10 && len(heard) < rooms; minute++ {
		if minute > 0 {
			s.minutes(1, points...)
		}
		for _, e := range s.events(watch.Rule) {
			heard[e.ID] = true
		}
	}
	pages := s.client.Keys(t.Context(), "*rules:*").Val()
	for _, key := range pages {
		if size := s.client.StrLen(t.Context(), key).Val(); size > 128<<10 {
			t.Errorf("%s has %d bytes", key, size)
		}
	}
	other := s.serve("")
	listed, open := must(other.Groups(t.Context(), series.DefaultStore))[0].Rules[0].Alerts, must(other.watcher.Status(t.Context())).Open
	if len(heard) != rooms || len(listed) != rooms || len(pages) < 2 || len(open) > 110 {
		t.Errorf("the webhook had %d, and %d are in %d pages; the watcher lists %d", len(heard), len(listed), len(pages), len(open))
	}
}

func TestALostReplyRepeatsNoEvent(t *testing.T) {
	t.Parallel()
	proxy := redistest.StartProxy(t, redistest.Start(t).Addr)
	s := startOn(t, proxy.Client())
	s.serve(group(hot))
	s.minutes(1, cool)
	proxy.DropReply(func(request []byte) bool { return strings.Contains(string(request), `"started"`) })
	s.minutes(2, warm)
	s.expectEvents(hotStarted)
}

func TestAWebhookThatStaysDownIsAnAlert(t *testing.T) {
	s := start(t)
	s.serve(group(hot))
	s.webhookDown.Store(true)
	for range 3 {
		s.minutes(3, warm)
		s.expectEvents()
	}
	s.webhookDown.Store(false)
	s.expectEvents(hotStarted, "started delivery webhook")
	s.expectEvents("ended delivery webhook")

	// A series that is deleted must not live on in the events.
	s.advance(25 * time.Hour)
	s.events()
	for _, e := range must(s.servers[0].watcher.Status(t.Context())).Events {
		if e.Kind == watch.Rule && (e.Subject != "store default, Hot" || strings.Contains(e.Summary, "35")) {
			t.Errorf("a day later, the stream has %+v", e)
		}
	}
}
