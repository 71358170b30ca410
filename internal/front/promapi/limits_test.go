package promapi_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/prometheus/common/model"

	"github.com/redoubt/redoubt/internal/front/promapi"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

func TestOversizeRequestsAreRefusedWithoutRedis(t *testing.T) {
	a := serve(nil, promapi.Config{})
	a.call(post, "query", "query", strings.Repeat("1", 1<<20)).fails(t, http.StatusRequestEntityTooLarge, "bad_data", "over the limit")
	a.call(post, "query", "query", strings.Repeat("1+", 40_000)+"1").fails(t, http.StatusBadRequest, "bad_data", "the limit is 65536")
	a.call(post, "series", "match[]", strings.Repeat("a", 40_000), "match[]", strings.Repeat("b", 40_000)).fails(t, http.StatusBadRequest, "bad_data", "the limit is 65536")
	a.call(get, "query_range", "query", "1", "start", "0", "end", "11001", "step", "1").fails(t, http.StatusBadRequest, "bad_data", "11,000")
}

func TestCostlyQueriesAreRefused(t *testing.T) {
	db := open(t, redistest.Start(t).Client())
	store := db.Store(series.DefaultStore)
	fill(t, store, "long", now, make([]float64, 2000)...)
	for i := range 100 {
		fill(t, store, fmt.Sprintf(`wide{n="%d"}`, i), now, 1)
	}
	a := serve(db, promapi.Config{MaxSamples: 1000})
	for query, words := range map[string]string{
		"long[2d]":                        "room for 1000",
		"wide":                            "select fewer",
		"max_over_time(vector(1)[1d:1s])": "too many samples",
		"max_over_time(vector(1)[1y:1s])": "give it a longer step",
	} {
		a.call(get, "query", "query", query).fails(t, http.StatusUnprocessableEntity, "execution", words)
	}
	a.call(get, "query_range", "query", "max_over_time(vector(1)[1d:1d])", "start", "0", "end", "1e13", "step", "9e9").
		fails(t, http.StatusUnprocessableEntity, "execution", "give it a longer step")
	a.call(get, "series", "match[]", "wide").fails(t, http.StatusUnprocessableEntity, "execution", "set a limit")
	a.call(get, "query", "query", "count_over_time(long[2d])").succeeds(t, `{"resultType":"vector","result":[{"metric":{},"value":[1800000000,"2000"]}]}`)
}

// stalled returns an API whose next call to Redis waits until it is released.
func stalled(t *testing.T, config promapi.Config) (_ site, held <-chan struct{}, release func()) {
	proxy := redistest.StartProxy(t, redistest.Start(t).Addr)
	a := serve(withRooms(t, open(t, proxy.Client())), config)
	held, release = proxy.Hold(func([]byte) bool { return true })
	return a, held, release
}

func TestTimeout(t *testing.T) {
	a, _, release := stalled(t, promapi.Config{})
	defer release()
	a.call(get, "query", "query", "temp", "timeout", "0.05").fails(t, http.StatusServiceUnavailable, "timeout", "after 50ms")
}

func TestQueriesBeyondTheQueueAreRefused(t *testing.T) {
	const queue = 16
	a, held, release := stalled(t, promapi.Config{})
	var calls sync.WaitGroup
	ask := func() { a.call(get, "label/__name__/values").succeeds(t, `["old","temp"]`) }
	calls.Go(ask)
	<-held
	for range queue {
		calls.Go(ask)
	}
	redistest.Eventually(t, "a full queue", func() bool { return a.metric(t, "redoubt_requests_waiting") == queue })
	refused := a.call(get, "query", "query", "1")
	refused.fails(t, http.StatusServiceUnavailable, "unavailable", "too many queries")
	if refused.Header().Get("Retry-After") == "" {
		t.Error("the refusal has no Retry-After")
	}
	release()
	calls.Wait()
	if running := a.metric(t, "redoubt_requests_running"); running != 0 {
		t.Errorf("%v slots are still taken", running)
	}
}

// unread is the connection of a client who has stopped reading.
type unread struct {
	http.ResponseWriter
	blocked func()
}

func (u unread) Write([]byte) (int, error) {
	u.blocked()
	return 0, io.ErrClosedPipe
}

func TestAnUnreadAnswerHoldsNoSlot(t *testing.T) {
	a, writes := serve(open(t, redistest.Start(t).Client()), promapi.Config{}), 0
	a.ServeHTTP(unread{httptest.NewRecorder(), func() {
		writes++
		a.call(get, "query", "query", "1", "timeout", "5").succeeds(t, `{"resultType":"scalar","result":[1800000000,"1"]}`)
	}}, httptest.NewRequest(get, "/api/v1/query_range?query=time()&start=0&end=11000&step=1", nil))
	if writes != 1 {
		t.Errorf("it tried %d writes", writes)
	}
}

// A large answer is encoded in pieces, which end anywhere in a series.
func TestALargeAnswerIsWhole(t *testing.T) {
	db := open(t, redistest.Start(t).Client())
	lengths := []int{1, 8187, 1, 8192, 3, 20_000, 2}
	for i, n := range lengths {
		fill(t, db.Store(series.DefaultStore), fmt.Sprintf(`x{n="%d"}`, i), now, make([]float64, n)...)
	}
	body := serve(db, promapi.Config{}).call(get, "query", "query", "x[1y]").Body.Bytes()
	var answer struct{ Data struct{ Result model.Matrix } }
	check(t, json.Unmarshal(body, &answer))
	var got []int
	for _, s := range answer.Data.Result {
		got = append(got, len(slices.Compact(s.Values)))
	}
	if !slices.Equal(got, lengths) {
		t.Errorf("the series have %v values, want %v", got, lengths)
	}
}
