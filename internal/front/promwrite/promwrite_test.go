package promwrite

import (
	"math"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/snappy"
	"github.com/prometheus/prometheus/model/value"
	"github.com/prometheus/prometheus/prompb"
	writev2 "github.com/prometheus/prometheus/prompb/io/prometheus/write/v2"

	"github.com/redoubt/redoubt/internal/front/ingest"
	"github.com/redoubt/redoubt/internal/front/ingest/ingesttest"
	"github.com/redoubt/redoubt/series"
)

const (
	path    = "/api/v1/write"
	written = "X-Prometheus-Remote-Write-Samples-Written"
)

// version encodes series with Prometheus's own code.
type version struct {
	message string
	encode  func(...prompb.TimeSeries) []byte
}

var versions = []version{{messageV1, encodeV1}, {messageV2, encodeV2}}

func encodeV1(all ...prompb.TimeSeries) []byte {
	body, _ := (&prompb.WriteRequest{Timeseries: all, Metadata: []prompb.MetricMetadata{{MetricFamilyName: "up", Help: "Up."}}}).Marshal()
	return body
}

func encodeV2(all ...prompb.TimeSeries) []byte {
	var request writev2.Request
	symbols := writev2.NewSymbolTable()
	for _, s := range all {
		converted := writev2.TimeSeries{
			Histograms: make([]writev2.Histogram, len(s.Histograms)), Exemplars: make([]writev2.Exemplar, len(s.Exemplars)),
			Metadata: writev2.Metadata{Type: writev2.Metadata_METRIC_TYPE_GAUGE, HelpRef: symbols.Symbolize("Help.")},
		}
		for _, label := range s.Labels {
			converted.LabelsRefs = append(converted.LabelsRefs, symbols.Symbolize(label.Name), symbols.Symbolize(label.Value))
		}
		for _, sample := range s.Samples {
			converted.Samples = append(converted.Samples, writev2.Sample{Value: sample.Value, Timestamp: sample.Timestamp, StartTimestamp: 7})
		}
		request.Timeseries = append(request.Timeseries, converted)
	}
	request.Symbols = symbols.Symbols()
	body, _ := request.OptimizedMarshal(nil)
	return body
}

func (v version) post(s *ingesttest.Server, path string, body []byte) ingesttest.Reply {
	return s.Post(path, snappy.Encode(nil, body), "Content-Encoding", "snappy", "Content-Type", mediaType+";proto="+v.message)
}

func (v version) send(s *ingesttest.Server, path string, all ...prompb.TimeSeries) ingesttest.Reply {
	return v.post(s, path, v.encode(all...))
}

func inEachVersion(t *testing.T, limits ingest.Limits, test func(*testing.T, *ingesttest.Server, version)) {
	for _, v := range versions {
		t.Run(v.message, func(t *testing.T) {
			t.Parallel()
			test(t, ingesttest.Start(t, New, limits), v)
		})
	}
}

// sampled makes a series from "name label value ...", with a sample each second from 1970.
func sampled(text string, values ...float64) (s prompb.TimeSeries) {
	for words := strings.Split("__name__ "+text, " "); len(words) > 0; words = words[2:] {
		s.Labels = append(s.Labels, prompb.Label{Name: words[0], Value: words[1]})
	}
	for i, v := range values {
		s.Samples = append(s.Samples, prompb.Sample{Timestamp: int64(i) * 1000, Value: v})
	}
	return s
}

func at(milliseconds int64, s prompb.TimeSeries) prompb.TimeSeries {
	s.Samples[0].Timestamp = milliseconds
	return s
}

func TestWriteAndResend(t *testing.T) {
	inEachVersion(t, ingest.Limits{}, func(_ *testing.T, s *ingesttest.Server, v version) {
		v.send(s, path).Want(http.StatusNoContent).WantHeader(written, "0")
		for range 2 {
			v.send(s, path, sampled("temp room Küche a.b x empty ", 0, 21.5), at(-1, sampled("up", 1)), sampled("idle")).
				Want(http.StatusNoContent).WantHeader(written, "3")
		}
		// Here the same references mean other text.
		v.send(s, path, sampled("temp room hall a.b x empty ", 5)).Want(http.StatusNoContent)
		s.WantPoints("default",
			`temp{"a.b"="x",room="Küche"} 1970-01-01T00:00:00Z 0`, `temp{"a.b"="x",room="Küche"} 1970-01-01T00:00:01Z 21.5`,
			`temp{"a.b"="x",room="hall"} 1970-01-01T00:00:00Z 5`, `up 1969-12-31T23:59:59.999Z 1`)
		s.WantMetric("stored_points_total", "", 7)
	})
}

func TestValuesSurviveBitForBit(t *testing.T) {
	values := []float64{1, math.Float64frombits(value.StaleNaN), math.Float64frombits(value.NormalNaN), math.Inf(-1), 5e-324}
	inEachVersion(t, ingest.Limits{}, func(t *testing.T, s *ingesttest.Server, v version) {
		v.send(s, path, sampled("up", values...)).Want(http.StatusNoContent)
		for _, stage := range []string{"in the log", "folded"} {
			points := s.Points("default")[0].Points
			for i, want := range values {
				if got := math.Float64bits(points[i].Value); got != math.Float64bits(want) {
					t.Errorf("%s: got %#x, want %#x", stage, got, math.Float64bits(want))
				}
			}
			s.Check(s.DB.Store("default").Flush(t.Context()))
		}
	})
}

func TestHistogramsAndExemplarsCostNoFloats(t *testing.T) {
	inEachVersion(t, ingest.Limits{}, func(_ *testing.T, s *ingesttest.Server, v version) {
		counter, histogram := sampled("hits", 3), sampled("latency")
		counter.Exemplars, histogram.Histograms = make([]prompb.Exemplar, 1), make([]prompb.Histogram, 2)
		reply := v.send(s, path, histogram, counter).WantHeader(written, "1").WantHeader("X-Prometheus-Remote-Write-Histograms-Written", "0")
		reply.Want(http.StatusBadRequest, "stored 1 ", "2 native histograms", "1 exemplars")
		s.WantPoints("default", "hits 1970-01-01T00:00:00Z 3")
		s.WantMetric("unsupported_total", "histogram", 2)
		s.WantMetric("unsupported_total", "exemplar", 1)

		v.send(s, path, histogram).Want(http.StatusBadRequest, "stored 0 ", "send classic histograms")
		withExemplar := map[string]int{messageV1: http.StatusNoContent, messageV2: http.StatusBadRequest}
		v.send(s, path, counter).Want(withExemplar[v.message]).WantHeader("X-Redoubt-Unsupported", "exemplar=1")
	})
}

func TestInvalidSeriesCostOnlyThemselves(t *testing.T) {
	many := "many"
	for i := range 200 {
		many += " l" + strconv.Itoa(i) + " x"
	}
	inEachVersion(t, ingest.Limits{}, func(_ *testing.T, s *ingesttest.Server, v version) {
		v.send(s, path,
			sampled(" a b", 1, 2), sampled("twice a 1 a 2", 1), sampled("bytes a \xff", 1), sampled("good", 1), sampled(many, 1),
			sampled("long a "+strings.Repeat("x", 10_000), 1), at(math.MaxInt64, sampled("far", 1)),
			at(time.Now().Add(time.Hour).UnixMilli(), sampled("early", 1)),
		).Want(http.StatusBadRequest, "stored 1 samples and rejected 8", "needs a name", `"a" twice`, "UTF-8", "64", "4096 bytes", "9999", "max-ahead").
			WantHeader(written, "1")
		s.WantPoints("default", "good 1970-01-01T00:00:00Z 1")
		s.WantMetric("rejected_points_total", "invalid", 7)
		s.WantMetric("rejected_points_total", "ahead", 1)
	})
}

func TestBadReferences(t *testing.T) {
	s, samples := ingesttest.Start(t, New, ingest.Limits{}), []writev2.Sample{{Value: 1}}
	body, err := (&writev2.Request{Symbols: []string{"", "__name__", "up"}, Timeseries: []writev2.TimeSeries{
		{LabelsRefs: []uint32{1, 3}, Samples: samples}, {LabelsRefs: []uint32{1, 2, 1}, Samples: samples}, {LabelsRefs: []uint32{1, 2}, Samples: samples},
	}}).Marshal()
	s.Check(err)
	versions[1].post(s, path, body).Want(http.StatusBadRequest, "rejected 2", "symbol table")
	s.WantPoints("default", "up 1970-01-01T00:00:00Z 1")
}

func TestWholeRefusalsStoreNothing(t *testing.T) {
	inEachVersion(t, ingest.Limits{Decompressed: 1000, Points: 5}, func(_ *testing.T, s *ingesttest.Server, v version) {
		good := v.encode(sampled("a", 1), sampled("b", 2))
		v.post(s, path, good[:len(good)-1]).Want(http.StatusBadRequest, "not the protobuf message")
		for _, other := range versions {
			if other.message != v.message {
				other.post(s, path, good).Want(http.StatusBadRequest, "not the protobuf message")
			}
		}
		s.Post(path, good).Want(http.StatusBadRequest, "snappy")
		s.Post(path, good, "Content-Encoding", "zstd").Want(http.StatusUnsupportedMediaType, "use snappy")
		s.Post(path, good, "Content-Type", mediaType+";proto=io.prometheus.write.v3.Request").Want(http.StatusUnsupportedMediaType)
		s.Post(path, good, "Content-Type", "application/json").Want(http.StatusUnsupportedMediaType)
		v.send(s, path, sampled("a b "+strings.Repeat("x", 1000), 1)).Want(http.StatusRequestEntityTooLarge, "decompresses")
		v.send(s, path, sampled("a", 1, 2, 3, 4, 5, 6)).Want(http.StatusRequestEntityTooLarge, "5 points")
		s.WantPoints("default")
		s.WantMetric("held_bytes", "", 0)
	})
}

func TestPlainContentTypeIsVersion1(t *testing.T) {
	s := ingesttest.Start(t, New, ingest.Limits{})
	s.Post(path, snappy.Encode(nil, encodeV1(sampled("up", 1))), "Content-Type", mediaType).Want(http.StatusNoContent).WantHeader(written, "1")
}

func TestSendersResendWhatMayYetSucceed(t *testing.T) {
	s, v, up := ingesttest.Start(t, New, ingest.Limits{}), versions[0], sampled("up", 1)
	s.Starting.Store(true)
	v.send(s, path, up).Want(http.StatusServiceUnavailable, "Redis").WantHeader("Retry-After", "1")
	s.Starting.Store(false)

	v.send(s, "/stores/later"+path, up).Want(http.StatusServiceUnavailable, "no store later")
	s.Create("later", series.Settings{})
	v.send(s, "/stores/later"+path, up).Want(http.StatusNoContent)
	s.WantPoints("later", "up 1970-01-01T00:00:00Z 1")
	s.WantPoints("default")

	s.Check(s.Redis.Client().ConfigSet(t.Context(), "maxmemory", "1").Err())
	v.send(s, "/stores/later"+path, sampled(" invalid too", 1), sampled("new", 1)).Want(http.StatusServiceUnavailable).WantHeader(written, "0")
	s.Redis.Kill()
	v.send(s, "/stores/later"+path, up).Want(http.StatusServiceUnavailable)
	s.WantMetric("rejected_points_total", "", 0)
}

func TestStoresThatCannotTakeResends(t *testing.T) {
	s := ingesttest.Start(t, New, ingest.Limits{})
	for _, policy := range []series.Duplicates{series.KeepSum, series.KeepAll} {
		s.Create(string(policy), series.Settings{Duplicates: policy})
		versions[0].send(s, "/stores/"+string(policy)+path, sampled("up", 1)).Want(http.StatusBadRequest, "policy "+string(policy))
		s.WantPoints(string(policy))
	}
	versions[0].send(s, "/stores/no*name"+path, sampled("up", 1)).Want(http.StatusBadRequest, "cannot name a store")
}

func TestRateLimit(t *testing.T) {
	s, v := ingesttest.Start(t, New, ingest.Limits{}), versions[0]
	s.Create("default", series.Settings{RateLimit: series.RateLimit{PerSecond: 0.01, Burst: 3, Label: "host"}})
	pair := []prompb.TimeSeries{sampled("a host x", 1), sampled("b host x", 1)}
	v.send(s, path, pair...).Want(http.StatusNoContent)
	v.send(s, path, pair...).Want(http.StatusServiceUnavailable, "rate limit").WantHeader("Retry-After", "200").WantHeader(written, "1")
	// No wait would let four points through a bucket of three.
	v.send(s, path, sampled("c", 1, 2, 3, 4), sampled("d", 1)).Want(http.StatusBadRequest, "stored 4 samples and rejected 1")
	s.WantMetric("rejected_points_total", "rate", 1)
}
