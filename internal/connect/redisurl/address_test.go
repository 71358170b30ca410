package redisurl

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/redoubt/redoubt/internal/base/fault"
)

func TestSentinelURL(t *testing.T) {
	addr, err := parse("rediss+sentinel://app:p%2Fw@a,[::1],c:7/main/2?sentinel_username=watch&sentinel_password=s&pool_size=3")
	if err != nil {
		t.Fatal(err)
	}
	o, err := addr.sentinelOptions()
	if err != nil {
		t.Fatal(err)
	}
	got := slices.Concat(o.SentinelAddrs, []string{o.MasterName, o.Username, o.Password, o.SentinelUsername, o.SentinelPassword, o.TLSConfig.ServerName})
	want := []string{"a:26379", "[::1]:26379", "c:7", "main", "app", "p/w", "watch", "s", ""}
	if !slices.Equal(got, want) || o.DB != 2 || o.PoolSize != 3 || !o.ContextTimeoutEnabled {
		t.Errorf("got %q in %+v; want %q", got, o, want)
	}
}

func TestBadURLsGetACureAndShowNoPassword(t *testing.T) {
	for url, cure := range map[string]string{
		"":                                 "HOST:PORT",
		"http://:hunter2@127.0.0.1:1":      "redis+cluster://",
		"redis://:hunter2@127.0.0.1:99999": "HOST:PORT",
		"redis://:hunter2@bad host:1":      "HOST:PORT",
		"redis://:hunter2@127.0.0.1:1,127.0.0.1:2":               "redis+sentinel://",
		"redis://:hunter2@127.0.0.1:1/zero":                      "database number",
		"redis://:hunter2@127.0.0.1:1?colour=red":                "unexpected option: colour",
		"redis://u:hunter2/x@127.0.0.1:1":                        "%2F",
		"redis://u:1?hunter2@127.0.0.1:1":                        "%3F",
		"redis://u:x#hunter2@127.0.0.1:1":                        "%23",
		"redis://u:hunter2%zz@127.0.0.1:1":                       "%25",
		"redis://127.0.0.1:1?tls_ca=ca.pem":                      "rediss",
		"rediss://127.0.0.1:1?tls_ca=missing.pem":                "missing.pem",
		"rediss://127.0.0.1:1?tls_ca=address.go":                 "holds no certificate",
		"rediss://127.0.0.1:1?tls_key=key.pem":                   "tls_cert",
		"unix://redis.sock":                                      "three slashes",
		"redis+cluster://127.0.0.1:1/3":                          "only database 0",
		"redis+cluster://127.0.0.1:1?read_only=true":             "primaries",
		"redis+cluster://127.0.0.1:1?route_randomly=1":           "primaries",
		"redis+sentinel://127.0.0.1:1/m?replica_only=1":          "primaries",
		"redis+sentinel://127.0.0.1:1?sentinel_password=hunter2": "/MASTER",
	} {
		_, err := Open(t.Context(), url)
		if !errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), cure) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("Open(%q) = %v; want bad input that mentions %q and no password", url, err, cure)
		}
	}
}

func TestRedact(t *testing.T) {
	for url, want := range map[string]string{
		"host:6379":                   "host:6379",
		"redis://host/1?pool_size=2":  "redis://host/1?pool_size=2",
		"redis://user:secret@host":    "redis://user:xxxxx@host",
		"redis://secret@host":         "redis://xxxxx@host",
		"redis://:se@cr/et@host":      "redis://:xxxxx@host",
		"user:sec://ret@host:6379":    "user:xxxxx@host:6379",
		"unix:///home/a@b/redis.sock": "unix:///home/a@b/redis.sock",
		"unix://:secret@/redis.sock":  "unix://:xxxxx@/redis.sock",
		"redis+sentinel://a:1,b:2/m?sentinel_password=se@cret&db=1": "redis+sentinel://a:1,b:2/m?sentinel_password=xxxxx&db=1",
	} {
		if got := Redact(url); got != want {
			t.Errorf("Redact(%q) = %q; want %q", url, got, want)
		}
	}
}
