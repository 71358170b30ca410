package promwrite

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/prometheus/prometheus/prompb"
	writev2 "github.com/prometheus/prometheus/prompb/io/prometheus/write/v2"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/redoubt/redoubt/internal/front/ingest"
	"github.com/redoubt/redoubt/internal/ops/demo"
	"github.com/redoubt/redoubt/series"
)

// expected is the obvious way to get a series' samples.
func expected(s prompb.TimeSeries) (samples []series.Sample) {
	found := map[string]string{}
	for _, label := range s.Labels {
		found[label.Name] = label.Value
	}
	name, distinct := found["__name__"], len(found)
	delete(found, "__name__")
	id, err := series.NewID(name, found)
	for _, sample := range s.Samples {
		at := float64(sample.Timestamp) * 1000
		if all := series.AllTime(); err == nil && distinct == len(s.Labels) && at >= float64(all.From) && at < float64(all.To) {
			samples = append(samples, series.Sample{Series: id, Time: series.Time(sample.Timestamp * 1000), Value: sample.Value})
		}
	}
	return samples
}

// fuzz compares a decoder with Prometheus's generated one wherever both read a body.
// They may differ on what is malformed, but not on a body that Prometheus encoded.
func fuzz(f *testing.F, v version, unmarshal func([]byte) ([]prompb.TimeSeries, error)) {
	rich := sampled("temp room A", 1, math.NaN())
	rich.Histograms, rich.Exemplars = make([]prompb.Histogram, 1), make([]prompb.Exemplar, 1)
	f.Add(v.encode(rich, sampled("twice a 1 a 2", 1), at(-5, sampled("up", 0))))
	receiver := ingest.NewReceiver("fuzz", Config{})
	f.Fuzz(func(t *testing.T, body []byte) {
		all, theirErr := unmarshal(body)
		var want []series.Sample
		for _, s := range all {
			want = append(want, expected(s)...)
		}
		for i, body := range [][]byte{body, v.encode(all...)} {
			batch := receiver.NewBatch(t.Context())
			err := decoders[v.message](body, batch)
			same := slices.EqualFunc(batch.Samples(), want, func(a, b series.Sample) bool {
				return a.Series == b.Series && a.Time == b.Time && math.Float64bits(a.Value) == math.Float64bits(b.Value)
			})
			if i == 1 && err != nil || err == nil && theirErr == nil && !same && batch.Omitted().Total() == 0 || len(batch.Samples()) > len(want) && i == 1 {
				t.Fatalf("got %v, %v; want %v", batch.Samples(), err, want)
			}
			batch.Release()
		}
	})
}

func FuzzDecodeV1(f *testing.F) {
	fuzz(f, versions[0], func(body []byte) ([]prompb.TimeSeries, error) {
		var request prompb.WriteRequest
		err := request.Unmarshal(body)
		return request.Timeseries, err
	})
}

func FuzzDecodeV2(f *testing.F) {
	fuzz(f, versions[1], func(body []byte) (all []prompb.TimeSeries, _ error) {
		var request writev2.Request
		err := request.Unmarshal(body)
		for _, s := range request.Timeseries {
			refs := s.LabelsRefs
			if len(refs)%2 == 1 || len(refs) > 0 && int(slices.Max(refs)) >= len(request.Symbols) {
				continue
			}
			var converted prompb.TimeSeries
			for pair := range slices.Chunk(refs, 2) {
				converted.Labels = append(converted.Labels, prompb.Label{Name: request.Symbols[pair[0]], Value: request.Symbols[pair[1]]})
			}
			for _, sample := range s.Samples {
				converted.Samples = append(converted.Samples, prompb.Sample{Value: sample.Value, Timestamp: sample.Timestamp})
			}
			all = append(all, converted)
		}
		return all, err
	})
}

func TestFieldsInAnyOrder(t *testing.T) {
	whole := sampled("temp room A", 1, 2)
	var message []byte
	for i := range 2 {
		for _, piece := range []prompb.TimeSeries{{Samples: whole.Samples[i : i+1]}, {Labels: whole.Labels[i : i+1]}} {
			encoded, _ := piece.Marshal()
			message = append(message, encoded...)
		}
	}
	batch := ingest.NewReceiver("test", Config{}).NewBatch(t.Context())
	err := decodeV1(protowire.AppendBytes([]byte{byte(v1Series)}, message), batch)
	if want := expected(whole); err != nil || !slices.Equal(batch.Samples(), want) {
		t.Errorf("got %v, %v; want %v", batch.Samples(), err, want)
	}
}

// The decoder expects series in the order in which they last came.
func TestOrderOfSeriesMayChange(t *testing.T) {
	all := []prompb.TimeSeries{sampled("temp", 1), sampled("temp room A", 2), sampled("temp room A side B", 3), sampled("temp room AB", 4)}
	receiver, random := ingest.NewReceiver("test", Config{}), rand.New(rand.NewPCG(1, 2))
	for round := range 200 {
		var sent []prompb.TimeSeries
		var want []series.Sample
		for range 5 {
			s := all[random.IntN(len(all))]
			sent, want = append(sent, s), append(want, expected(s)...)
		}
		batch, v := receiver.NewBatch(t.Context()), versions[round%2]
		if err := decoders[v.message](v.encode(sent...), batch); err != nil || !slices.Equal(batch.Samples(), want) {
			t.Fatalf("got %v, %v; want %v", batch.Samples(), err, want)
		}
		batch.Release()
	}
}

func BenchmarkDecode(b *testing.B) {
	var all []prompb.TimeSeries
	for _, sample := range demo.NewWorkload(1000, 1e15).Next() {
		text := sample.Series.Name()
		for label, value := range sample.Series.Labels() {
			text += " " + label + " " + value
		}
		all = append(all, at(int64(sample.Time/1000), sampled(text, sample.Value)))
	}
	for _, v := range versions {
		b.Run(v.message, func(b *testing.B) {
			receiver, body := ingest.NewReceiver("bench", Config{}), v.encode(all...)
			for b.Loop() {
				batch := receiver.NewBatch(b.Context())
				if err := decoders[v.message](body, batch); err != nil {
					b.Fatal(err)
				}
				batch.Release()
			}
		})
	}
}
