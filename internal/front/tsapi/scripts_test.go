package tsapi_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/redoubt/redoubt/internal/front/tsapi"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

var module = flag.String("module", "", "`address` of a Redis with RedisTimeSeries 8.8, to check the scripts themselves; it is emptied")

// The scripts in testdata have replies that are the module's too.
func TestScripts(t *testing.T) {
	t.Parallel()
	addr := *module
	if addr == "" {
		addr, _ = listen(t, tsapi.Config{DB: openDB(t, redistest.Start(t).Client(), 0)})
	}
	paths, _ := filepath.Glob("testdata/*.txt")
	if len(paths) == 0 {
		t.Fatal("there are no scripts")
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		check(t, err)
		script := "FLUSHALL => +OK\n" + string(text)
		t.Run(path, func(t *testing.T) {
			dial(t, addr).talk(script)
			dial(t, addr).pipeline(script)
		})
	}
}

func TestWhereItDiffersFromTheModule(t *testing.T) {
	t.Parallel()
	addr, _ := listen(t, tsapi.Config{DB: openDB(t, redistest.Start(t).Client(), 0)})
	dial(t, addr).talk(`
		SET a secret => -ERR unknown command 'SET'; this port has only time series, so send it to Redis
		"a\r\n+OK" => -ERR unknown command 'a  +OK'; …
		CLIENT KILL x => -ERR unknown subcommand 'KILL' of CLIENT; …send it to Redis
		KEYS ` + strings.Repeat("*", 5000) + ` => -ERR a pattern may have at most 4 KiB
		SELECT 1 => -ERR DB index is out of range
		AUTH unneeded => +OK
		TS.ADD retention 5 1 => :5
		TS.INFO retention => […+retentionTime :0 …
		TS.INCRBY k 1 TIMESTAMP => -ERR TSDB: invalid timestamp
		TS.INCRBY k 1 TIMESTAMP -5 => -ERR TSDB: invalid timestamp, must be a nonnegative integer
		TS.ADD k 253402300800000 1 => -ERR TSDB: …9999…
		MULTI => +OK
		HELLO 3 => -ERR Command not allowed inside a transaction
		EXEC => -EXECABORT …`)
}
