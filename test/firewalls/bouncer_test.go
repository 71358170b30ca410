package firewalls_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

const bouncerConfig = `
bin_path: %s
api_url: %s
api_key: %s
update_frequency: 100ms
cache_retention_duration: 1s
piddir: %s
daemonize: false
log_mode: stdout
log_level: info
prometheus: {enabled: false}
`

func TestCustomBouncersThatShareAKey(t *testing.T) {
	s := newSite(t, "crowdsec-custom-bouncer")
	key := strings.TrimSpace(s.redoubt("token create edge --scope read --on block/edge"))
	writer := strings.TrimSpace(s.redoubt("token create writer --scope write --on *"))
	s.redoubt("block create edge")
	s.redoubt("block add ip 192.0.2.0/30 --list edge --reason scan")
	url := s.serve()
	for _, refused := range [][2]string{{"/lists/edge", ""}, {"/lists/edge", "wrong"}, {"/lists/edge", writer}, {"", key}} {
		if status, body := s.get(url+refused[0]+"/v1/decisions/stream", refused[1]); status != http.StatusForbidden || !strings.HasPrefix(body, `{"message":`) {
			t.Errorf("%q got %d %s", refused, status, body)
		}
	}

	bouncers := []string{"first", "second"}
	for _, name := range bouncers {
		script := s.write(name+".sh", "#!/bin/sh\necho \"$1 $2 $3 $4\" >>\"$0.out\"\n")
		s.start("crowdsec-custom-bouncer", "-c", s.write(name+".yaml", fmt.Sprintf(bouncerConfig, script, url+"/lists/edge/", key, s.dir)))
	}
	await := func(calls ...string) {
		for _, name := range bouncers {
			for _, call := range calls {
				redistest.Eventually(t, name+" to "+call, func() bool { return strings.Contains(s.read(name+".sh.out"), call) })
			}
		}
	}
	await("add 192.0.2.0/30 2073600 manual: scan\n")
	s.redoubt("block allow ip 192.0.2.1 --list edge")
	s.redoubt("block add ip 2001:db8::1 --list edge --for 1h")
	await("del 192.0.2.0/30 ", "add 192.0.2.0 ", "add 192.0.2.2/31 ", "add 2001:db8::1 3")
	s.redoubt("block add ip 2001:db8::1 --list edge --for 10ms")
	await("del 2001:db8::1 ")
}
