package peer

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestRenewExtendsOnlyWhenDue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		extensions := 0
		l := Lease{Term: 5 * time.Second, Extend: func(context.Context) error { extensions++; return nil }}
		l.Extended()
		for range 35 {
			time.Sleep(100 * time.Millisecond)
			if err := l.Renew(t.Context()); err != nil {
				t.Fatal(err)
			}
		}
		if extensions != 3 {
			t.Errorf("%d extensions in 3.5 seconds, want 3", extensions)
		}
	})
}

func TestKeepAliveStopsTheJobWhenTheLeaseIsLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lost, began := errors.New("lost"), time.Now()
		l := Lease{Term: 5 * time.Second, Extend: func(context.Context) error {
			if time.Since(began) < time.Minute {
				return nil
			}
			return lost
		}}
		held, stop := l.KeepAlive(t.Context())
		defer stop()
		<-held.Done()
		if cause := context.Cause(held); !errors.Is(cause, lost) || time.Since(began) != time.Minute {
			t.Errorf("the job was stopped after %v by %v", time.Since(began), cause)
		}
	})
}
