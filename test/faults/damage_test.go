package faults

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var blockKey = regexp.MustCompile(`\}:p:\d+:`)

// A read that needs damaged bytes fails, and no other. With the bytes back, all is whole again.
func TestDamageIsAnErrorAndNeverAnAnswer(t *testing.T) {
	t.Parallel()
	h := startIdle(t, options{setup: single})
	for _, s := range stores[:2] {
		h.fill(s)
		h.must("POST /v1/series/"+s.name+"/flush", "")
		h.must("POST /v1/series/"+s.name+"/sweep", "")
	}
	h.tolerate("damaged")
	admin := h.nodes[0].admin
	parts := admin.Keys(t.Context(), "rd:ts:packed:*:[sp]:*").Val()
	slices.Sort(parts)
	for _, key := range parts {
		h.damage(key, must(admin.Get(t.Context(), key).Bytes()), func(value []byte) {
			must(admin.Set(t.Context(), key, value, 0).Result())
			if blockKey.MatchString(key) { // A server keeps the blocks that it has read.
				h.servers[0].Kill()
				h.servers[0].start()
				h.servers[0].awaitReady()
			}
		})
	}
	files := must(filepath.Glob(filepath.Join(h.objects, "rd/series/cold/*/*/*.cold")))
	for _, path := range files {
		h.damage(path, must(os.ReadFile(path)), func(value []byte) { must(0, os.WriteFile(path, value, 0o600)) })
	}
	if !slices.ContainsFunc(parts, blockKey.MatchString) || !strings.Contains(parts[len(parts)-1], "}:s:") || len(files) == 0 {
		t.Errorf("the store has only %q, and %d cold files", parts, len(files))
	}
	h.auditViews()
}

// damage flips a bit of a value, and then cuts it short. Each time, some view must fail, and none be wrong.
func (h *harness) damage(name string, value []byte, put func([]byte)) {
	defer put(value)
	flipped := slices.Clone(value)
	// A cold file begins and ends with bytes that no query reads.
	flipped[min(len(value)-1, 10+h.random.IntN(len(value)/4))] ^= 1 << h.random.IntN(8)
	for _, damaged := range [][]byte{flipped, value[:len(value)/4]} {
		put(damaged)
		failed := 0
		for _, v := range h.views {
			anomalies, answered := h.checkView(h.Context(), h.servers[0], v, false)
			for _, a := range anomalies {
				h.fail("with %s damaged, %s: %s", name, v.line, a)
			}
			if !answered {
				failed++
			}
		}
		// Queries of one tier or another leave some blocks of rollups unread.
		if mustFail := strings.HasSuffix(name, ".cold") || strings.Contains(name, "}:p:"); mustFail && (failed == 0 || failed > 2) {
			h.fail("with %s damaged, %d of the two stores' four reads failed", name, failed)
		}
	}
}

// What SQL stands behind recovers by itself. The rest is reported as damaged until it is restored.
func TestRedisIsFlushed(t *testing.T) {
	on(t, single, []setup{sentinels, clustered}, func(t *testing.T, s setup) {
		h := startLoaded(t, options{setup: s})
		h.awaitWrites(pick(5, writesPerGeneration))
		// The backup holds whatever was acknowledged before it began.
		end := h.allowLossFrom(0)
		h.command(h.url, "backup").succeed()
		h.awaitWrites(5)
		h.tolerate("damaged")
		h.do(h.primaries(), "flushall")
		end()
		h.awaitWrites(10, h.writersTo("sql")...)
		for _, v := range h.snapshotViews() {
			if reply := h.servers[0].call(t.Context(), request{line: v.line}); !v.inSQL && reply.Error.Kind != "damaged" {
				t.Errorf("after FLUSHALL, %s gave %d %.200s", v.line, reply.status, reply.body)
			}
		}
		h.command(h.url, "restore").succeed()
		if h.finish() == 0 {
			t.Error("the writes between the backup and FLUSHALL cannot have survived")
		}
	})
}
