package tsapi_test

import (
	"strings"
	"testing"

	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/front/tsapi"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

func TestWhatArgumentsGrowIntoIsCharged(t *testing.T) {
	t.Parallel()
	addr, _ := listen(t, tsapi.Config{DB: openDB(t, redistest.Start(t).Client(), 0), Budget: budget.New(2<<20, 1)})
	dial(t, addr).talk(`
		TS.ADD k 1 1 LABELS a b => :1
		TS.QUERYINDEX a=(` + strings.Repeat("b,", 25_000) + `b) => -ERR TSDB: the request needs more than …
		TS.NRANGE 4000 ` + strings.Repeat("k ", 4000) + `- + => -ERR TSDB: the request needs more than …
		TS.QUERYINDEX a=(b,c) => ["k"]`)
}

func TestABlockedReadEndsOnceItsClientCannotBeWatched(t *testing.T) {
	t.Parallel()
	addr, _ := listen(t, tsapi.Config{DB: openDB(t, redistest.Start(t).Client(), 0), Budget: budget.New(2200<<10, 1)})
	c, text := dial(t, addr), strings.Repeat("a", 1000)
	const commands = 1200 // They are more than the budget lets it read ahead.
	c.send("TS.READ absent - BLOCK 0 1\r\n" + strings.Repeat(encode("ECHO", text), commands))
	c.expect("TS.READ", "-ERR the command cannot go on waiting, …")
	for range commands {
		c.expect("ECHO", `"`+text+`"`)
	}
}
