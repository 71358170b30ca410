package series_test

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/series/shard"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

const (
	victimServer = "REDOUBT_TEST_VICTIM_SERVER"
	victimFirst  = "REDOUBT_TEST_VICTIM_FIRST"
	victimSeries = 1500
)

func busyFold(_ *series.Options, tuning *shard.Tuning) {
	tuning.MaxBacklog, tuning.LeaseTerm = 6*victimSeries, 200*time.Millisecond
}

// A real process that writes and folds is killed again and again. Its successor
// sends the batch that was in doubt once more, under the same id.
func TestKilledWritersAndFoldsLoseNothing(t *testing.T) {
	if addr := os.Getenv(victimServer); addr != "" {
		beVictim(t, addr)
		return
	}
	t.Parallel()
	server := redistest.Start(t)
	store := start(t, server.Client(), busyFold).create(t, series.Settings{Duplicates: series.KeepSum})
	random, acked := rand.New(rand.NewPCG(3, 4)), 0
	for range 8 {
		victim := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		victim.Env = append(os.Environ(), victimServer+"="+server.Addr, victimFirst+"="+strconv.Itoa(acked))
		output, err := victim.StdoutPipe()
		check(t, err)
		check(t, victim.Start())
		killAt := acked + 3 + random.IntN(10)
		for lines := bufio.NewScanner(output); lines.Scan(); {
			if acked, err = strconv.Atoi(lines.Text()); err != nil {
				t.Fatalf("the victim said %q", lines.Text())
			}
			if acked == killAt {
				check(t, victim.Process.Kill())
			}
		}
		if victim.Wait() == nil {
			t.Fatal("the victim ended by itself")
		}
	}
	for range 2 {
		query := series.BucketQuery{Span: series.Span{To: series.Time(acked-1) * second}, By: []string{"__name__"}}
		got := aggregate(t, store, query, series.Count, series.Min, series.Max)
		equal(t, got[0].Values, [][]float64{{float64(acked * victimSeries)}, {1}, {1}})
		flush(t, store)
	}
}

// beVictim prints how many batches have been acknowledged, after each.
func beVictim(t *testing.T, addr string) {
	store := start(t, redis.NewClient(&redis.Options{Addr: addr}), withUpkeep, busyFold).Store("s")
	first, _ := strconv.Atoi(os.Getenv(victimFirst))
	batch := fleet(victimSeries, at(0, 1))
	for n := first; n < first+1000; n++ {
		for i := range batch {
			batch[i].Time = series.Time(n) * second
		}
		check(t, store.WriteOnce(t.Context(), fmt.Sprint("batch ", n), batch))
		fmt.Println(n + 1)
	}
}
