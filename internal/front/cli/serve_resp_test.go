package cli_test

import (
	"bytes"
	"net/http"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/front/cli"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

func TestServeAnswersTSCommandsFromAStoreThatPromQLReads(t *testing.T) {
	t.Parallel()
	ready := serve(t, redistest.Start(t).URL(), "--resp-listen", "127.0.0.1:0", "--resp-store", "moved")
	options, err := redis.ParseURL(ready.RESPURL)
	check(t, err)
	client := redis.NewClient(options)
	defer client.Close()
	check(t, client.Do(t.Context(), "TS.ADD", "temp", 1_700_000_000_000, 21.5, "LABELS", "room", "A").Err())
	for path, want := range map[string]string{
		"/stores/moved/api/v1/query?query=temp&time=1700000000": `"21.5"`,
		"/metrics": `redoubt_resp_commands_total{command="ts.add"} 1`,
	} {
		if _, reply := send(t, http.DefaultClient, "", "GET "+ready.URL+path, ""); !strings.Contains(reply, want) {
			t.Errorf("%s lacks %s:\n%s", path, want, reply)
		}
	}
}

func TestServeKeepsTSCommandsOnLoopbackWithoutTokens(t *testing.T) {
	var stderr bytes.Buffer
	p := process("", "serve", "--data", t.TempDir(), "--listen", "127.0.0.1:0", "--resp-listen", ":0")
	p.Stderr = &stderr
	if cli.Run(t.Context(), p) != 2 || !strings.Contains(stderr.String(), `--resp-listen ":0" is not a loopback address`) {
		t.Errorf("serve said %q", &stderr)
	}
}
