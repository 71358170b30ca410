package faults

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

// skewedProgram builds redoubt with a time.Now that is SKEW_MINUTES off. An injected
// clock would not do: the point is to catch the code that reads another.
func skewedProgram(t *testing.T) string {
	root := strings.TrimSpace(string(must(exec.Command("go", "env", "GOROOT").Output())))
	original, dir := filepath.Join(root, "src", "time", "time.go"), t.TempDir()
	const reading = "\tsec, nsec, mono := runtimeNow()\n"
	source := string(must(os.ReadFile(original)))
	if strings.Count(source, reading) != 1 {
		t.Fatalf("time.Now has changed in %s", original)
	}
	source = strings.NewReplacer(reading, reading+"\tsec += skew\n", "import (\n", "import (\n\t\"syscall\"\n").Replace(source) + `
var skew = func() int64 {
	text, _ := syscall.Getenv("SKEW_MINUTES")
	minutes, _ := atoi(text)
	return 60 * int64(minutes)
}()
`
	patched, overlay, program := filepath.Join(dir, "time.go"), filepath.Join(dir, "overlay.json"), filepath.Join(dir, "redoubt")
	must(0, os.WriteFile(patched, []byte(source), 0o600))
	must(0, os.WriteFile(overlay, must(json.Marshal(map[string]map[string]string{"Replace": {original: patched}})), 0o600))
	if output, err := exec.Command("go", "build", "-overlay", overlay, "-o", program, "../../cmd/redoubt").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return program
}

// One server is ten minutes behind Redis, and the other ten ahead.
func TestClocksAreMinutesApart(t *testing.T) {
	onlyInFull(t)
	program := skewedProgram(t)
	h := startLoaded(t, options{setup: sentinels, adjust: func(i int, s *server) {
		s.program, s.env = program, []string{fmt.Sprint("SKEW_MINUTES=", 20*i-10)}
	}})
	for i, s := range h.servers {
		other, address := h.servers[1-i], fmt.Sprint("192.0.2.", i)
		expect := func(s *server, line, body, want string) {
			t.Helper()
			if reply := s.call(t.Context(), request{line: line, body: body}); !reply.ok() || !strings.Contains(string(reply.body), want) {
				t.Errorf("%s gave %d %s, which lacks %s", line, reply.status, reply.body, want)
			}
		}
		expect(s, "POST /v1/series/default/write", fmt.Sprintf(`{"name":"from_%d","value":1}`, i), "")
		expect(other, fmt.Sprintf("GET /v1/series/default/count?from=now-1m&selector=from_%d", i), "", `"points":1`)
		for _, name := range authorities {
			// A ban lasts its term at both gates: no less, and no longer.
			expect(s, "POST /v1/block/"+name+"/add", `{"kind":"ip","value":"`+address+`","source":"brief","for":"3s"}`, "")
			for _, blocked := range []bool{true, false} {
				redistest.Eventually(t, fmt.Sprint("both gates of ", name, " to block: ", blocked), func() bool {
					return h.askGate(t.Context(), s, name, address, blocked)+h.askGate(t.Context(), other, name, address, blocked) == ""
				})
			}
			// The later change stands, whichever clock it passed.
			pair := fmt.Sprintf(`{"follower":"clock %d","followee":"b"}`, i)
			expect(s, "POST /v1/graph/"+name+"/follow", pair, `"changed":true`)
			expect(other, "POST /v1/graph/"+name+"/unfollow", pair, `"changed":true`)
		}
	}
	h.repeatFault(killServer, 3)
	primary, replicas := h.nextPrimary()
	h.replace(primary, replicas, func() {})
	h.finish()
}
