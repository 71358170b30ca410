package tsapi_test

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/front/tsapi"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

const moment = 50 * time.Millisecond

func TestAStrangerIsClosedInTheEnd(t *testing.T) {
	t.Parallel()
	tokens, _ := followTokens(t)
	addr, _ := listen(t, tsapi.Config{DB: noDB, Tokens: tokens}, func(d *tsapi.Timeouts) { d.Greeting = 10 * moment })
	known := dial(t, addr)
	known.talk("AUTH the-secret-of-the-admin => +OK")
	silent, guessing := dial(t, addr), dial(t, addr)
	guessing.talk("AUTH wrong => -WRONGPASS …")
	silent.expect("nothing", "closed")
	guessing.expect("nothing", "closed")
	known.talk("PING => +PONG")
}

func TestAClientThatStallsIsClosedButNotAnIdleOne(t *testing.T) {
	t.Parallel()
	memory := budget.New(256<<20, 1)
	addr, _ := listen(t, tsapi.Config{DB: noDB, Budget: memory}, func(d *tsapi.Timeouts) { d.Stall = 4 * moment })
	idle, halfway, deaf := dial(t, addr), dial(t, addr), dial(t, addr)
	idle.talk("PING => +PONG")
	deaf.talk("PING => +PONG")
	deaf.send(strings.Repeat("COMMAND\r\n", 5000)) // The replies are more than the sockets hold.
	halfway.send("PI")
	halfway.expect("half a command", "closed")
	redistest.Eventually(t, "only the idle one is left", func() bool { return memory.Held() == 16<<10 })
	idle.talk("PING => +PONG")
}

func TestAReadThatTakesTooLongIsNotToBeTriedAgain(t *testing.T) {
	t.Parallel()
	db := openDB(t, redistest.Start(t).Client(), 0)
	addr, _ := listen(t, tsapi.Config{DB: db}, func(d *tsapi.Timeouts) { d.Read = 0 })
	dial(t, addr).talk(`
		TS.ADD k 1 1 => :1
		TS.RANGE k - + => -ERR the read took too long; …`)
}

func TestASlowIncrementIsAnsweredBeforeItsClientWouldResendIt(t *testing.T) {
	t.Parallel()
	proxy, memory := redistest.StartProxy(t, redistest.Start(t).Addr), budget.New(32<<20, 1)
	db := openDB(t, proxy.Client(), 0)
	patient, _ := listen(t, tsapi.Config{DB: db})
	hasty, _ := listen(t, tsapi.Config{DB: db, Budget: memory}, func(d *tsapi.Timeouts) { d.Increment = 5 * moment })
	other, c := dial(t, patient), dial(t, hasty)
	other.talk("TS.CREATE warm => +OK")
	for key, script := range map[string]string{
		"in-a-pipeline": `
			TS.INCRBY in-a-pipeline 1 TIMESTAMP 5 => -ERR outcome unknown: …
			PING => +PONG
			TS.INCRBY in-a-pipeline 1 TIMESTAMP 5 => -TRYAGAIN …`,
		"in-a-multi": `
			MULTI => +OK
			TS.ADD in-a-multi 5 1 ON_DUPLICATE SUM => +QUEUED
			EXEC => -ERR outcome unknown: …`,
	} {
		proxy.Cut()
		c.pipeline(script)
		if memory.Held() <= 16<<10 {
			t.Error("the write that goes on is not charged")
		}
		proxy.Restore()
		other.talk("TS.GET " + key + " => [:5 +1]")
		redistest.Eventually(t, "its memory is given back", func() bool { return memory.Held() == 16<<10 })
	}
}

func TestAPauseWithinACommandDoesNotEndAPipeline(t *testing.T) {
	t.Parallel()
	db := openDB(t, redistest.Start(t).Client(), 0)
	var up atomic.Bool
	addr, _ := listen(t, tsapi.Config{DB: func() *series.DB {
		if !up.Swap(true) {
			return nil
		}
		return db()
	}})
	c := dial(t, addr)
	c.send("TS.INCRBY k 1\r\nTS.INC")
	c.expect("the first", "-TRYAGAIN …")
	c.talk(`
		RBY k 1 => -TRYAGAIN …
		EXISTS k => :0`)
}

func TestAnAddToASumKeyIsAnIncrement(t *testing.T) {
	t.Parallel()
	proxy := redistest.StartProxy(t, redistest.Start(t).Addr)
	db := openDB(t, proxy.Client(), 0)
	patient, _ := listen(t, tsapi.Config{DB: db})
	hasty, _ := listen(t, tsapi.Config{DB: db}, func(d *tsapi.Timeouts) { d.Increment = 5 * moment })
	tooLate, _ := listen(t, tsapi.Config{DB: db}, func(d *tsapi.Timeouts) { d.Increment = -time.Second })
	other := dial(t, patient)
	other.pipeline(`
		TS.ADD plain 1 1 => :1
		TS.ADD sum 1 1 DUPLICATE_POLICY SUM => :1
		TS.GET sum => [:1 +1]`)
	dial(t, tooLate).talk(`
		TS.ADD plain 2 1 => :2
		TS.ADD sum 1 100 => -ERR outcome unknown: …`)
	dial(t, patient).pipeline(`
		MULTI => +OK
		TS.ADD sum 1 1 => +QUEUED
		TS.RANGE sum - + => +QUEUED
		EXEC => [:1 [[:1 +2]]]`)
	proxy.Cut()
	dial(t, hasty).pipeline(`
		MULTI => +OK
		TS.INCRBY n 1 => +QUEUED
		TS.RANGE sum - + => +QUEUED
		EXEC => -ERR outcome unknown: …`)
	proxy.Restore()
	other.talk("TS.GET sum => [:1 +2]")
}

func TestWhatFollowsAStoredIncrementIsAnsweredInTime(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"TS.RANGE n - +", "TS.ADD plain 1 1"} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			proxy := redistest.StartProxy(t, redistest.Start(t).Addr)
			addr, _ := listen(t, tsapi.Config{DB: openDB(t, proxy.Client(), 0)}, func(d *tsapi.Timeouts) { d.Increment = time.Second })
			c := dial(t, addr)
			c.talk("TS.CREATE n => +OK")
			c.send("TS.INCRBY n 1 TIMESTAMP 5\r\n" + command[:3])
			c.expect("the increment", ":5")
			proxy.Cut()
			defer proxy.Restore()
			c.talk(command[3:] + " => -ERR outcome unknown: a pipeline with an increment …")
		})
	}
}
