package demo

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/redoubt/redoubt/series"
)

const (
	scrapeEvery = 15 * time.Second
	webSeries   = `{site="demo.example"}`
)

var (
	webMetrics  = []string{"requests_per_second", "response_time_ms", "server_errors", "requests_total"}
	webSettings = series.Settings{Rollups: []series.Rollup{{Step: 5 * time.Minute}, {Step: time.Hour}}}
)

// The sum drops the label site, or a later demo would take the series of ALERTS for someone else's.
const webRules = `# redoubt-store: %s
groups:
  - name: demo
    interval: 15s
    rules:
      - alert: BusyRegion
        expr: topk(1, sum by (region) (rate(requests_total{site="demo.example"}[5m]))) > 400
        annotations:
          summary: 'The demo has {{ $value | printf "%%.0f" }} requests a second in {{ $labels.region }}'
`

// Rules returns the text of a rule file, with an alert on the web site that fires at any time of day.
func (d *Series) Rules() string { return fmt.Sprintf(webRules, d.web.name) }

// region has its busiest time at an hour of UTC.
type region struct {
	name              string
	requests, busiest float64
	// away is how long before the end its collector went down, for a tenth as long.
	away []time.Duration
}

var regions = []region{
	{"americas", 900, 20, nil},
	{"asia", 450, 6, []time.Duration{40 * time.Minute, 60 * time.Hour}},
	{"europe", 700, 13, nil},
}

// newWeb returns a source of a web site's metrics, with daily tides, noise and gaps.
func newWeb(ctx context.Context, db *series.DB, first, end time.Time) (*source, error) {
	var ids []series.ID
	for _, r := range regions {
		for _, metric := range webMetrics {
			id, _ := series.NewID(metric, map[string]string{"site": "demo.example", "region": r.name}) // These labels are valid.
			ids = append(ids, id)
		}
	}
	name, err := prepare(ctx, db, "demo-web", webSettings, webSeries, ids)
	random, drift := rand.New(rand.NewPCG(3, 4)), make([]float64, len(regions))
	served := make([]float64, len(regions))
	next := func(at time.Time) (batch []series.Sample) {
		for i, r := range regions {
			drift[i] = 0.995*drift[i] + 0.006*random.NormFloat64()
			if r.isAway(end.Sub(at)) {
				served[i] = 0 // So the counter has resets.
				continue
			}
			load := (1 + 0.55*math.Cos((float64(at.Unix())/3600-r.busiest)*math.Pi/12)) * (1 + drift[i])
			served[i] += r.requests * load * scrapeEvery.Seconds()
			values := []float64{r.requests * load, 60 + 25*load*load + 4*random.ExpFloat64(), load * load * random.ExpFloat64(), served[i]}
			for m, value := range values {
				batch = append(batch, series.Sample{Series: ids[i*len(values)+m], Time: series.At(at), Value: math.Round(value)})
			}
		}
		return batch
	}
	first = first.Truncate(scrapeEvery)
	return &source{name, db.Store(name), len(ids), scrapeEvery, first, first, next}, err
}

func (r region) isAway(ago time.Duration) bool {
	for _, since := range r.away {
		if ago <= since && ago > since-since/10 {
			return true
		}
	}
	return false
}
