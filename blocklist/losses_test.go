package blocklist_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

// losses is a gate whose Redis loses the default list again and again, with no sync.
type losses struct {
	*host
	mirror *blocklist.Mirror
	// list is the one that Redis has now.
	list *blocklist.List
	// restarts keeps the gate stopped during each step.
	restarts bool
	steps    int
	answers  map[string]bool
}

func forGatesThatRunOrRestart(t *testing.T, test func(*testing.T, *losses)) {
	t.Parallel()
	for name, restarts := range map[string]bool{"running": false, "restarting": true} {
		t.Run(name, func(t *testing.T) {
			s, server := alone(t, "")
			l := &losses{host: s.newHost(server), list: s.open().List(blocklist.DefaultList), restarts: restarts, answers: map[string]bool{}}
			l.startGate()
			test(t, l)
		})
	}
}

func (l *losses) startGate() { l.mirror = l.start(blocklist.DefaultList, blocklist.MirrorOptions{}) }

func (l *losses) lose() {
	l.do("flushall")
	l.list = l.open().List(blocklist.DefaultList)
}

// step makes some changes, and checks that they give some answers and leave all the others.
func (l *losses) step(answers map[string]bool, change func()) {
	l.t.Helper()
	if l.restarts {
		l.mirror.Close()
	}
	change()
	l.steps++
	last := address(60_000 + l.steps)
	must(l.list.Ban(l.t.Context(), ip(last)))
	if l.restarts {
		l.startGate()
	}
	for value, blocked := range answers {
		l.answers[value] = blocked
	}
	redistest.Eventually(l.t, "the step's last ban", func() bool { return mirrored(l.t, l.mirror, last) })
	wantBlocked(l.t, l.mirror, l.answers)
}

// restartOffline checks the answers that the disk gives alone.
func (l *losses) restartOffline() {
	l.t.Helper()
	l.mirror.Close()
	saved := blocklist.SavedChecks(blocklist.MirrorOptions{Dir: l.dir}, "rd")(blocklist.DefaultList)
	for value, blocked := range l.answers {
		want(l.t, value+" before the DB is open", saved(l.t.Context(), visitorNamed(value)), blocked)
	}
	l.proxy.Cut()
	defer l.proxy.Restore()
	l.startGate()
	wantBlocked(l.t, l.mirror, l.answers)
}

func (l *losses) bytesOnDisk() (total int64) {
	wantError(l.t, filepath.WalkDir(l.dir, func(_ string, file fs.DirEntry, err error) error {
		if err == nil && !file.IsDir() {
			total += must(file.Info()).Size()
		}
		return err
	}), nil)
	return total
}

func TestEveryLostListHoldsUntilASync(t *testing.T) {
	forGatesThatRunOrRestart(t, func(t *testing.T, l *losses) {
		ctx := t.Context()
		l.step(map[string]bool{address(1): true, address(2): false}, func() { must(l.list.Ban(ctx, ip(address(1)))) })
		l.step(map[string]bool{address(2): true, address(3): false, "12.0.0.9": true, "13.0.0.1": false, "ann": true}, func() {
			l.lose()
			for _, change := range []blocklist.Change{ip(address(2)), ip(address(3)), ip("12.0.0.0/24"), user("ann")} {
				must(l.list.Ban(ctx, change))
			}
			must(l.list.Remove(ctx, ip(address(3))))
			must(l.list.Allow(ctx, ip("13.0.0.0/8")))
		})
		l.step(map[string]bool{"13.0.0.2": true, "2001:db8::1": true}, func() {
			l.lose()
			must(l.list.Ban(ctx, ip("13.0.0.2")))
			must(l.list.Ban(ctx, ip("2001:db8::1")))
		})
		l.step(map[string]bool{address(4): true}, func() {
			l.lose()
			must(l.list.Ban(ctx, ip(address(4))))
		})
		l.step(nil, l.lose)
		wantError(t, l.mirror.Status().Err, blocklist.ErrDamaged)
		l.restartOffline()

		must(l.list.Ban(ctx, user("ann")))
		must(l.list.Sync(ctx))
		awaitRevision(t, l.mirror, l.list)
		for value := range l.answers {
			l.answers[value] = value == "ann"
		}
		wantBlocked(t, l.mirror, l.answers)
		l.restartOffline()
		want(t, "the successor's folder", l.file("successor"), "")
	})
}

func TestOnlyAnAllowanceOverridesALostList(t *testing.T) {
	forGatesThatRunOrRestart(t, func(t *testing.T, l *losses) {
		ctx := t.Context()
		banAll := func() {
			for _, value := range []string{address(1), address(2), address(3), address(4), "12.0.0.0/24"} {
				must(l.list.Ban(ctx, ip(value)))
			}
		}
		l.step(map[string]bool{address(1): true, address(2): true, address(3): true, address(4): true, "12.0.0.9": true}, banAll)
		l.step(nil, func() { l.lose(); banAll() })
		l.step(map[string]bool{address(2): false, address(4): false}, func() {
			l.lose()
			must(l.list.Ban(ctx, ip(address(1))))
			must(l.list.Ban(ctx, ip("12.0.0.0/24")))
			must(l.list.Ban(ctx, blocklist.Change{Kind: blocklist.IP, Value: address(3), For: time.Minute}))
			must(l.list.Allow(ctx, ip(address(2))))
			must(l.list.Allow(ctx, ip(address(4))))
		})
		// A removal or an expiry ends only the present list's entry.
		l.step(map[string]bool{address(1): true, "12.0.0.9": true, address(4): true}, func() {
			l.clock.pass(time.Hour)
			for _, value := range []string{address(1), "12.0.0.0/24", address(4)} {
				must(l.list.Remove(ctx, ip(value)))
			}
		})
		l.restartOffline()
		l.step(nil, l.lose)
		l.restartOffline()
	})
}

func TestAFeedDoesNotLiftALostListsBan(t *testing.T) {
	forGatesThatRunOrRestart(t, func(t *testing.T, l *losses) {
		ctx := t.Context()
		l.step(map[string]bool{address(1): true}, func() { must(l.list.Ban(ctx, ip(address(1)))) })
		l.step(map[string]bool{address(2): true}, func() {
			l.lose()
			must(feed(l.list, 1, 10).Commit(ctx))
		})
		l.step(map[string]bool{address(1): true, address(2): false}, func() { must(feed(l.list, 3, 10).Commit(ctx)) })
	})
}

func TestLaterLostListsOutlastADamagedFirstOne(t *testing.T) {
	s, server := alone(t, "")
	ctx := t.Context()
	l := &losses{host: s.newHost(server), list: s.open().List(blocklist.DefaultList), restarts: true, answers: map[string]bool{}}
	l.startGate()
	l.step(nil, func() {})
	l.step(map[string]bool{address(1): true}, func() {
		l.lose()
		must(l.list.Ban(ctx, ip(address(1))))
	})
	l.step(nil, l.lose)
	damage := func() { wantError(t, os.WriteFile(l.file("snapshot"), []byte("junk"), 0o600), nil) }
	l.mirror.Close()
	damage()
	l.restartOffline()
	l.step(nil, damage)
	redistest.Eventually(t, "the loss to be reported", func() bool { return errors.Is(l.mirror.Status().Err, blocklist.ErrDamaged) })
	l.step(nil, l.lose)

	must(l.list.Sync(ctx))
	redistest.Eventually(t, "the lost lists to go", func() bool { return !mirrored(t, l.mirror, address(1)) })
}

func TestLossesOfOneListTakeNoMoreDisk(t *testing.T) {
	s, server := alone(t, "")
	l := &losses{host: s.newHost(server), list: s.open().List(blocklist.DefaultList), restarts: true, answers: map[string]bool{}}
	l.startGate()
	var sizes []int64
	for range 5 {
		l.step(map[string]bool{address(1): true}, func() {
			if len(sizes) > 0 {
				l.lose()
			}
			must(feed(l.list, 0, 1000).Commit(t.Context()))
		})
		l.mirror.Close()
		sizes = append(sizes, l.bytesOnDisk())
	}
	if sizes[4]-sizes[2] > sizes[0]/10 {
		t.Errorf("the folder had %v bytes", sizes)
	}
}

func TestALostListThatComesBackEndsItsSuccessors(t *testing.T) {
	s, server := alone(t, "")
	ctx := t.Context()
	l := &losses{host: s.newHost(server), list: s.open().List(blocklist.DefaultList), answers: map[string]bool{}}
	l.startGate()
	first := l.list
	l.step(map[string]bool{address(1): true}, func() { must(l.list.Ban(ctx, ip(address(1)))) })
	l.step(map[string]bool{address(2): true}, func() {
		s.do("swapdb", 0, 1)
		l.list = s.open().List(blocklist.DefaultList)
		must(l.list.Ban(ctx, ip(address(1))))
		must(l.list.Ban(ctx, ip(address(2))))
	})
	l.step(nil, func() { must(l.list.Remove(ctx, ip(address(1)))) })
	s.do("swapdb", 0, 1)
	awaitRevision(t, l.mirror, first)
	wantBlocked(t, l.mirror, map[string]bool{address(1): true, address(2): false})
}
