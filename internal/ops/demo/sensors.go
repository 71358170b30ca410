package demo

import (
	"fmt"
	"math/rand/v2"

	"github.com/redoubt/redoubt/series"
)

// Workload is the readings of the demo and the benchmarks: thermometers with five
// labels, each read once a second. It yields the same readings for the same arguments.
type Workload struct {
	random *rand.Rand
	next   series.Time
	// tenths keeps each value as a whole number, so that steps add up exactly.
	tenths []int
	batch  []series.Sample
}

// NewWorkload returns a workload whose first readings are at start. A value begins
// between 20.0 and 30.0, and moves by -0.2 to 0.2 in tenths, each as likely.
func NewWorkload(seriesCount int, start series.Time) *Workload {
	w := &Workload{random: rand.New(rand.NewPCG(1, uint64(seriesCount))), next: start}
	for i := range seriesCount {
		id, _ := series.NewID("temp", map[string]string{ // These labels are always valid.
			"site":     fmt.Sprintf("site-%d", i/500),
			"building": fmt.Sprintf("B%d", i/100%5),
			"floor":    fmt.Sprint(i / 20 % 5),
			"room":     fmt.Sprintf("%c%d", 'A'+i%4, i/4%5+1),
			"device":   fmt.Sprintf("sensor-%06d", i),
		})
		w.batch, w.tenths = append(w.batch, series.Sample{Series: id}), append(w.tenths, 200+w.random.IntN(101))
	}
	return w
}

// IDs returns the series, in the order of a batch.
func (w *Workload) IDs() []series.ID {
	ids := make([]series.ID, len(w.batch))
	for i, sample := range w.batch {
		ids[i] = sample.Series
	}
	return ids
}

// Next returns the next second's reading of every series. It reuses the slice.
func (w *Workload) Next() []series.Sample {
	for i := range w.batch {
		w.batch[i].Time, w.batch[i].Value = w.next, float64(w.tenths[i])/10
		w.tenths[i] += w.random.IntN(5) - 2
	}
	w.next += 1e6
	return w.batch
}
