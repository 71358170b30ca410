package series_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/internal/testkit/testproc"
	"github.com/redoubt/redoubt/series"
)

func TestASweepThatLosesItsLeaseStillRewritesAFileWithDeletedPoints(t *testing.T) {
	t.Parallel()
	server, clock, folder := redistest.Start(t), newClock(10*hour), withFolder(t.TempDir())
	client, proxy, settings := server.Client(), redistest.StartProxy(t, server.Addr), series.Settings{ColdAfter: time.Hour}
	store := start(t, client, clock.drives, folder).create(t, settings)
	slow := start(t, proxy.Client(), clock.drives, folder).create(t, settings)
	marker := keys(t, client, "*}:shard")[0]
	for call, stalled := 1, true; stalled; call += testproc.Stride() {
		write(t, store, fmt.Sprint("kept", call), ramp(0, 100)...)
		write(t, store, "gone", at(0, 1))
		sweep(t, store)
		remove(t, store, "gone", series.AllTime())

		held, release := proxy.Hold(nth(call, command("evalsha")))
		var swept series.Swept
		done := make(chan error, 1)
		go func() {
			var err error
			swept, err = slow.Sweep(t.Context())
			done <- err
		}()
		select {
		case <-held:
			check(t, client.HSet(t.Context(), marker, "lease", "", "lease_until", 0).Err())
			release()
			check(t, <-done)
		case err := <-done:
			check(t, err)
			stalled = false
			release()
		}
		if swept.FilesWritten == 0 {
			t.Fatalf("with the lease lost at call %d, the file was not rewritten", call)
		}
	}
}
