package plan_test

import (
	"strings"
	"testing"

	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/plan"
)

func TestPresets(t *testing.T) {
	for _, preset := range plan.Presets() {
		want := plan.RedisAlone
		if preset == "orders" || preset == "payments" {
			want = plan.SQLWithCache
		}
		if c := must(plan.Choose(plan.Situation{Preset: preset}, plan.Hosting{})); c.Design != want {
			t.Errorf("%s: got %s, want %s", preset, c.Design, want)
		}
	}
}

func TestChoicesAndTheirSettings(t *testing.T) {
	client := redistest.Start(t).Client()
	for _, c := range []struct {
		situation    plan.Situation
		copies       int
		design       plan.Design
		ack, setting string
	}{
		{plan.Situation{Preset: "sessions"}, 0, plan.RedisAlone, "primary", "appendonly no"},
		{plan.Situation{Preset: "carts", Bytes: 2e9}, 0, plan.RedisAlone, "auto", "min-replicas-to-write 1"},
		{plan.Situation{Preset: "carts", Bytes: 2e9}, 2, plan.RedisAlone, "auto", "appendfsync everysec"},
		{plan.Situation{Preset: "carts", Bytes: 2e9}, 1, plan.RedisAlone, "disk", "appendfsync always"},
		{plan.Situation{Preset: "carts", Bytes: 400e9}, 0, plan.HotAndCold, "auto", "maxmemory-policy noeviction"},
		{plan.Situation{Preset: "carts", Bytes: 400e9, Budget: 20_000}, 0, plan.RedisAlone, "auto", "appendonly yes"},
		{plan.Situation{Preset: "carts", Bytes: 40e12}, 0, plan.SQLWithCache, "primary", "maxmemory-policy allkeys-lru"},
		{plan.Situation{Loss: plan.Serious, Rate: 500}, 0, plan.RedisWithSQL, "auto", "appendonly yes"},
		{plan.Situation{Preset: "sessions", Loss: plan.Intolerable}, 0, plan.SQLWithCache, "primary", `save ""`},
	} {
		choice := must(plan.Choose(c.situation, plan.Hosting{Copies: c.copies}))
		var conf string
		for _, s := range choice.Settings {
			conf += s.Name + " " + s.Value + "\n"
			if err := client.ConfigSet(t.Context(), s.Name, strings.Trim(s.Value, `"`)).Err(); err != nil {
				t.Errorf("Redis refuses %+v: %v", s, err)
			}
		}
		if choice.Design != c.design || choice.Ack != c.ack || !strings.Contains(conf, c.setting+"\n") {
			t.Errorf("%+v: got %s with --ack %s and\n%s", c, choice.Design, choice.Ack, conf)
		}
	}
}
