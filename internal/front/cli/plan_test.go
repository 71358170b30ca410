package cli_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/redoubt/redoubt/internal/front/cli"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

func TestPlannedCommandsWorkAsPrinted(t *testing.T) {
	t.Parallel()
	server, data := redistest.Start(t), t.TempDir()
	run := func(line string) string {
		var out bytes.Buffer
		p := process(server.URL(), append(strings.Fields(line), "--data", data)...)
		p.Stdout, p.Stderr = &out, &out
		if code := cli.Run(t.Context(), p); code != 0 {
			t.Errorf("%s: exit code %d: %s", line, code, &out)
		}
		return out.String()
	}
	for question, want := range map[string]string{
		"series --name a --series 1000 --interval 1s":                                                        "--layout packed",
		"series --name b --series 10 --interval 250us --retention 1.5h --plain-readers":                      "--precision us",
		"series --name c --series 50k --interval 1s --retention 1y --reach 2d --rollup 1h:2y --rollup 1m:7d": "--cold-after 2d --shards",
		"series --name d --series 50k --interval 1s --retention 5y --analysis":                               "--retention 1d",
		"series --name e --series 10 --interval 1s --retention 30d --rollup 1m:1d --rollup 1h:1h":            "--rollup 1h:1h",
		"series --name f --series 10 --interval 10ms --retention 100ms --cold-after 50ms":                    "--cold-after",
		"graph --name a --users 1M --follows 20k --node-size 2TB":                                            "--authority redis --max-following",
		"graph --name b --users 300M --follows 200":                                                          "--authority sql --shards 128",
		"blocklist --name a --entries 1M":                                                                    "--structure set",
		"blocklist --name b --entries 5M --highest-id 50M --durable":                                         "--structure bitmap --authority sql",
		"blocklist --name c --entries 500M":                                                                  "--structure bloom",
	} {
		_, command, _ := strings.Cut(run("plan "+question), "\n  redoubt ")
		if !strings.Contains(command, want) {
			t.Errorf("plan %s printed %q, which lacks %q", question, command, want)
		}
		run(command)
	}
}
