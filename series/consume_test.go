package series_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/redoubt/redoubt/internal/series/shard"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

// nextDelivery returns what is there for a member now, without waiting.
func nextDelivery(t *testing.T, member *series.Consumer) series.Delivery {
	t.Helper()
	d, err := member.Receive(t.Context(), 0)
	check(t, err)
	return d
}

// joinGroup returns a member of a group that has nothing to deliver yet.
func joinGroup(t *testing.T, store *series.Store, group string, term time.Duration) *series.Consumer {
	t.Helper()
	member := store.Consumer(group, term)
	equal(t, nextDelivery(t, member), series.Delivery{})
	return member
}

// consumeAll receives and acknowledges until nothing is left.
func consumeAll(t *testing.T, member *series.Consumer) (all []series.Sample, missed int64) {
	t.Helper()
	for d := nextDelivery(t, member); d.Receipt != ""; d = nextDelivery(t, member) {
		all, missed = append(all, d.Samples...), missed+d.Missed
		check(t, member.Acknowledge(t.Context(), d.Receipt))
	}
	return all, missed
}

func wantConsumed(t *testing.T, member *series.Consumer, want ...[]series.Sample) {
	t.Helper()
	got, missed := consumeAll(t, member)
	equal(t, missed, 0)
	equal(t, got, slices.Concat(want...))
}

func wantGroups(t *testing.T, store *series.Store, want ...series.Group) {
	t.Helper()
	groups, err := store.Groups(t.Context())
	check(t, err)
	equal(t, groups, want)
}

func (r rig) entriesInLog() int64 {
	r.Helper()
	n, err := r.redis.XLen(r.Context(), r.key("*:log")).Result()
	check(r.T, err)
	return n
}

// sweepNow also trims the log, and retires series, when there is nothing to fold.
func (r rig) sweepNow() {
	r.Helper()
	_, err := r.direct.Sweep(r.Context())
	check(r.T, err)
}

func TestConsumerGroupsReadAtTheirOwnPace(t *testing.T) {
	r := newRig(t)
	write(t, r.direct, "before", at(0, 1))
	quick, slow := joinGroup(t, r.direct, "quick", time.Hour), joinGroup(t, r.proxied, "slow", time.Hour)
	var all []series.Sample
	for i := range 3 {
		batch := samples("a", at(0, float64(i))) // The store sums these; a group gets each.
		check(t, r.direct.Write(t.Context(), batch))
		wantConsumed(t, quick, batch)
		flush(t, r.direct)
		all = append(all, batch...)
	}
	wantGroups(t, r.direct, series.Group{Name: "quick"}, series.Group{Name: "slow", Unread: 3})
	equal(t, r.entriesInLog(), 3)
	wantConsumed(t, slow, all)
	r.sweepNow()
	equal(t, r.entriesInLog(), 0)
}

func TestConsumerMembersShareTheWork(t *testing.T) {
	r := newRig(t)
	one, two := joinGroup(t, r.direct, "g", time.Hour), joinGroup(t, r.proxied, "g", time.Hour)
	write(t, r.direct, "a", at(0, 1))
	earlier := nextDelivery(t, one)
	equal(t, nextDelivery(t, two), series.Delivery{})
	write(t, r.direct, "b", at(0, 2))
	wantConsumed(t, two, samples("b", at(0, 2)))
	equal(t, earlier.Samples, samples("a", at(0, 1)))
	wantGroups(t, r.direct, series.Group{Name: "g", Pending: 1})
	for range 2 {
		check(t, two.Acknowledge(t.Context(), earlier.Receipt))
	}
	wantGroups(t, r.direct, series.Group{Name: "g"})
}

func TestConsumerTakesOverADeadMembersDelivery(t *testing.T) {
	r := newRig(t)
	dead := joinGroup(t, r.proxied, "g", time.Millisecond)
	write(t, r.direct, "a", ramp(0, 3)...)
	abandoned := nextDelivery(t, dead)
	flush(t, r.direct)

	heir := r.direct.Consumer("g", time.Hour)
	d, err := heir.Receive(t.Context(), time.Minute)
	check(t, err)
	equal(t, d.Samples, samples("a", ramp(0, 3)...))
	equal(t, d, abandoned)
	equal(t, nextDelivery(t, dead), series.Delivery{})
	check(t, heir.Acknowledge(t.Context(), d.Receipt))
	wantGroups(t, r.direct, series.Group{Name: "g"})
}

func TestConsumerMissesNothingWhenRepliesAreLost(t *testing.T) {
	r := newRig(t)
	member := joinGroup(t, r.proxied, "g", time.Hour)
	write(t, r.direct, "a", at(0, 1))
	wantConsumed(t, member, samples("a", at(0, 1))) // Redis now has the scripts.

	write(t, r.direct, "a", at(second, 2))
	r.proxy.DropReply(command(":groups"))
	d := nextDelivery(t, member)
	equal(t, d.Samples, samples("a", at(second, 2)))
	r.proxy.DropReply(command(":groups"))
	check(t, member.Acknowledge(t.Context(), d.Receipt))
	wantGroups(t, r.direct, series.Group{Name: "g"})
}

func TestConsumerThatStallsIsToldOfTheGap(t *testing.T) {
	const batches, each, kept = 20, 100, 3
	// A backlog of two batches would refuse writes if kept entries counted towards it.
	r := newRig(t, impatient, func(_ *series.Options, tuning *shard.Tuning) {
		tuning.MaxKept, tuning.MaxBacklog = kept*(each+32), 2*each
	})
	stalled, live := joinGroup(t, r.direct, "stalled", time.Hour), joinGroup(t, r.direct, "live", time.Hour)
	for i := range batches {
		points := ramp(i*each, (i+1)*each)
		write(t, r.proxied, "a", points...)
		flush(t, r.proxied)
		equal(t, r.entriesInLog(), int64(min(i+1, kept)))
		wantConsumed(t, live, samples("a", points...))
	}
	got, missed := consumeAll(t, stalled)
	equal(t, missed, batches-kept)
	equal(t, got, samples("a", ramp((batches-kept)*each, batches*each)...))
	equal(t, count(t, r.direct), batches*each)
}

func TestConsumerGetsADeletedSeriesUnderItsOwnName(t *testing.T) {
	r := newRig(t)
	member := joinGroup(t, r.proxied, "g", time.Hour)
	write(t, r.direct, "old", at(0, 1))
	remove(t, r.direct, "old", series.AllTime())
	flush(t, r.direct)
	write(t, r.direct, "new", at(0, 2))
	wantConsumed(t, member, samples("old", at(0, 1)), samples("new", at(0, 2)))

	// Only now may the series leave, and its number pass on.
	r.sweepNow()
	write(t, r.direct, "newer", at(0, 3))
	flush(t, r.direct)
	equal(t, storedSeries(t, r.redis), []int{0, 1})
	wantConsumed(t, member, samples("newer", at(0, 3)))
}

func TestConsumerKeepsEachSeriesInOrderAcrossShards(t *testing.T) {
	t.Parallel()
	const names, rounds = 20, 3
	store := start(t, redistest.StartCluster(t, 3, 0).Client()).create(t, series.Settings{Shards: 6})
	member := joinGroup(t, store, "g", time.Hour)
	for _, p := range ramp(0, rounds) {
		check(t, store.Write(t.Context(), fleet(names, p)))
		flush(t, store)
	}
	got, total := map[string][]series.Point{}, 0
	for d, err := range member.Deliveries(t.Context()) {
		check(t, errors.Join(err, member.Acknowledge(t.Context(), d.Receipt)))
		for _, s := range d.Samples {
			got[s.Series.String()] = append(got[s.Series.String()], at(s.Time, s.Value))
		}
		total += len(d.Samples)
		if total >= names*rounds {
			break
		}
	}
	for i := range names {
		samePoints(t, got[fmt.Sprintf(`m{n="%d"}`, i)], ramp(0, rounds))
	}
	wantGroups(t, store, series.Group{Name: "g"})
}

func TestConsumerWorksAtMaxmemory(t *testing.T) {
	r := newRig(t)
	member := joinGroup(t, r.direct, "g", time.Hour)
	joinGroup(t, r.direct, "forgotten", time.Hour)
	write(t, r.direct, "a", ramp(0, 10)...)
	check(t, r.redis.ConfigSet(t.Context(), "maxmemory", "1").Err())

	wantConsumed(t, member, samples("a", ramp(0, 10)...))
	check(t, r.direct.RemoveGroup(t.Context(), "forgotten"))
	flush(t, r.direct)
	equal(t, r.entriesInLog(), 0)
}

func TestConsumerBadInput(t *testing.T) {
	r := newRig(t)
	ctx := t.Context()
	_, err := r.direct.Consumer("no spaces", 0).Receive(ctx, 0)
	wantError(t, err, series.ErrInvalid, "cannot name a group")
	wantError(t, r.direct.RemoveGroup(ctx, "g"), series.ErrNotFound, "no group")
	for _, receipt := range []string{"", "0-short", "1-0123456789abcdef", "-1-0123456789abcdef"} {
		wantError(t, r.direct.Consumer("g", 0).Acknowledge(ctx, receipt), series.ErrInvalid, "not a receipt")
	}
	for i := range 32 {
		joinGroup(t, r.direct, fmt.Sprint("g", i), 0)
	}
	_, err = r.direct.Consumer("extra", 0).Receive(ctx, 0)
	wantError(t, err, series.ErrInvalid, "32 consumer groups")
}
