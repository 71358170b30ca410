package console_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/redoubt/redoubt/internal/front/cli"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/internal/testkit/testproc"
)

// markup would log an error, and add an element, if a page took it for HTML.
const markup = `<img src=x onerror="console.error(1)"><b>&amp;`

// bigID is the first number that JavaScript rounds.
const bigID = "9007199254740993"

// site is redoubt serve on a Redis of its own.
type site struct {
	t     *testing.T
	redis *redistest.Server
	url   string
	// respURL is set if the server has --resp-listen.
	respURL string
	// token is that of call.
	token string
}

func serve(t *testing.T, args ...string) *site {
	testproc.SkipIfShort(t, "Chromium")
	s := &site{t: t, redis: redistest.Start(t)}
	banner, stdout := io.Pipe()
	p := cli.Process{
		Program: "redoubt", Stdin: strings.NewReader(""), Stdout: stdout, Stderr: t.Output(), Getenv: func(string) string { return "" },
		Args: append([]string{"serve", "--json", "--redis", s.redis.URL(), "--data", t.TempDir(), "--listen", "127.0.0.1:0"}, args...),
	}
	exit := make(chan int, 1)
	// It must outlast the tabs, whose calls would otherwise fail.
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		defer stdout.Close()
		exit <- cli.Run(ctx, p)
	}()
	t.Cleanup(func() {
		stop()
		<-exit
	})
	var ready struct {
		URL     string
		RESPURL string `json:"resp_url"`
	}
	if err := json.NewDecoder(banner).Decode(&ready); err != nil {
		t.Fatal(err)
	}
	s.url, s.respURL = ready.URL, ready.RESPURL
	// The overview would otherwise race the watcher's first round.
	redistest.Eventually(t, "the watcher's history", func() bool { return s.redis.Client().Exists(ctx, "rd:watch:{w}:servers").Val() == 1 })
	return s
}

// call sends "METHOD PATH" to the API, and returns the reply.
func (s *site) call(request, body string, status int) string {
	s.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	r, _ := http.NewRequestWithContext(s.t.Context(), method, s.url+path, strings.NewReader(body))
	r.Header.Set("Authorization", "Bearer "+s.token)
	r.Close = true
	reply, err := http.DefaultClient.Do(r)
	if err != nil {
		s.t.Fatal(err)
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	if err != nil || reply.StatusCode != status {
		s.t.Fatalf("%s gave %d %s (%v)", request, reply.StatusCode, text, err)
	}
	return string(text)
}

// fillRedis has Redis refuse writes for lack of memory, until makeRoom is called.
func (s *site) fillRedis() (makeRoom func()) {
	limit := func(bytes string) {
		if err := s.redis.Client().ConfigSet(s.t.Context(), "maxmemory", bytes).Err(); err != nil {
			s.t.Fatal(err)
		}
	}
	limit("512kb")
	return func() { limit("0") }
}

// stopRedis has Redis refuse connections. It comes back with what it held.
func (s *site) stopRedis() (start func()) {
	if err := s.redis.Client().Save(s.t.Context()).Err(); err != nil {
		s.t.Fatal(err)
	}
	s.redis.Kill()
	return s.redis.Restart
}

// hangRedis has Redis keep its connections, and answer nothing.
func (s *site) hangRedis() (resume func()) {
	s.redis.Pause()
	resume = sync.OnceFunc(s.redis.Resume)
	s.t.Cleanup(resume)
	return resume
}

// emptyRedis restarts Redis with no data.
func (s *site) emptyRedis() {
	// FLUSHALL alone would leave what stopRedis saved.
	client := s.redis.Client()
	if err := errors.Join(client.FlushAll(s.t.Context()).Err(), client.Save(s.t.Context()).Err()); err != nil {
		s.t.Fatal(err)
	}
	s.redis.Restart()
}

func jsonOf[T any](value T) string {
	text, _ := json.Marshal(value)
	return string(text)
}
