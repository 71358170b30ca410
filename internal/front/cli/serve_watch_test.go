package cli_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

func page(t *testing.T, url string) string {
	r, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	r.Close = true
	reply, err := http.DefaultClient.Do(r)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	body, _ := io.ReadAll(reply.Body)
	return string(body)
}

func TestTwoServersAlertOnce(t *testing.T) {
	t.Parallel()
	posts := make(chan string, 100)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), `"big_key"`) {
			posts <- string(body)
		}
	}))
	t.Cleanup(hook.Close)
	redis := redistest.Start(t)
	flags := []string{"--webhook", hook.URL, "--watch-every", "100ms"}
	servers := []served{serve(t, redis.URL(), flags...), serve(t, redis.URL(), flags...)}
	await := func(path, want string) {
		for _, s := range servers {
			redistest.Eventually(t, want+" at "+path, func() bool { return strings.Contains(page(t, s.URL+path), want) })
		}
	}

	redis.Client().SetBit(t.Context(), "seen", 1<<28, 1)
	await("/metrics", `redoubt_alert{kind="big_key",subject="key seen"} 1`)
	await("/v1/alerts", `"kind":"big_key"`)
	await("/v1/series/_watch/latest?selector=redoubt_redis_used_bytes", `"node":"primary"`)
	redis.Client().Unlink(t.Context(), "seen")
	await("/v1/alerts", `"open":[]`)
	redistest.Eventually(t, "two posts", func() bool { return len(posts) >= 2 })
	if first, second := <-posts, <-posts; !strings.Contains(first, `"state":"started"`) || !strings.Contains(second, `"state":"ended"`) || len(posts) > 0 {
		t.Errorf("the webhook had %s, %s and %d more", first, second, len(posts))
	}
}
