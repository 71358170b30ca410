package faults

import (
	"flag"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/redoubt/redoubt/internal/front/cli"
	"github.com/redoubt/redoubt/internal/testkit/testproc"
)

var (
	full      = flag.Bool("full", false, "repeat each fault on every set-up, and hold failovers to their time")
	seed      = flag.Uint64("seed", 1, "seed of the writes and of the faults' moments")
	failovers = flag.Int("failovers", 50, "how many failovers each set-up has in a full run")
	soak      = flag.Duration("soak", 10*time.Minute, "how long the soak lasts in a full run")
)

func TestMain(m *testing.M) {
	testproc.RunIfCommand(cli.Main)
	flag.Parse()
	if testing.Short() {
		fmt.Println("the fault runs are skipped under -short: each is a dozen processes under load")
		return
	}
	limitParallelism()
	os.Exit(m.Run())
}

// limitParallelism runs no more scenarios at once than there are cores. Each is a dozen
// processes under load, whose timeouts are real, so it cannot share a core as other tests do.
func limitParallelism() {
	parallel := flag.Lookup("test.parallel").Value
	asked := must(strconv.Atoi(parallel.String()))
	must(0, parallel.Set(strconv.Itoa(min(asked, runtime.GOMAXPROCS(0)))))
}

// pick returns what suits the length of the run.
func pick[T any](short, long T) T {
	if *full {
		return long
	}
	return short
}

func onlyInFull(t *testing.T) {
	if !*full {
		t.Skip("only in make faults")
	}
}

// on runs a scenario on each set-up: on short in any run, and on the others in a full one.
func on(t *testing.T, short setup, others []setup, scenario func(*testing.T, setup)) {
	t.Parallel()
	for _, s := range append([]setup{short}, pick(nil, others)...) {
		t.Run(string(s), func(t *testing.T) {
			t.Parallel()
			scenario(t, s)
		})
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
