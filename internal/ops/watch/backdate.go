package watch

import (
	"context"
	"fmt"
	"time"

	"github.com/redoubt/redoubt/series"
)

// Backdate replaces the history of one store's rate and size, for a store whose data is
// generated. It asks read for each round of a span that ends with the last round.
func (w *Watcher) Backdate(ctx context.Context, store string, span time.Duration, read func(ago time.Duration) (pointsPerSecond, bytes float64)) error {
	status, err := w.Status(ctx)
	if err != nil {
		return err
	}
	selector, err := series.ParseSelector(fmt.Sprintf(`{__name__=~"%s|%s",store=%q}`, pointRate, storeBytes, store))
	if err != nil {
		return err
	}
	history := w.Series().Store(HistoryStore)
	if _, err := history.Delete(ctx, selector, series.AllTime()); err != nil {
		return err
	}
	// The selector has shown that the name is valid.
	rate, _ := series.NewID(string(pointRate), map[string]string{"store": store})
	size, _ := series.NewID(string(storeBytes), map[string]string{"store": store})
	var samples []series.Sample
	for ago := span.Truncate(w.Every); ago >= 0; ago -= w.Every {
		at := series.At(status.Looked.Add(-ago))
		perSecond, bytes := read(ago)
		samples = append(samples, series.Sample{Series: rate, Time: at, Value: perSecond}, series.Sample{Series: size, Time: at, Value: bytes})
	}
	return history.Write(ctx, samples)
}
