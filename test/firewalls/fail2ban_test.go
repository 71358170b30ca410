package firewalls_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

const fail2banConfig = `
[Definition]
loglevel = INFO
logtarget = STDOUT
syslogsocket = auto
allowipv6 = yes
socket = %[1]s/socket
pidfile = %[1]s/pid
dbfile = :memory:
dbpurgeage = 1d
`

const jailConfig = `
[DEFAULT]
enabled = true
backend = polling
filter =
failregex = failure from <HOST>
ignoreself = false
logpath = %s
action = redoubt.py[url="%s", token_file="%s"]

[forever]
bantime = -1

[it's "odd" $(id)]
bantime = 1h

# Fail2ban waits before it prolongs a ban by more than five seconds.
[growing]
bantime = 1
bantime.increment = true
bantime.multipliers = 1 6
`

func TestFail2ban(t *testing.T) {
	s := newSite(t, "fail2ban-server")
	const odd = `it's "odd" $(id)`
	token := s.write("token", s.redoubt("token create jails --scope write --on *"))
	reader := strings.TrimSpace(s.redoubt("token create reader --scope read"))
	url := s.serve()
	action, err := os.ReadFile("../../deploy/fail2ban/redoubt.py")
	if err != nil {
		t.Fatal(err)
	}
	s.write("etc/action.d/redoubt.py", string(action))
	s.write("etc/fail2ban.conf", fmt.Sprintf(fail2banConfig, s.dir))
	s.write("etc/jail.conf", fmt.Sprintf(jailConfig, s.write("log", ""), url, token))
	config := filepath.Join(s.dir, "etc")
	server := s.start("fail2ban-server", "-c", config, "-f", "start")
	redistest.Eventually(t, "Fail2ban to start", func() bool { return strings.Contains(s.read("fail2ban-server.log"), "Server ready") })
	client := func(args ...string) {
		s.run(exec.Command("fail2ban-client", append([]string{"-c", config}, args...)...))
	}
	// want waits for a jail's one ban, or for it to have none. A permanent ban is of 24 days here.
	want := func(jail string, term time.Duration) {
		t.Helper()
		redistest.Eventually(t, fmt.Sprint("a term of ", term, " from ", jail), func() bool {
			var decisions []struct{ Duration, Scenario string }
			_, body := s.get(url+"/v1/decisions?scenarios_containing=in+jail+"+jail[:2], reader)
			if json.Unmarshal([]byte(body), &decisions) != nil || len(decisions) == 0 {
				return body == "null" && term == 0
			}
			left, _ := time.ParseDuration(decisions[0].Duration)
			return strings.HasSuffix(decisions[0].Scenario, "in jail "+jail) && (term-left).Abs() < time.Minute
		})
	}
	const permanent = 24 * 24 * time.Hour

	client("set", "growing", "banip", "192.0.2.2")
	client("set", "forever", "banip", "2001:db8::1")
	client("set", odd, "banip", "2001:db8::1")
	want("forever", permanent)
	want(odd, time.Hour)
	client("set", odd, "unbanip", "2001:db8::1")
	want(odd, 0)
	s.has(s.redoubt("block list"), "2001:db8::1", "/forever", "never")

	redistest.Eventually(t, "the first ban to end", func() bool { return strings.Contains(s.read("fail2ban-server.log"), "Unban 192.0.2.2") })
	again := time.Now()
	client("set", "growing", "banip", "192.0.2.2")
	redistest.Eventually(t, "a longer term", func() bool {
		var history struct{ Events []struct{ Expires time.Time } }
		err := json.Unmarshal([]byte(s.redoubt("block history ip 192.0.2.2 --json")), &history)
		return err == nil && slices.ContainsFunc(history.Events, func(e struct{ Expires time.Time }) bool { return e.Expires.Sub(again) > 5*time.Second })
	})

	client("unban", "--all")
	want("forever", 0)
	client("set", "forever", "banip", "192.0.2.1")
	client("stop")
	<-server.Exited()
	want("forever", permanent)
}
