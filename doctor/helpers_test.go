package doctor_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/doctor"
	"github.com/redoubt/redoubt/internal/connect/localredis"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

const password = "s3cret-word"

// durable is the arguments of a server that has a sound AOF and a memory limit.
// Its slow log passes over the commands that only a busy machine has made slow.
var durable = []string{"--appendonly", "yes", "--maxmemory", "200mb", "--slowlog-log-slower-than", "5000000"}

// TestMain gives the example a server.
func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "doctor")
	if err != nil {
		log.Fatal(err)
	}
	lease, err := localredis.Acquire(context.Background(), dir, localredis.Options{})
	if err == nil {
		err = os.Setenv("REDIS_URL", lease.URL())
	}
	if err != nil {
		log.Fatal(err)
	}
	m.Run()
	if err := errors.Join(lease.Release(), os.RemoveAll(dir)); err != nil {
		log.Fatal(err)
	}
}

// run sends commands whose words are parted by spaces.
func run(t *testing.T, client redis.UniversalClient, commands ...string) {
	t.Helper()
	for _, command := range commands {
		var words []any
		for word := range strings.SplitSeq(command, " ") {
			words = append(words, word)
		}
		if err := client.Do(t.Context(), words...).Err(); err != nil {
			t.Fatalf("%.80s: %v", command, err)
		}
	}
}

// repeat runs a line of Lua for each i from 0 to n-1.
func repeat(t *testing.T, client *redis.Client, n int, lua string) {
	t.Helper()
	if err := client.Eval(t.Context(), fmt.Sprintf("for i = 0, %d do %s end return 0", n-1, lua), nil).Err(); err != nil {
		t.Fatal(err)
	}
}

// dialMachines lets servers on loopback go by the names of separate machines.
func dialMachines(ctx context.Context, network, addr string) (net.Conn, error) {
	_, port, _ := net.SplitHostPort(addr)
	return new(net.Dialer).DialContext(ctx, network, net.JoinHostPort("127.0.0.1", port))
}

func login(t *testing.T, server *redistest.Server, user string) *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: server.Addr, Username: user, Password: password, Dialer: dialMachines})
	t.Cleanup(func() { client.Close() })
	return client
}

// lock gives servers a password, and closes their dangerous commands.
func lock(t *testing.T, servers ...*redistest.Server) {
	t.Helper()
	for _, server := range servers {
		run(t, server.Client(), "config set masterauth "+password, "acl setuser default -flushall -flushdb -keys >"+password)
	}
}

// startSound starts a primary and a replica that leave nothing to find.
func startSound(t *testing.T) (primary, replica *redistest.Server) {
	t.Helper()
	primary = redistest.Start(t, slices.Concat(durable, []string{"--min-replicas-to-write", "1"})...)
	replica = redistest.StartReplica(t, primary.Addr, slices.Concat(durable, []string{"--replica-announce-ip", "second.test"})...)
	lock(t, primary, replica)
	return primary, replica
}

// exam is a report with assertions.
type exam struct {
	*testing.T
	doctor.Report
}

func examine(t *testing.T, client redis.UniversalClient, options doctor.Options) exam {
	t.Helper()
	report, err := doctor.Examine(t.Context(), client, options)
	if err != nil {
		t.Fatal(err)
	}
	e := exam{t, report}
	if strings.Contains(e.String(), password) {
		t.Errorf("the report has the password:\n%s", e)
	}
	for _, f := range report.Findings {
		if f.Summary == "" || len(f.Evidence) == 0 || f.Fix == "" || slices.Contains(report.Passed, f.Check) {
			t.Errorf("a malformed finding: %+v", f)
		}
	}
	return e
}

// await examines until a check finds something, for states that take a server a moment.
func await(t *testing.T, client redis.UniversalClient, options doctor.Options, check string, severity doctor.Severity) (e exam) {
	t.Helper()
	options.Quick = true
	redistest.Eventually(t, fmt.Sprint("a finding of ", check), func() bool {
		e = examine(t, client, options)
		return slices.ContainsFunc(e.Findings, func(f doctor.Finding) bool { return f.Check == check && f.Severity == severity })
	})
	return e
}

func (e exam) String() string {
	text, _ := json.MarshalIndent(e.Report, "", " ")
	return string(text)
}

// finds demands a finding that has all the texts in its summary or evidence.
func (e exam) finds(check string, severity doctor.Severity, texts ...string) doctor.Finding {
	e.Helper()
	for _, f := range e.Findings {
		said := f.Summary + "\n" + strings.Join(f.Evidence, "\n")
		if f.Check == check && f.Severity == severity && !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(said, text) }) {
			return f
		}
	}
	e.Errorf("no %s finding of %s with %q in:\n%s", severity, check, texts, e)
	return doctor.Finding{}
}

func (e exam) passes(checks ...string) {
	e.Helper()
	for _, check := range checks {
		if !slices.Contains(e.Passed, check) {
			e.Errorf("%s did not pass in:\n%s", check, e)
		}
	}
}

func (e exam) findsOnly(checks ...string) {
	e.Helper()
	for _, f := range e.Findings {
		if !slices.Contains(checks, f.Check) {
			e.Errorf("an unexpected finding: %+v", f)
		}
	}
}

// risks demands the losses of a crash, a power cut and a lost machine, and the mode of failover.
func (e exam) risks(want string) {
	e.Helper()
	r := e.Risks
	if got := strings.Join([]string{r.Crash.Loss, r.PowerCut.Loss, r.LostMachine.Loss, r.Failover.Mode}, " "); got != want {
		e.Errorf("the risks are %s, not %s: %+v", got, want, r)
	}
}

func (e exam) roles(want string) {
	e.Helper()
	var roles []string
	for _, n := range e.Nodes {
		roles = append(roles, n.Role)
	}
	if got := strings.Join(roles, " "); got != want {
		e.Errorf("the nodes are %s, not %s: %+v", got, want, e.Nodes)
	}
}
