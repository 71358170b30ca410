package series_test

import (
	"testing"
	"time"

	"github.com/redoubt/redoubt/internal/series/shard"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

// pair is a primary and a replica whose link can be cut. Clients reach whichever
// is the primary through front.
type pair struct {
	*testing.T
	primary, replica *redistest.Server
	link, front      *redistest.Proxy
}

func newPair(t *testing.T) pair {
	t.Parallel()
	p := pair{T: t, primary: redistest.Start(t)}
	p.link, p.front = redistest.StartProxy(t, p.primary.Addr), redistest.StartProxy(t, p.primary.Addr)
	p.replica = redistest.StartReplica(t, p.link.Addr)
	start(t, p.primary.Client()).create(t, series.Settings{Duplicates: series.KeepSum, Shards: 1})
	return p
}

func (p pair) start(tweaks ...tweak) (process, *series.Store) {
	db := start(p.T, p.front.Client(), tweaks...)
	return db, db.Store("s")
}

// cutLink lets the replica catch up first.
func (p pair) cutLink() {
	conn := p.primary.Client().Conn()
	defer conn.Close()
	check(p.T, conn.Set(p.Context(), "sync", 1, 0).Err())
	equal(p.T, conn.Wait(p.Context(), 1, 0).Val(), 1)
	p.link.Cut()
}

func (p pair) failOver() {
	p.primary.Kill()
	p.replica.Promote()
	p.front.Retarget(p.replica.Addr)
}

func oneReplica(o *series.Options, _ *shard.Tuning) { o.Ack.Replicas = 1 }
func noReplica(o *series.Options, _ *shard.Tuning)  { o.Ack.Primary = true }

func TestAFailoverLosesOnlyTheNewestWritesAndSaysSo(t *testing.T) {
	p := newPair(t)
	busy, busyStore := p.start(noReplica)
	idle, idleStore := p.start(withUpkeep, noReplica)
	_, reader := p.start()
	write(t, busyStore, "old", ramp(0, 2000)...)
	flush(t, busyStore)
	write(t, busyStore, "old", ramp(2000, 2100)...)

	p.cutLink()
	write(t, busyStore, "lost", at(0, 1))
	flush(t, busyStore)
	write(t, idleStore, "old", at(0, 1000))
	equal(t, count(t, reader), 2101)
	p.failOver()

	// The newcomer's series and entries get the numbers of those that were lost.
	_, newcomer := p.start()
	write(t, newcomer, "new", at(0, 2))
	write(t, newcomer, "new", at(second, 2))
	write(t, busyStore, "lost", at(second, 3))
	for range 2 {
		samePoints(t, read(t, reader, "old"), ramp(0, 2100))
		equal(t, read(t, reader, "new"), []series.Point{at(0, 2), at(second, 2)})
		equal(t, read(t, reader, "lost"), []series.Point{at(second, 3)})
		flush(t, busyStore)
	}

	info, err := busyStore.Info(t.Context())
	check(t, err)
	if info.Losses != 1 || !busy.log.has("lost writes") {
		t.Errorf("the busy writer counted %d losses, or did not log one", info.Losses)
	}
	redistest.Eventually(t, "the idle writer to announce its loss", func() bool { return idle.log.has("lost writes") })
}

func TestAReaderDropsLogEntriesThatAFailoverReplaced(t *testing.T) {
	p := newPair(t)
	_, store := p.start(noReplica)
	write(t, store, "a", at(0, 1))
	p.cutLink()
	write(t, store, "a", at(second, 1))
	equal(t, count(t, store), 2)
	p.failOver()
	write(t, store, "a", at(2*second, 1))
	equal(t, read(t, store, "a"), []series.Point{at(0, 1), at(2*second, 1)})
}

func TestAFoldDoesNotCarryLostEntriesOverAFailover(t *testing.T) {
	p := newPair(t)
	_, store := p.start(noReplica)
	write(t, store, "a", at(0, 1))
	flush(t, store)
	p.cutLink()
	write(t, store, "a", at(second, 1))
	held, _ := p.front.Hold(committing)
	folding := inBackground(func() error { return store.Flush(t.Context()) })
	<-held
	p.failOver()
	check(t, folding())
	write(t, store, "a", at(2*second, 1))
	flush(t, store)
	equal(t, read(t, store, "a"), []series.Point{at(0, 1), at(2*second, 1)})
}

func TestWritesConfirmedByAReplicaSurviveItsPromotion(t *testing.T) {
	p := newPair(t)
	db, store := p.start(oneReplica, impatient)
	for _, point := range ramp(0, 50) {
		write(t, store, "a", point)
	}
	p.link.Cut()
	unconfirmed := samples("a", ramp(50, 51)...)
	wantError(t, store.WriteOnce(t.Context(), "w", unconfirmed), series.ErrOutcomeUnknown, "0 of 1 replicas")
	// The repeat finds its work done, and must not be confirmed for that.
	p.front.Retarget(p.primary.Addr)
	wantError(t, store.WriteOnce(t.Context(), "w", unconfirmed), series.ErrOutcomeUnknown, "0 of 1 replicas")

	p.failOver()
	samePoints(t, read(t, store, "a"), ramp(0, 50))
	redistest.StartReplica(t, p.replica.Addr)
	check(t, store.WriteOnce(t.Context(), "w", unconfirmed))
	samePoints(t, read(t, store, "a"), ramp(0, 51))
	if db.log.has("lost writes") {
		t.Error("a loss was announced, but nothing acknowledged was lost")
	}
}

func TestWritesResumeAfterASentinelFailover(t *testing.T) {
	t.Parallel()
	sentinel := redistest.StartSentinel(t)
	write(t, start(t, sentinel.Client(), oneReplica).Store(series.DefaultStore), "a", at(0, 0))
	store := start(t, sentinel.Client(), func(o *series.Options, _ *shard.Tuning) { o.Patience = 30e9 }).Store(series.DefaultStore)
	sentinel.Primary.Kill()
	write(t, store, "a", at(second, 1))
	equal(t, read(t, store, "a"), ramp(0, 2))
}

func TestWritesSyncedToDiskSurviveAKill(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "--appendonly", "yes", "--appendfsync", "always")
	store := start(t, server.Client(), func(o *series.Options, _ *shard.Tuning) { o.Ack.Disk = true }).create(t, series.Settings{})
	write(t, store, "a", ramp(0, 2000)...)
	flush(t, store)
	write(t, store, "a", ramp(2000, 2100)...)
	server.Restart()
	samePoints(t, read(t, store, "a"), ramp(0, 2100))
}

func TestADeleteOrRenameThatFindsNothingWaitsForTheReplica(t *testing.T) {
	t.Parallel()
	primary := redistest.Start(t)
	replica := redistest.StartReplica(t, primary.Addr)
	store := start(t, primary.Client(), func(o *series.Options, _ *shard.Tuning) { o.Ack.Primary = true }).create(t, series.Settings{})
	careful := start(t, primary.Client(), func(o *series.Options, _ *shard.Tuning) { o.Ack.Replicas, o.Patience = 1, 50*time.Millisecond }).Store("s")
	write(t, store, "a", at(0, 1))
	replica.Kill()
	remove(t, store, "a", series.AllTime())
	flush(t, store)
	_, err := careful.Rename(t.Context(), selector("a"), series.RenameOptions{Name: "b"})
	wantError(t, err, series.ErrTryAgain, "0 of 1 replicas")
	_, err = careful.Delete(t.Context(), selector("a"), series.AllTime())
	wantError(t, err, series.ErrTryAgain, "0 of 1 replicas")
}
