package watch

import (
	"context"
	"embed"
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/redisx"
)

// ledger is what the servers share in Redis. Its scripts run at maxmemory, which is
// when alerts matter most, so all that they write is bounded.
type ledger struct {
	client *redisx.Client
	prefix string
	// self tells this run of the server from all others.
	self string
}

// stateKey is a hash of the last round, and of the webhook's progress.
func (l ledger) stateKey() string { return l.prefix + ":watch:{w}:state" }

// eventsKey is a stream of the latest events.
func (l ledger) eventsKey() string { return l.prefix + ":watch:{w}:alerts" }

// copyKey is the stream while it is being written again.
func (l ledger) copyKey() string { return l.eventsKey() + ":copy" }

// serversKey is a hash from each running server to its last report.
func (l ledger) serversKey() string { return l.prefix + ":watch:{w}:servers" }

//go:embed lua
var sources embed.FS

var commitScript, reportScript, claimScript = script("commit"), script("report"), script("claim")

func script(name string) *redisx.Script {
	prelude, _ := sources.ReadFile("lua/prelude.lua")
	body, err := sources.ReadFile("lua/" + name + ".lua")
	if err != nil {
		panic(err)
	}
	return redisx.NewScript(redisx.Frees, string(prelude)+string(body))
}

func (l ledger) run(ctx context.Context, script *redisx.Script, args ...any) ([]string, error) {
	call := &redisx.Call{Script: script, Keys: []string{l.stateKey(), l.eventsKey(), l.serversKey(), l.copyKey()}, Args: args}
	err := l.client.Run(ctx, call)
	return call.Reply, err
}

// version is a round as stored. Its token identifies it, since a failover can issue its number twice.
type version struct {
	round        int64
	token, state string
}

func (l ledger) load(ctx context.Context) (v version, err error) {
	err = l.client.Retry(ctx, func() error {
		fields, err := l.client.Redis.HGetAll(ctx, l.stateKey()).Result()
		v.round, _ = strconv.ParseInt(fields["round"], 10, 64)
		v.token, v.state = fields["token"], fields["state"]
		return err
	})
	return v, err
}

// commit stores a round and its events, unless another has followed over.
func (l ledger) commit(ctx context.Context, over, next version, events []Event, departed []string) (won bool, err error) {
	servers, _ := json.Marshal(append([]string{}, departed...)) // It has only strings.
	reply, err := l.run(ctx, commitScript, over.token, redisx.NewToken(), next.round, next.state, servers, encodeEvents(events))
	return err == nil && reply[0] == "ok", err
}

// report is what a server says of itself at each round.
type report struct {
	Round int64 `json:"round"`
	// Events counts those that it has ever stored.
	Events int64   `json:"events"`
	Alerts []Alert `json:"alerts,omitempty"`
}

// report stores r, and those of its latest notices that are not stored yet.
func (l ledger) report(ctx context.Context, r report, latest []notice) error {
	encoded, err := json.Marshal(r)
	if err != nil {
		return err
	}
	_, err = l.run(ctx, reportScript, l.self, encoded, r.Events-int64(len(latest)), encodeNotices(latest))
	return err
}

func (l ledger) reports(ctx context.Context) (map[string]report, error) {
	reports := map[string]report{}
	return reports, l.client.Retry(ctx, func() error {
		fields, err := l.client.Redis.HGetAll(ctx, l.serversKey()).Result()
		for server, stored := range fields {
			var r report
			_ = json.Unmarshal([]byte(stored), &r) // One that cannot be read is in time removed.
			reports[server] = r
		}
		return err
	})
}

// claim notes that the webhook has had the entry done, if that is not "", and takes
// the next for as long as term. There is none while another server has one.
func (l ledger) claim(ctx context.Context, done string, now time.Time, term time.Duration) (id string, n notice, err error) {
	reply, err := l.run(ctx, claimScript, l.self, done, now.UnixMilli(), term.Milliseconds())
	if len(reply) < 2 {
		return "", n, err
	}
	fields := map[string]string{}
	for pair := range slices.Chunk(reply[2:], 2) {
		fields[pair[0]] = pair[1]
	}
	return reply[1], noticeOf(func(field string) string { return fields[field] }), nil
}

// latest returns events, newest first.
func (l ledger) latest(ctx context.Context, count int) ([]Event, error) {
	var entries []redis.XMessage
	err := l.client.Retry(ctx, func() (err error) {
		entries, err = l.client.Redis.XRevRangeN(ctx, l.eventsKey(), "+", "-", int64(count)).Result()
		return err
	})
	events := make([]Event, len(entries))
	for i, entry := range entries {
		events[i] = eventOf(entry)
	}
	return events, err
}

func encodeEvents(events []Event) []byte {
	notices := make([]notice, len(events))
	for i, e := range events {
		notices[i].Event = e
	}
	return encodeNotices(notices)
}

// encodeNotices makes one argument of them, for the prelude's add_events.
func encodeNotices(notices []notice) []byte {
	entries := make([][]string, len(notices))
	for i, n := range notices {
		posted := "0"
		if n.posted {
			posted = "1"
		}
		entries[i] = []string{
			"id", n.ID, "state", string(n.State), "kind", string(n.Kind), "subject", n.Subject, "summary", n.Summary,
			"since", n.Since.Format(time.RFC3339Nano), "at", n.At.Format(time.RFC3339Nano), "posted", posted,
		}
	}
	encoded, _ := json.Marshal(entries) // It has only strings.
	return encoded
}

func noticeOf(field func(string) string) notice {
	since, _ := time.Parse(time.RFC3339Nano, field("since"))
	at, _ := time.Parse(time.RFC3339Nano, field("at"))
	alert := Alert{field("id"), Kind(field("kind")), field("subject"), field("summary"), since}
	return notice{Event{alert, State(field("state")), at}, field("posted") == "1"}
}
