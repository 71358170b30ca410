package feeds

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/fault"
)

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	fmt.Fprint(w, text)
	w.Close()
	return packed.String()
}

func TestOnlyAWholeDownloadIsApplied(t *testing.T) {
	s := start(t, "")
	const ok = "HTTP/1.1 200 OK\r\n"
	whole, packed := addresses(0, 500), gzipped(addresses(0, 500))
	atLine, midLine := addresses(0, 300), addresses(0, 300)+"11.0.103.1"
	s.answer(file(whole))
	must(s.subscribe(func(r *Subscribing) { r.MaxSize = "100KB" }))
	for _, c := range []struct {
		words  string
		answer http.HandlerFunc
	}{
		{"broke off", raw(fmt.Sprintf(ok+"Content-Length: %d\r\n\r\n%s", len(whole), addresses(0, 499)))},
		{"broke off", raw(fmt.Sprintf(ok+"Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n", len(atLine), atLine))},
		{"broke off", file(packed[:len(packed)-4])},
		{"broke off", raw(ok + "Content-Encoding: gzip\r\n\r\n" + packed[:len(packed)/2])},
		{"where the connection closed", raw(ok + "\r\n" + midLine)},
		{"nothing shows that it is all there", raw(ok + "\r\n" + atLine)},
		{"no line end", file(midLine)},
		{"JSON array breaks off", file(`["11.0.100.100", "11.0.100.101"`)},
		{"HTML", file("\n<!DOCTYPE html>\n<title>Sign in</title>\n" + whole)},
		{"a server's error", file(`{"error":"over quota","ip":"12.0.0.1"}`)},
		{"most of its lines are bad", file(atLine + strings.Repeat("11.0.x.y\n", 301))},
		{"replace the 500 ip bans", file(addresses(0, 200))},
		{"is empty", file("# nothing today\n")},
		{"wider than /8", file(whole + "12.0.0.0/7\n")},
		{"206 Partial Content", raw("HTTP/1.1 206 Partial Content\r\n\r\n" + whole)},
		{"304 Not Modified", raw("HTTP/1.1 304 Not Modified\r\n\r\n")},
		{"cannot be reached", raw("")},
		{"--max-size", file(strings.Repeat(whole, 20))},
		{"--max-size", raw(ok + "\r\n" + strings.Repeat(whole, 20))},
		{"--max-size", file(gzipped(gzipped(strings.Repeat(whole, 20))))},
	} {
		s.answer(c.answer)
		_, err := s.servers[0].Refresh(t.Context(), "bans", "feed", false)
		if err == nil || !strings.Contains(s.subscriptions()[0].Error, c.words) || fault.Classify(err).Name == "internal" {
			t.Errorf("got the error %v, want one with %q", err, c.words)
		}
		want(t, "the revision after "+c.words, must(s.list.Info(t.Context())).Revision, 1)
	}

	s.answer(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, whole)
		<-r.Context().Done()
	})
	wantError(t, errorOf(s.subscribe(func(r *Subscribing) { r.Timeout = "50ms" })), fault.ErrTryAgain, "--timeout")
}

func TestHonestFeedsAreApplied(t *testing.T) {
	s := start(t, "")
	unended := func(from, until int) string { return strings.TrimSpace(addresses(from, until)) }
	s.answer(file(unended(0, 500)))
	must(s.subscribe())
	for _, c := range []struct {
		name   string
		answer http.HandlerFunc
		bans   int
	}{
		{"one that never has a last line end", file(unended(0, 450)), 450},
		{"the same, ended by the connection", raw("HTTP/1.0 200 OK\r\n\r\n" + unended(200, 700)), 500},
		{"a purge", file(addresses(200, 500)), 300},
		{"gzip in gzip", raw("HTTP/1.0 200 OK\r\nContent-Encoding: gzip\r\n\r\n" + gzipped(gzipped(addresses(200, 360)))), 160},
		{"allowances and private ranges", file(addresses(200, 350) + "allow 11.0.102.100;\n10.0.0.0/8\n"), 150},
		{"an export", file("kind,value,action,source,reason,operator,created,expires\nuser,7,ban,manual,,,,\nip,10.0.0.1,ban,manual,,,,\n"), 1},
	} {
		s.answer(c.answer)
		s.after(time.Hour)
		want(t, "the error of "+c.name, s.subscriptions()[0].Error, "")
		want(t, "the bans of "+c.name, s.subscriptions()[0].Bans, c.bans)
	}
	want(t, "the sources", fmt.Sprint(must(s.list.Count(t.Context(), blocklist.Filter{}))), "[{feed ip 150 0} {feed user 1 0}]")
}

func TestSecretsAreSentAndNeverShown(t *testing.T) {
	s := start(t, "")
	const secret, password, key = "Bearer s3cr3t-of-the-header", "pa55word-in-url", "k3y-in-the-query"
	folder := t.TempDir()
	want(t, "writing", os.WriteFile(filepath.Join(folder, "token"), []byte("\ufeff"+secret+"\r\n"), 0o600), nil)
	s.servers[0].Secrets = Secrets{Folder: folder, Getenv: func(name string) string { return map[string]string{"REDOUBT_SECRET_FEED": secret}[name] }}
	url := strings.Replace(s.url, "//", "//me:"+password+"@", 1) + "?key=" + key

	for _, how := range []Fetching{{HeaderEnv: "REDOUBT_SECRET_FEED"}, {HeaderFile: "token"}, {HeaderFile: filepath.Join(folder, "token")}} {
		for _, good := range []string{addresses(0, 20), ""} {
			s.answer(func(w http.ResponseWriter, r *http.Request) {
				if _, got, _ := r.BasicAuth(); got != password || r.Header.Get("X-Key") != secret || r.FormValue("key") != key {
					t.Errorf("the request for %s has %v", r.URL, r.Header)
				}
				fmt.Fprintf(w, "%s1.2.3.x %s %s %s %s\n", good, key, password, secret, r.Header.Get("Authorization"))
			})
			how.Header = "X-Key"
			fetched, err := s.subscribe(func(r *Subscribing) { r.URL, r.Fetching = url, how })
			want(t, "whether it failed", err != nil, good == "")
			shown := fmt.Sprint(err, string(must(json.Marshal(fetched))), s.subscriptions())
			stored := must(s.redis.Client().HGet(t.Context(), "rd:block:{bans}:subscriptions", "feed").Result())
			if strings.Contains(shown+stored, "s3cr3t") || strings.Contains(shown, "pa55") || strings.Contains(shown, "k3y") {
				t.Fatalf("a secret is in %s or %s", shown, stored)
			}
		}
	}
}

func TestOnlySecretsThatWereSetAsideCanBeNamed(t *testing.T) {
	s := start(t, "")
	s.answer(file(addresses(0, 20)))
	folder, outside := t.TempDir(), filepath.Join(t.TempDir(), "other")
	want(t, "writing", os.WriteFile(outside, []byte("not for feeds"), 0o600), nil)
	want(t, "linking", os.Symlink(outside, filepath.Join(folder, "link")), nil)
	s.servers[0].Secrets = Secrets{Folder: folder, Getenv: func(name string) string { return map[string]string{"REDOUBT_REDIS": "not for feeds"}[name] }}
	for how, words := range map[Fetching]string{
		{HeaderEnv: "REDOUBT_REDIS"}:                           "starts with REDOUBT_SECRET_",
		{HeaderEnv: "REDOUBT_SECRET_UNSET"}:                    "not set",
		{HeaderFile: outside}:                                  "--feed-secrets",
		{HeaderFile: must(filepath.Rel(folder, outside))}:      "--feed-secrets",
		{HeaderFile: "link"}:                                   "cannot be read",
		{Header: "Key: value", HeaderEnv: "REDOUBT_SECRET_ID"}: "only a name",
	} {
		wantError(t, errorOf(s.subscribe(func(r *Subscribing) { r.Fetching = how })), fault.ErrInvalid, words)
	}
	want(t, "requests", s.asked(), "")
}
