package series_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/series/point"
	"github.com/redoubt/redoubt/internal/series/shard"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

func TestATransactionsEditsApplyInOrder(t *testing.T) {
	t.Parallel()
	k := startKeyed(t, redistest.Start(t).Client())
	a, b := k.create(`a{x="1"}`, "old", ramp(0, 4)...), k.create("b", "", ramp(0, 4)...)
	k.tx.Add(a.Ref, int64(5*second), 5)
	k.tx.Delete(a.Ref, point.Span{From: int64(2 * second), To: int64(9 * second)})
	k.tx.Add(a.Ref, int64(3*second), 33)
	k.tx.Add(b.Ref, int64(9*second), 9)
	wantError(t, k.tx.Replace(a.Ref, engineID("b"), ""), series.ErrInvalid, "exists")
	k.tx.Remove(b.Ref)
	check(t, k.tx.Replace(a.Ref, b.ID, "new"))
	_, err := k.tx.Create(a.ID, "again")
	check(t, err)
	_, err = k.tx.Create(engineID("c"), string(make([]byte, shard.MaxAttributes+1)))
	wantError(t, err, series.ErrInvalid, "the limit is")
	check(t, k.tx.Commit(t.Context()))

	want := map[string]string{`a{x="1"}`: holding("again"), "b": holding("new", at(0, 0), at(second, 1), at(3*second, 33))}
	equal(t, keysIn(t, k.Store), want)
	sweep(t, k.Store)
	equal(t, keysIn(t, k.Store), want)
	equal(t, k.catchUp(), shard.Changes{})
	equal(t, k.create("d", "").Ref, b.Ref)
	equal(t, read(t, k.Store, "d"), nil)
}

func TestCatchingUpNamesWhatOthersTouched(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	k, other := startKeyed(t, client), startKeyed(t, client)
	var all []shard.Key
	for i := range 5 {
		all = append(all, k.create(fmt.Sprint("k", i), "", at(0, 0)))
	}
	equal(t, other.catchUp().Slots, []uint32{0, 1, 2, 3, 4})
	write(t, other.Store, "k1", at(second, 1))
	other.replace(all[2], "k2", "altered")
	other.remove(all[4])

	k.tx.Add(0, int64(second), 1)
	wantError(t, k.tx.Commit(t.Context()), shard.ErrBehind, "")
	equal(t, k.catchUp(), shard.Changes{Refs: []uint32{1, 2, 4}, Slots: []uint32{2, 4}})
	equal(t, read(t, k.Store, "k0"), []series.Point{at(0, 0)})
	check(t, k.tx.Commit(t.Context()))

	write(t, other.Store, "k1", at(2*second, 2))
	flush(t, other.Store)
	wantError(t, k.tx.Commit(t.Context()), shard.ErrBehind, "")
	equal(t, k.catchUp().Everything, true)
}

func TestPointsThatBypassTheLogAreAConflict(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	k := startKeyed(t, client)
	a := k.create("a", "", at(0, 0))
	check(t, client.HSet(t.Context(), keys(t, client, "*:shard")[0], "bypassed", "anew").Err())
	k.tx.Add(a.Ref, int64(second), 1)
	wantError(t, k.tx.Commit(t.Context()), shard.ErrBehind, "")
	equal(t, k.catchUp().Everything, true)
}

func TestATransactionIsFullByThePagesThatItRewrites(t *testing.T) {
	t.Parallel()
	k := startKeyed(t, redistest.Start(t).Client())
	for i := range 128 {
		_, err := k.tx.Create(engineID(fmt.Sprintf(`k%d{x="%03000d"}`, i, i)), "")
		check(t, err)
	}
	check(t, k.tx.Commit(t.Context()))
	k.tx.Remove(0)
	equal(t, k.tx.Full(), true)
}

func TestAFailoverIsAConflictEvenIfOnlyAReadSawWhatItLost(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	db := start(t, client)
	k := newKeyedStore(t, db.create(t, keyedSettings))
	a := k.create("a", "", at(0, 0))
	rollBack := checkpoint(t, client)

	write(t, k.Store, "a", at(second, 1))
	check(t, k.tx.Read(t.Context(), []uint32{a.Ref}, shard.Scan{
		Span:  func(int) point.Span { return point.Always },
		Visit: func(_ int, points []point.Point) (int, error) { return len(points), nil },
	}))
	rollBack()
	k.tx.Add(a.Ref, int64(second), 2)
	wantError(t, k.tx.Commit(t.Context()), shard.ErrBehind, "")
	equal(t, k.catchUp(), shard.Changes{Refs: []uint32{a.Ref}})

	k.create("b", "", at(0, 0))
	rollBack()
	write(t, k.Store, "a", at(second, 3)) // The log is as long as it was.
	wantError(t, k.tx.Commit(t.Context()), shard.ErrBehind, "")
	equal(t, k.catchUp(), shard.Changes{Everything: true, Refs: []uint32{1}, Slots: []uint32{1}})
	k.create("c", "")
	equal(t, db.log.has(redisx.LossMessage), true)
	equal(t, keysIn(t, k.Store), map[string]string{"a": holding("", at(0, 0), at(second, 3)), "c": holding("")})
}

func TestATransactionWhoseReplyIsLostIsAppliedOnce(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	proxy := redistest.StartProxy(t, server.Addr)
	k := startKeyed(t, proxy.Client())
	a := k.create("a", "", at(0, 0))
	for i, dropped := range []bool{false, true, false} {
		if dropped {
			proxy.DropReply(command("evalsha", ":log"))
		}
		k.tx.Add(a.Ref, int64(i+1)*1000, 1)
		check(t, k.tx.Commit(t.Context()))
	}
	proxy.DropReply(command("evalsha", ":log"))
	k.tx.Remove(a.Ref)
	check(t, k.tx.Commit(t.Context()))
	check(t, k.tx.Commit(t.Context()))
	equal(t, server.Client().XLen(t.Context(), keys(t, server.Client(), "*:log")[0]).Val(), 5)
}

func TestATransactorThatLosesTwiceGetsTheNextTurn(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	k, other := startKeyed(t, client), startKeyed(t, client)
	a := k.create("a", "")
	for i := range 2 {
		write(t, other.Store, "a", at(series.Time(i)*second, 1))
		k.tx.Add(a.Ref, 0, 2)
		wantError(t, k.tx.Commit(t.Context()), shard.ErrBehind, "")
		k.catchUp()
	}
	// The turn would lapse if the machine stood still for half a second.
	marker := keys(t, client, "*:shard")[0]
	ends, err := client.HGet(t.Context(), marker, "log_turn").Int64()
	check(t, err)
	waited := inBackground(func() error { return other.Write(t.Context(), samples("a", at(0, 3))) })
	registered := inBackground(func() error { return k.Write(t.Context(), samples("b", at(0, 3))) })
	k.catchUp()
	k.tx.Add(a.Ref, 0, 2)
	err = k.tx.Commit(t.Context())
	if !errors.Is(err, shard.ErrBehind) || client.Time(t.Context()).Val().Before(time.UnixMilli(ends)) {
		check(t, err)
	}
	check(t, errors.Join(waited(), registered()))
	equal(t, read(t, k.Store, "a"), []series.Point{at(0, 3), at(second, 1)})
}

func TestIncrementsFromSeveralProcessesAllCount(t *testing.T) {
	t.Parallel()
	const processes, each = 3, 25
	client := redistest.Start(t).Client()
	k := startKeyed(t, client)
	a := k.create("a", "", at(0, 0))
	var waits []func() error
	for range processes {
		p := startKeyed(t, client)
		waits = append(waits, inBackground(func() (err error) {
			for i := 0; i < each && err == nil; i++ {
				err = p.transact("a", func(tx *shard.Transactor) error {
					return tx.Read(t.Context(), []uint32{a.Ref}, shard.Scan{
						Span: func(int) point.Span { return point.Always }, Serial: true,
						Visit: func(_ int, points []point.Point) (int, error) {
							tx.Add(a.Ref, 0, points[0].Value+1)
							return 1, nil
						},
					})
				})
			}
			return err
		}))
	}
	flush(t, k.Store)
	for _, wait := range waits {
		check(t, wait())
	}
	equal(t, read(t, k.Store, "a"), []series.Point{at(0, processes*each)})
}

func TestAtMaxmemoryATransactionCanOnlyRemove(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	k := startKeyed(t, client)
	a := k.create("a", "", at(0, 0))
	check(t, client.ConfigSet(t.Context(), "maxmemory", "1").Err())
	k.tx.Add(a.Ref, 0, 1)
	wantError(t, k.tx.Commit(t.Context()), series.ErrTryAgain, "maxmemory")
	k.remove(a)
	equal(t, keysIn(t, k.Store), map[string]string{})
}

func TestAKeyThatCannotBeFoldedRunsOutOfRoom(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	k := startKeyed(t, client, smallLog)
	bad := k.create("bad", "", ramp(0, 10)...)
	flush(t, k.Store)
	good := k.create("good", "")
	repair := replaceKey(t, client, keys(t, client, "*:p:0:*")[0], "x")
	write(t, k.Store, "bad", ramp(0, 400)...)
	wantError(t, k.Flush(t.Context()), series.ErrDamaged, "bad")
	k = startKeyed(t, client, smallLog)
	check(t, k.tx.Commit(t.Context()))
	wantError(t, k.tx.CheckRoom(bad.Ref), series.ErrDamaged, "no room")
	check(t, k.tx.CheckRoom(good.Ref))
	repair()
	flush(t, k.Store)
	check(t, k.tx.Commit(t.Context()))
	check(t, k.tx.CheckRoom(bad.Ref))
}

func TestEqualAttributesCostNextToNothing(t *testing.T) {
	t.Parallel()
	const count = 1280
	catalogBytes := func(attributes string) (bytes int64) {
		client := redistest.Start(t).Client()
		k := startKeyed(t, client)
		for i := range count {
			_, err := k.tx.Create(engineID(fmt.Sprintf(`k%d{n="%d"}`, i, i)), attributes)
			check(t, err)
		}
		check(t, k.tx.Commit(t.Context()))
		for _, key := range keys(t, client, "*:page:*") {
			bytes += client.StrLen(t.Context(), key).Val()
		}
		return bytes
	}
	if extra := catalogBytes("twenty bytes of them") - catalogBytes(""); extra > count/2 {
		t.Errorf("the attributes of %d keys take %d bytes", count, extra)
	}
}
