package influx

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	influxdb2 "github.com/influxdata/influxdb-client-go/v2"
	influxhttp "github.com/influxdata/influxdb-client-go/v2/api/http"

	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/front/ingest"
	"github.com/redoubt/redoubt/internal/front/ingest/ingesttest"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

func start(t *testing.T, limits ingest.Limits) *ingesttest.Server {
	t.Parallel()
	return ingesttest.Start(t, New, limits)
}

func gzipped(text string) []byte {
	var body bytes.Buffer
	w := gzip.NewWriter(&body)
	_, _ = w.Write([]byte(text))
	w.Close()
	return body.Bytes()
}

func TestOfficialClient(t *testing.T) {
	s, ctx := start(t, ingest.Limits{}), t.Context()
	s.Create("plant", series.Settings{})
	client := influxdb2.NewClientWithOptions(s.URL, "token", influxdb2.DefaultOptions().SetUseGZip(true).SetPrecision(time.Millisecond))
	defer client.Close()

	_, err := client.Ping(ctx)
	s.Check(err)
	health, err := client.Health(ctx)
	s.Check(err)
	ready, err := client.Ready(ctx)
	s.Check(err)
	if health.Status != "pass" || *ready.Status != "ready" {
		t.Errorf("health is %s, and readiness %s", health.Status, *ready.Status)
	}

	at := time.Date(2026, 1, 2, 3, 4, 5, 6e6, time.UTC)
	reading := influxdb2.NewPointWithMeasurement("air").AddTag("room name", "A,1=").SetTime(at).
		AddField("value", 21.5).AddField("ppm", 410).AddField("up", uint(7)).AddField("open", true).AddField("note", "two\nlines \"quoted\\")
	s.Check(client.WriteAPIBlocking("org", "plant").WritePoint(ctx, reading))
	const rest = `{"room name"="A,1="} 2026-01-02T03:04:05.006Z `
	s.WantPoints("plant", "air"+rest+"21.5", "air_open"+rest+"1", "air_ppm"+rest+"410", "air_up"+rest+"7")
	s.WantMetric("unsupported_total", "string_field", 1)

	batching := client.WriteAPI("org", "names-no-store")
	batching.WriteRecord("door value=1 1000")
	batching.Flush()
	s.WantPoints("default", "door 1970-01-01T00:00:01Z 1")

	err = client.WriteAPIBlocking("org", "plant").WriteRecord(ctx, "a value=1", "b value=")
	if refusal, ok := errors.AsType[*influxhttp.Error](err); !ok || refusal.Code != "invalid" || !strings.Contains(refusal.Message, "line 2:") {
		t.Errorf("a bad line gave %v", err)
	}
	s.Starting.Store(true)
	err = client.WriteAPIBlocking("org", "plant").WriteRecord(ctx, "a value=1")
	if refusal, ok := errors.AsType[*influxhttp.Error](err); !ok || refusal.Code != "unavailable" || refusal.RetryAfter != 1 {
		t.Errorf("a write before Redis gave %v", err)
	}
}

func TestStartUpCalls(t *testing.T) {
	s := start(t, ingest.Limits{})
	s.Create("plant", series.Settings{})
	query := func(q string) ingesttest.Reply {
		return s.Post("/query", []byte("q="+url.QueryEscape(q)), "Content-Type", "application/x-www-form-urlencoded")
	}
	query(`CREATE DATABASE "tele\"graf"`).Want(http.StatusOK, `{"results":[{"statement_id":0}]}`)
	query("create database x with duration 1d;").Want(http.StatusOK, "WITH is ignored")
	for _, q := range []string{"", "SELECT * FROM cpu", "DROP DATABASE plant", "CREATE DATABASE a; DROP DATABASE plant"} {
		query(q).Want(http.StatusBadRequest, `{"error":`, "PromQL")
	}
	s.Send(http.MethodGet, "/query?q=SHOW+DATABASES", nil).Want(http.StatusOK, `"columns":["name"],"values":[["plant"]]`)
	s.Send(http.MethodHead, "/ping", nil).Want(http.StatusNoContent).WantHeader("X-Influxdb-Version", version)
	s.Send(http.MethodGet, "/ping?verbose=true", nil).Want(http.StatusOK, version)
	s.Post("/api/v2/write?bucket=plant", nil).Want(http.StatusNoContent)

	s.Starting.Store(true)
	for _, path := range []string{"/ping", "/health", "/ready", "/query?q=SHOW+DATABASES"} {
		s.Send(http.MethodGet, path, nil).Want(http.StatusServiceUnavailable)
	}
}

func TestChoiceOfStore(t *testing.T) {
	s := start(t, ingest.Limits{})
	write := func(path, name string) ingesttest.Reply { return s.Post(path, []byte(name+" value=1 0")) }
	write("/write?db=plant", "before").Want(http.StatusNoContent)
	write("/write?db=not+a+name", "odd").Want(http.StatusNoContent)
	write("/stores/plant/write", "early").Want(http.StatusServiceUnavailable, "no store plant")
	s.Create("plant", series.Settings{})
	s.Create("totals", series.Settings{Duplicates: series.KeepSum})
	write("/write?db=plant&rp=autogen", "db").Want(http.StatusNoContent)
	write("/api/v2/write?org=o&bucket=plant/autogen", "bucket").Want(http.StatusNoContent)
	write("/stores/plant/api/v2/write?bucket=totals", "path").Want(http.StatusNoContent)
	write("/write?db=totals", "sum").Want(http.StatusBadRequest, "policy sum")
	const rest = " 1970-01-01T00:00:00Z 1"
	s.WantPoints("default", "before"+rest, `odd{influx_db="not a name"}`+rest)
	s.WantPoints("plant", "bucket"+rest, "db"+rest, `path{influx_db="totals"}`+rest)
}

func TestPrecision(t *testing.T) {
	s := start(t, ingest.Limits{})
	s.Create("default", series.Settings{Precision: series.Microseconds})
	for precision, stamp := range map[string]string{"n": "-1", "ns": "7200000001999", "u": "7200000001", "ms": "7200001", "s": "7201", "m": "121", "h": "2"} {
		s.Post("/write?precision="+precision, []byte("t"+precision+" value=1 "+stamp)).Want(http.StatusNoContent)
	}
	s.Post("/write?precision=d", []byte("t value=1 1")).Want(http.StatusBadRequest, "use ns")
	s.Post("/write?precision=s", []byte("t value=1 1700000000000000000")).Want(http.StatusBadRequest, "check the precision")
	s.WantPoints("default", "th 1970-01-01T02:00:00Z 1", "tm 1970-01-01T02:01:00Z 1",
		"tms 1970-01-01T02:00:00.001Z 1", "tn 1969-12-31T23:59:59.999999Z 1",
		"tns 1970-01-01T02:00:00.000001Z 1", "ts 1970-01-01T02:00:01Z 1", "tu 1970-01-01T02:00:00.000001Z 1")
}

func TestPartialWriteNamesItsLines(t *testing.T) {
	s := start(t, ingest.Limits{})
	ahead := fmt.Sprint("ahead value=1 ", time.Now().Add(time.Hour).UnixNano())
	body := strings.Join([]string{"# comment", ahead, "half a=1,b=oops 0", "good value=1,s=\"x\ny\" 0", "", "big n=1e999 0", "junk"}, "\n")
	s.Post("/write", []byte(body)).Want(http.StatusBadRequest,
		`{"error":"partial write: stored=1 dropped=4, in lines 2-3, 7-8 | line 2: ahead at`, "line 3: unable to parse field", "line 7: unable to parse field")
	s.WantPoints("default", "good 1970-01-01T00:00:00Z 1")
	s.WantMetric("rejected_points_total", "invalid", 3)
	s.Post("/api/v2/write", []byte(body)).Want(http.StatusBadRequest, `"code":"invalid"`, "lines 2-3, 7-8")
	s.Post("/api/v2/write", []byte(ahead)).Want(http.StatusUnprocessableEntity, `"code":"unprocessable entity"`, "max-ahead")

	reply := s.Post("/write", bytes.Repeat([]byte("junk\n\n"), 5000)).Want(http.StatusBadRequest, "dropped=5000", "1999, and 4000 more")
	if len(reply.Body) > 10_000 {
		t.Errorf("the reply has %d bytes", len(reply.Body))
	}
}

func TestRequestOfSeveralWrites(t *testing.T) {
	s := start(t, ingest.Limits{})
	var body []byte
	for i := range series.MaxWrite + 10 {
		body = fmt.Appendf(body, "a value=1 %d\n", i)
	}
	s.Post("/write?precision=s", append(body, "a value=1 99999999999"...)).Want(http.StatusBadRequest, "stored=100010 dropped=1, in lines 100011 ")
	if n := len(s.Points("default")[0].Points); n != series.MaxWrite+10 {
		t.Errorf("the store has %d points", n)
	}
}

func TestLimits(t *testing.T) {
	s := start(t, ingest.Limits{Body: 1000, Decompressed: 2000, Points: 3})
	padded := func(size int) string { return "a value=1 0" + strings.Repeat("\n", size-11) }
	const tooLarge = http.StatusRequestEntityTooLarge
	s.Post("/api/v2/write", []byte(padded(1001))).Want(tooLarge, "request too large", "1000 B")
	s.Send(http.MethodPost, "/write", io.MultiReader(strings.NewReader(padded(1001)))).Want(tooLarge, "1000 B") // Its length is not declared.
	s.Post("/write", gzipped(padded(2001)), "Content-Encoding", "gzip").Want(tooLarge, "decompresses")
	s.Post("/write", []byte("a a=1,b=1\nb a=1,b=1")).Want(tooLarge, "3 points")
	s.Post("/write", gzipped(padded(2000))[:30], "Content-Encoding", "gzip").Want(http.StatusBadRequest, "not in gzip")
	s.Post("/write", []byte(padded(20)), "Content-Encoding", "br").Want(http.StatusUnsupportedMediaType, "gzip")
	s.WantPoints("default")

	s.Post("/write", []byte(padded(1000))).Want(http.StatusNoContent)
	s.Post("/write", gzipped(padded(2000)), "Content-Encoding", "GZIP").Want(http.StatusNoContent)
	s.Post("/write", []byte("a a=1,b=1,c=1")).Want(http.StatusNoContent)
}

func TestMemoryIsShared(t *testing.T) {
	s := start(t, ingest.Limits{})
	s.Budget = budget.New(16<<20, 1)
	body := append(bytes.Repeat([]byte("\n"), 5<<20), "a value=1 0"...)
	s.Post("/write", gzipped(strings.Repeat("\n", 20<<20)), "Content-Encoding", "gzip").Want(http.StatusRequestEntityTooLarge, "memory")

	stalled, feed := io.Pipe()
	ended := make(chan error)
	go func() {
		response, err := http.Post(s.URL+"/write", "", stalled)
		if err == nil {
			response.Body.Close()
		}
		ended <- err
	}()
	_, err := feed.Write(append([]byte("cut value=1 0"), body...))
	s.Check(err)
	redistest.Eventually(t, "the body to be held", func() bool { return s.Metric("held_bytes", "") >= 8<<20 })
	s.Post("/write", gzipped(string(body)), "Content-Encoding", "gzip").Want(http.StatusServiceUnavailable, "memory").WantHeader("Retry-After", "1")

	feed.CloseWithError(io.ErrClosedPipe)
	if <-ended == nil {
		t.Error("a request that was cut off succeeded")
	}
	redistest.Eventually(t, "the memory to be free", func() bool { return s.Metric("held_bytes", "") == 0 })
	s.Post("/write", body).Want(http.StatusNoContent)
	s.WantPoints("default", "a 1970-01-01T00:00:00Z 1")
}
