package main

import (
	"fmt"
	"maps"
	"net/http"
	"runtime"
	"slices"
	"time"

	"github.com/klauspost/compress/snappy"
	"github.com/prometheus/prometheus/prompb"

	"github.com/redoubt/redoubt/internal/ops/demo"
	"github.com/redoubt/redoubt/series"
)

const servedSeries, servedSeconds = 1000, 3600

// requests is a workload as a collector sends it. It is encoded beforehand,
// so that the sender takes little of the processors.
type requests struct {
	path   string
	header http.Header
	bodies [][]byte
	// Of all the points, selected match the selector. That is checked.
	points, selected int
	selector         string
}

func (r requests) with(encode func([]series.Sample) []byte) requests {
	r.points, r.selected, r.selector = servedSeries*servedSeconds, servedSeries*servedSeconds, "temp"
	w := demo.NewWorkload(servedSeries, start)
	for range servedSeconds {
		r.bodies = append(r.bodies, encode(w.Next()))
	}
	return r
}

func (s *session) remoteWrites() requests {
	var request prompb.WriteRequest
	for _, id := range demo.NewWorkload(servedSeries, start).IDs() {
		all := []prompb.Label{{Name: "__name__", Value: id.Name()}}
		for _, name := range slices.Sorted(maps.Keys(id.Labels())) {
			all = append(all, prompb.Label{Name: name, Value: id.Labels()[name]})
		}
		request.Timeseries = append(request.Timeseries, prompb.TimeSeries{Labels: all, Samples: make([]prompb.Sample, 1)})
	}
	header := http.Header{"Content-Type": {"application/x-protobuf"}, "Content-Encoding": {"snappy"}, "X-Prometheus-Remote-Write-Version": {"0.1.0"}}
	return requests{path: "/api/v1/write", header: header}.with(func(batch []series.Sample) []byte {
		for i, sample := range batch {
			request.Timeseries[i].Samples[0] = prompb.Sample{Timestamp: int64(sample.Time / 1000), Value: sample.Value}
		}
		body, err := request.Marshal()
		s.check(err)
		return slices.Clone(snappy.Encode(nil, body))
	})
}

func lineWrites() requests {
	var heads []string
	for _, id := range demo.NewWorkload(servedSeries, start).IDs() {
		head := id.Name()
		for _, name := range slices.Sorted(maps.Keys(id.Labels())) {
			head += "," + name + "=" + id.Labels()[name]
		}
		heads = append(heads, head)
	}
	return requests{path: "/write"}.with(func(batch []series.Sample) (body []byte) {
		for i, sample := range batch {
			body = fmt.Appendf(body, "%s value=%v %d\n", heads[i], sample.Value, int64(sample.Time)*1000)
		}
		return body
	})
}

// feed starts a product, and sends it the requests one after another.
func (s *session) feed(p product, r requests) (server service, c cost) {
	server = s.startProduct(p)
	runtime.GC()
	cpu := server.cpu()
	c.wall = timed(func() {
		for _, body := range r.bodies {
			server.send(http.MethodPost, r.path, r.header, body)
		}
		server.settle()
	})
	c.serverCPU = server.cpu() - cpu
	if _, stored := server.total(rangeQuery{"sum(count_over_time(" + r.selector + "[2h]))", time.Hour, time.Hour}); stored != float64(r.selected) {
		s.Fatalf("bench: %s has %.0f of the points", p.name, stored)
	}
	return server, c
}

// compareIngest adds to the report how ours stands to each peer, of whose rate it is to have a multiple.
func (s *session) compareIngest(protocol string, r requests, products []product, multiples map[string]float64) {
	walls, cpus := make([][]time.Duration, len(products)), make([][]time.Duration, len(products))
	for range s.rounds {
		for i, p := range products {
			s.scoped(func() {
				_, c := s.feed(p, r)
				walls[i], cpus[i] = append(walls[i], c.wall), append(cpus[i], c.serverCPU)
			})
		}
	}
	millions := float64(r.points) / 1e6
	var rows [][]string
	for i, p := range products {
		rows = append(rows, []string{p.name, figure(1e3 * millions / middle(walls[i]).Seconds()), figure(middle(cpus[i]).Seconds() / millions)})
		if i > 0 {
			s.report.atLeast(protocol+", against "+p.name, ratio(middle(walls[i]), middle(walls[0])), multiples[p.name])
		}
		if p.name == victoriaMetrics.name {
			s.report.atMost("  CPU a point, with Redis's", ratio(middle(cpus[0]), middle(cpus[i])), 1, "×")
		}
	}
	printTable([]string{"", "1,000 points/s", "CPU-s a million"}, rows)
}

func takeRemoteWrite(s *session) {
	printTitle("Remote write of sensors: %d series × %d points", servedSeries, servedSeconds)
	s.compareIngest("Remote write", s.remoteWrites(), s.products(victoriaMetrics, prometheus), map[string]float64{victoriaMetrics.name: 1.5, prometheus.name: 4})
}

func takeLineProtocol(s *session) {
	printTitle("Line protocol of sensors: %d series × %d points", servedSeries, servedSeconds)
	s.compareIngest("Line protocol", lineWrites(), s.products(victoriaMetrics), map[string]float64{victoriaMetrics.name: 1.5})
}
