package formats_test

import (
	"context"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/front/tsapi"
	"github.com/redoubt/redoubt/internal/testkit/testproc"
	"github.com/redoubt/redoubt/series"
)

// timeSeries returns a way to send the site TS.* commands.
func (s *site) timeSeries() func(line string) string {
	ctx, stop := context.WithCancel(context.Background())
	listener, ended := must(net.Listen("tcp", net.JoinHostPort(testproc.Loopback, "0"))), make(chan error)
	server := tsapi.New(tsapi.Config{DB: func() *series.DB { return s.series }, Logger: s.Logger})
	go func() { ended <- server.Serve(ctx, listener) }()
	client := redis.NewClient(&redis.Options{Addr: listener.Addr().String(), Protocol: 2})
	s.Cleanup(func() {
		s.check(client.Close())
		stop()
		s.check(<-ended)
	})
	return func(line string) string {
		var words []any
		for word := range strings.FieldsSeq(line) {
			words = append(words, word)
		}
		return fmt.Sprintf("%q", fmt.Sprint(must(client.Do(s.Context(), words...).Result())))
	}
}

// fillKeyed leaves keys with every attribute, a rule with an open bucket, and samples both folded and in the log.
func (s *site) fillKeyed() {
	do, start := s.timeSeries(), present.Add(-time.Hour).UnixMilli()
	do("TS.CREATE {a}raw RETENTION 86400000 CHUNK_SIZE 128 DUPLICATE_POLICY SUM LABELS room Küche kind raw")
	do("TS.CREATE {a}avg LABELS kind avg")
	do("TS.CREATERULE {a}raw {a}avg AGGREGATION avg 600000 1000")
	do("TS.CREATE calm DUPLICATE_POLICY LAST IGNORE 5000 0.5 LABELS kind raw")
	do("TS.CREATE empty ENCODING UNCOMPRESSED")
	do("TS.CREATE gone")
	for minute := range int64(25) {
		at := start + minute*60_000
		do(fmt.Sprint("TS.MADD {a}raw ", at, " ", minute, " calm ", at, " 1.5 gone ", at, " 1"))
		do(fmt.Sprint("TS.INCRBY odd\x00\xff 2 TIMESTAMP ", at))
		if minute == 15 {
			s.check(s.series.Store(tsapi.DefaultStore).Flush(s.Context()))
		}
	}
	do(fmt.Sprint("TS.ADD {a}raw ", start, " 100"))
	do(fmt.Sprint("TS.DEL calm ", start, " ", start+60_000))
	do("DEL gone")
	do("EXPIRE calm 86400")
}

func (s *site) readKeyed(c content) {
	do := s.timeSeries()
	lines := []string{"TS.QUERYINDEX kind=(raw,avg)", "TS.MGET LATEST WITHLABELS FILTER kind=(raw,avg)", "EXISTS gone"}
	for _, key := range []string{"{a}raw", "{a}avg", "calm", "empty", "odd\x00\xff"} {
		lines = append(lines, "TS.RANGE "+key+" - + LATEST", "PEXPIRETIME "+key)
	}
	for _, line := range lines {
		c.add(records, fmt.Sprintf("%q", line), do(line))
	}
}

// writeKeyed expects the keys' policies and rule to go on working.
func (s *site) writeKeyed() {
	do, at := s.timeSeries(), present.Add(time.Hour).UnixMilli()
	for _, line := range []string{"TS.ADD {a}raw %d 1", "TS.ADD {a}raw %d 2", "TS.ADD calm %d 7", "TS.ADD calm %d 7.25"} {
		do(fmt.Sprintf(line, at))
	}
	for line, want := range map[string]string{"TS.GET {a}raw": " 3]", "TS.GET {a}avg LATEST": " 3]", "TS.GET calm": " 7]"} {
		if got := do(line); !strings.Contains(got, want) {
			s.Errorf("%s is %s, want the value%s", line, got, want)
		}
	}
}
