package budget

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/redoubt/redoubt/internal/base/fault"
)

const mib = 1 << 20

func open(t *testing.T, b *Budget) *Account {
	ctx, account := b.Open(t.Context())
	if Of(ctx) != account {
		t.Fatal("the context lacks its account")
	}
	return account
}

func TestLargeRequestsLeaveRoomForSmallOnes(t *testing.T) {
	b := New(8*mib, 1)
	large, other, small := open(t, b), open(t, b), open(t, b)
	for i, step := range []struct {
		account *Account
		bytes   int
		want    error
	}{
		{large, 7*mib + 1, fault.ErrTooLarge}, {large, 7 * mib, nil}, {large, 1, fault.ErrTooLarge},
		{other, smallRequest + 1, fault.ErrTryAgain}, {small, smallRequest, nil}, {small, 1, fault.ErrTryAgain},
	} {
		if err := step.account.Hold(step.bytes); !errors.Is(err, step.want) {
			t.Errorf("step %d gave %v, want %v", i, err, step.want)
		}
	}
	large.Close()
	small.Close()
	if err := errors.Join(other.Hold(mib), large.Hold(mib)); err != nil || b.Held() != mib {
		t.Errorf("after two closed, %d bytes are held (%v)", b.Held(), err)
	}
}

func TestRequestsShareTheDisk(t *testing.T) {
	b := New(mib, 1)
	first, second := open(t, b), open(t, b)
	for i, step := range []struct {
		account *Account
		total   int64
		want    error
	}{
		{first, MostDisk + 1, fault.ErrTooLarge}, {first, mib, nil}, {first, MostDisk - mib, nil},
		{second, mib + 1, fault.ErrTryAgain}, {second, mib, nil}, {nil, MostDisk + 1, nil},
	} {
		if err := step.account.ReachDisk(step.total); !errors.Is(err, step.want) {
			t.Errorf("step %d gave %v, want %v", i, err, step.want)
		}
	}
	first.Close()
	if err := second.ReachDisk(MostDisk); err != nil {
		t.Errorf("after the other had closed: %v", err)
	}
}

func TestAMeterHoldsItsHighestTotal(t *testing.T) {
	b := New(8*mib, 1)
	account := open(t, b)
	meter := account.Meter()
	if err := errors.Join(account.Hold(1), meter.Reach(mib), meter.Reach(2*mib), meter.Reach(mib)); err != nil || b.Held() != 2*mib+1 {
		t.Errorf("%d bytes are held (%v)", b.Held(), err)
	}
	if err := meter.Reach(8 * mib); !errors.Is(err, fault.ErrTooLarge) {
		t.Errorf("passing the limit gave %v", err)
	}
	meter.Release()
	if err := account.Meter().Reach(2 * mib); err != nil || b.Held() != 2*mib+1 {
		t.Errorf("after the release and as much again, %d bytes are held (%v)", b.Held(), err)
	}
}

func TestAwaitOutlastsAnotherRequest(t *testing.T) {
	b := New(8*mib, 1)
	first, second := open(t, b), open(t, b)
	if err := first.Hold(6 * mib); err != nil {
		t.Fatal(err)
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if err := second.Meter().Await(ended, 6*mib); !errors.Is(err, fault.ErrTryAgain) {
		t.Errorf("with no time to wait, it gave %v", err)
	}
	go first.Close()
	if err := second.Meter().Await(t.Context(), 6*mib); err != nil {
		t.Error(err)
	}
}

func TestWithNoAccountNothingIsRefused(t *testing.T) {
	account := Of(t.Context())
	if err := errors.Join(account.Hold(1<<40), account.Meter().Reach(1<<40), account.TakeTurn(t.Context())); err != nil {
		t.Error(err)
	}
	account.EndTurn()
	account.Meter().Release()
}

func TestTheOldestRequestHasTheNextTurn(t *testing.T) {
	b := New(mib, 1)
	accounts := []*Account{open(t, b), open(t, b), open(t, b), open(t, b), open(t, b)}
	if err := accounts[4].TakeTurn(t.Context()); err != nil {
		t.Fatal(err)
	}
	waiting := func() int {
		b.turns.mu.Lock()
		defer b.turns.mu.Unlock()
		return len(b.turns.waiting)
	}
	await := func(n int) {
		for waiting() != n {
			runtime.Gosched()
		}
	}
	impatient, leave := context.WithCancel(t.Context())
	var order []int
	var takers sync.WaitGroup
	for n, i := range []int{3, 0, 1, 2} {
		ctx := t.Context()
		if i == 1 {
			ctx = impatient
		}
		takers.Go(func() {
			if accounts[i].TakeTurn(ctx) == nil {
				order = append(order, i)
				accounts[i].EndTurn()
			}
		})
		await(n + 1)
	}
	leave()
	await(3)
	accounts[4].EndTurn()
	takers.Wait()
	if !slices.Equal(order, []int{0, 2, 3}) || b.turns.free != 1 {
		t.Errorf("the turns went to %v, and %d are free", order, b.turns.free)
	}
}

func TestWhatCanNeverFitIsTooLargeBesideOthers(t *testing.T) {
	for name, test := range map[string]struct {
		bytes   int
		arrange func(other *Account)
		part    bool
		want    error
	}{
		"a little":       {bytes: 16 << 10, want: fault.ErrTooLarge},
		"much":           {bytes: 2 * mib, want: fault.ErrTryAgain},
		"much, for long": {bytes: 2 * mib, arrange: (*Account).MarkLasting, want: fault.ErrTooLarge},
		"its own part":   {bytes: 2 * mib, part: true, want: fault.ErrTooLarge},
	} {
		b := New(8*mib, 1)
		ctx, other := b.Open(t.Context())
		err := other.Hold(test.bytes)
		if test.arrange != nil {
			test.arrange(other)
		}
		if !test.part {
			ctx = t.Context()
		}
		_, growing := b.Open(ctx)
		for err == nil {
			err = growing.Hold(4 << 10)
		}
		if !errors.Is(err, test.want) || b.Held() > 8*mib-smallRequest {
			t.Errorf("beside %s, it gave %v with %d bytes held", name, err, b.Held())
		}
		other.Close()
		growing.Close()
		if err := open(t, b).Hold(7 * mib); err != nil {
			t.Errorf("after %s: %v", name, err)
		}
	}
}
