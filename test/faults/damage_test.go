package faults

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A read that needs damaged bytes fails, and no other. With the bytes back, all is whole again.
func TestDamageIsAnErrorAndNeverAnAnswer(t *testing.T) {
	t.Parallel()
	r := stand(t, options{setup: single})
	for _, s := range stores[:2] {
		r.fill(s)
		r.must("POST /v1/series/"+s.name+"/flush", "")
		r.must("POST /v1/series/"+s.name+"/sweep", "")
	}
	r.tolerate("damaged")
	admin := r.nodes[0].admin
	parts := admin.Keys(t.Context(), "rd:ts:packed:*:s:*").Val()
	slices.Sort(parts)
	for _, key := range parts {
		r.damage(key, must(admin.Get(t.Context(), key).Bytes()), func(value []byte) {
			must(admin.Set(t.Context(), key, value, 0).Result())
		})
	}
	files := must(filepath.Glob(filepath.Join(r.objects, "rd/series/cold/*/*/*.cold")))
	for _, path := range files {
		r.damage(path, must(os.ReadFile(path)), func(value []byte) { must(0, os.WriteFile(path, value, 0o600)) })
	}
	if len(parts) <= seriesPerGeneration || len(files) == 0 {
		t.Errorf("the store has only %d heads and chunks, and %d cold files", len(parts), len(files))
	}
	r.auditViews()
}

// damage flips a bit of a value, and then cuts it short. Each time, some view must fail, and none be wrong.
func (r *rig) damage(name string, value []byte, put func([]byte)) {
	defer put(value)
	flipped := slices.Clone(value)
	// A cold file begins and ends with bytes that no query reads.
	flipped[min(len(value)-1, 10+r.random.IntN(len(value)/4))] ^= 1 << r.random.IntN(8)
	for _, damaged := range [][]byte{flipped, value[:len(value)/4]} {
		put(damaged)
		failed := 0
		for _, v := range r.views {
			faults, answered := r.look(r.Context(), r.servers[0], v, false)
			for _, f := range faults {
				r.complain("with %s damaged, %s: %s", name, v.line, f)
			}
			if !answered {
				failed++
			}
		}
		// Queries of one tier or another leave some blocks of rollups unread.
		if mustFail := strings.HasSuffix(name, ".cold") || strings.Count(name, ":") == 5; mustFail && (failed == 0 || failed > 2) {
			r.complain("with %s damaged, %d of the two stores' four reads failed", name, failed)
		}
	}
}

// What SQL stands behind recovers by itself. The rest is reported as damaged until it is restored.
func TestRedisIsFlushed(t *testing.T) {
	on(t, single, []setup{sentinels, clustered}, func(t *testing.T, s setup) {
		r := start(t, options{setup: s})
		r.awaitWrites(pick(5, writesPerGeneration))
		// The backup holds whatever was acknowledged before it began.
		end := r.excuseFrom(0)
		r.command(r.url, "backup").succeed()
		r.awaitWrites(5)
		r.tolerate("damaged")
		r.do(r.primaries(), "flushall")
		end()
		r.awaitWrites(10, r.writersTo("sql")...)
		for _, v := range r.snapshotViews() {
			if reply := r.servers[0].call(t.Context(), request{line: v.line}); !v.inSQL && reply.Error.Kind != "damaged" {
				t.Errorf("after FLUSHALL, %s gave %d %.200s", v.line, reply.status, reply.body)
			}
		}
		r.command(r.url, "restore").succeed()
		if r.finish() == 0 {
			t.Error("the writes between the backup and FLUSHALL cannot have survived")
		}
	})
}
