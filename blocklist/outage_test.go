package blocklist_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

// host is a machine whose processes reach Redis through a proxy, and keep lists in a folder.
type host struct {
	*site
	proxy *redistest.Proxy
	dir   string
}

func (s *site) newHost(server *redistest.Server) *host {
	return &host{s, redistest.StartProxy(s.t, server.Addr), s.t.TempDir()}
}

func (h *host) start(name string, options blocklist.MirrorOptions, changes ...func(*blocklist.Options)) *blocklist.Mirror {
	options.Dir = h.dir
	return must(h.openBehind(h.proxy, append(changes, impatient)...).List(name).Mirror(h.t.Context(), options))
}

func (h *host) mirror(changes ...func(*blocklist.Options)) *blocklist.Mirror {
	return h.start("bans", blocklist.MirrorOptions{}, changes...)
}

// file returns the path of one of the files of the only list, or nothing.
func (h *host) file(name string) string {
	return strings.Join(must(filepath.Glob(filepath.Join(h.dir, "*", "*", name))), "")
}

// visitorNamed takes an address or a user.
func visitorNamed(value string) blocklist.Visitor {
	if strings.ContainsAny(value, ".:") {
		return visitorOf(blocklist.IP, value)
	}
	return visitorOf(blocklist.User, value)
}

func wantBlocked(t testing.TB, mirror *blocklist.Mirror, answers map[string]bool) {
	t.Helper()
	for value, blocked := range answers {
		want(t, value, mirror.Blocked(t.Context(), visitorNamed(value)), blocked)
	}
	want(t, "when the fallback answered", mirror.Status().FellBack, time.Time{})
}

func user(id string) blocklist.Change { return blocklist.Change{Kind: blocklist.User, Value: id} }

func forEachOnAHost(t *testing.T, variants []variant, test func(*testing.T, *host, *blocklist.List)) {
	t.Parallel()
	for _, v := range variants {
		t.Run(v.name, func(t *testing.T) {
			t.Parallel()
			if v.settings.Structure == blocklist.Bloom {
				v.settings.ErrorRate = 1e-9 // A mirror that cannot ask SQL takes the filter's word.
			}
			server := redistest.Start(t)
			s := newSite(t, server.Client(), v.dialect)
			test(t, s.newHost(server), must(s.open().Create(t.Context(), "bans", v.settings)))
		})
	}
}

func TestAMirrorStartsFromDiskWhileRedisIsDown(t *testing.T) {
	forEachOnAHost(t, variants, func(t *testing.T, h *host, list *blocklist.List) {
		ctx := t.Context()
		must(feed(list, 0, 300).Commit(ctx))
		for _, change := range []blocklist.Change{ip("2001:db8::1"), ip("12.0.0.0/24"), ip("13.0.0.0/24"), user("7"), user("8"), user("ann")} {
			must(list.Ban(ctx, change))
		}
		must(list.Ban(ctx, blocklist.Change{Kind: blocklist.IP, Value: address(500), For: time.Hour}))
		first := h.mirror()
		redistest.Eventually(t, "the snapshot", func() bool { return h.file("confirmed") != "" })
		snapshot := must(os.Stat(h.file("snapshot")))
		want(t, "what others may do with it", snapshot.Mode().Perm()&0o077, 0)

		must(list.Ban(ctx, ip(address(600))))
		must(list.Allow(ctx, ip("12.0.0.0/28")))
		for _, change := range []blocklist.Change{ip(address(2)), ip("13.0.0.0/24"), user("8")} {
			must(list.Remove(ctx, change))
		}
		awaitRevision(t, first, list)
		first.Close()
		want(t, "the snapshot was left alone", os.SameFile(snapshot, must(os.Stat(h.file("snapshot")))), true)

		h.proxy.Cut()
		second := h.mirror(withoutSQL)
		wantBlocked(t, second, map[string]bool{
			address(1): true, address(2): false, address(500): true, address(600): true, "2001:db8::1": true,
			"12.0.0.1": false, "12.0.0.99": true, "13.0.0.1": false, "7": true, "8": false, "ann": true,
		})
		want(t, "the revision", second.Status().Revision, must(list.Info(ctx)).Revision)
		must(list.Ban(ctx, blocklist.Change{Kind: blocklist.IP, Value: address(700)}))
		h.clock.pass(time.Hour)
		if must(list.Info(ctx)).Settings.Structure != blocklist.Bloom {
			wantBlocked(t, second, map[string]bool{address(500): false, address(700): false})
		}
		h.proxy.Restore()
		awaitRevision(t, second, list)
		wantBlocked(t, second, map[string]bool{address(700): true})
	})
}

func TestAMirrorFollowsSQLWhileRedisIsDown(t *testing.T) {
	inSQL := slices.DeleteFunc(slices.Clone(variants), func(v variant) bool { return v.dialect == "" })
	forEachOnAHost(t, inSQL, func(t *testing.T, h *host, list *blocklist.List) {
		ctx := t.Context()
		must(feed(list, 0, 300).Commit(ctx))
		must(list.Ban(ctx, user("7")))
		running := h.mirror()
		h.proxy.Cut()
		h.dir = t.TempDir()
		fresh, writer := h.mirror(), h.openBehind(h.proxy, impatient).List("bans")
		wantBlocked(t, fresh, map[string]bool{address(1): true, address(400): false, "7": true, "8": false})

		expect := func(answers map[string]bool) {
			revision := must(list.Info(ctx)).Revision
			for _, mirror := range []*blocklist.Mirror{running, fresh} {
				redistest.Eventually(t, "the changes in SQL", func() bool { return mirror.Status().Revision == revision })
				wantBlocked(t, mirror, answers)
			}
		}
		must(writer.Ban(ctx, ip("12.0.0.0/24")))
		must(writer.Remove(ctx, user("7")))
		expect(map[string]bool{"12.0.0.1": true, "7": false})
		must(feed(writer, 100, 500).Commit(ctx))
		answers := map[string]bool{address(1): false, address(400): true, "12.0.0.1": true, "7": false}
		expect(answers)

		// Redis comes back without any of that.
		h.proxy.Restore()
		redistest.Eventually(t, "the mirror to meet Redis", func() bool { return strings.Contains(fmt.Sprint(running.Status().Err), "lacks changes") })
		expect(answers)
		h.open(withUpkeep)
		for _, mirror := range []*blocklist.Mirror{running, fresh} {
			awaitRevision(t, mirror, list)
			want(t, "following SQL", mirror.Status().FollowingSQL, false)
		}
		expect(answers)
	})
}

func TestABanThatRedisRefusesIsEnforcedFromSQL(t *testing.T) {
	for _, setting := range []string{"maxmemory", "min-replicas-to-write"} {
		t.Run(setting, func(t *testing.T) {
			s, _ := alone(t, sqlx.SQLite)
			ctx, list := t.Context(), s.create(blocklist.Settings{})
			must(list.Ban(ctx, ip(address(1))))
			running := s.mirror()
			s.do("config", "set", setting, 1)
			wantError(t, must(list.Ban(ctx, ip(address(2)))).Unpublished, blocklist.ErrTryAgain)
			want(t, "the writer's check", blocked(t, list, address(2)), true)
			want(t, "a new process's check", blocked(t, s.list(), address(2)), true)
			mirrors := []*blocklist.Mirror{running, s.mirror()}
			for _, mirror := range mirrors {
				redistest.Eventually(t, "the ban", func() bool { return mirrored(t, mirror, address(2)) })
			}
			must(feed(list, 100, 300).Commit(ctx))
			for _, mirror := range mirrors {
				redistest.Eventually(t, "the import", func() bool { return mirrored(t, mirror, address(200)) })
			}

			s.do("config", "set", setting, 0)
			wantSound(t, list, 202)
			for _, mirror := range mirrors {
				awaitRevision(t, mirror, list)
				wantBlocked(t, mirror, map[string]bool{address(1): true, address(2): true, address(3): false, address(200): true})
			}
		})
	}
}

func TestACopyAgesWhileNoProcessRuns(t *testing.T) {
	s, server := alone(t, "")
	h := s.newHost(server)
	must(s.create(blocklist.Settings{}).Ban(t.Context(), ip(address(1))))
	first := h.mirror()
	h.proxy.Cut()
	redistest.Eventually(t, "the list to age", func() bool { return first.Status().Age > 2*time.Second })
	first.Close()
	strict := h.start("bans", blocklist.MirrorOptions{MaxAge: 2 * time.Second, Fallback: blocklist.DenyAll})
	want(t, "an innocent visitor under the fallback", mirrored(t, strict, address(2)), true)
	want(t, "that was noticed", strict.Status().FellBack.IsZero() || !strings.Contains(s.log.String(), "the fallback answers"), false)
	wantBlocked(t, h.start("bans", blocklist.MirrorOptions{MaxAge: time.Hour, Fallback: blocklist.DenyAll}), map[string]bool{address(1): true, address(2): false})
}

func TestOnlyADropRemovesACopy(t *testing.T) {
	for _, name := range []string{"bans", blocklist.DefaultList} {
		t.Run(name, func(t *testing.T) {
			s, server := alone(t, "")
			ctx, h := t.Context(), s.newHost(server)
			fill := func() {
				must(must(s.open().Create(ctx, name, blocklist.Settings{})).Ban(ctx, ip(address(1))))
				h.start(name, blocklist.MirrorOptions{}).Close()
			}
			wantGone := func(mirror *blocklist.Mirror) {
				redistest.Eventually(t, "the list to go", func() bool { return !mirrored(t, mirror, address(1)) })
				want(t, "missing", mirror.Missing(), name != blocklist.DefaultList)
				mirror.Close()
				h.proxy.Cut()
				defer h.proxy.Restore()
				after := h.start(name, blocklist.MirrorOptions{Fallback: blocklist.AllowAll})
				defer after.Close()
				want(t, "the ban after a restart", mirrored(t, after, address(1)), false)
				want(t, "an empty list after a restart", after.Status().Loaded, name == blocklist.DefaultList)
			}
			fill()
			s.do("flushall")
			mirror := h.start(name, blocklist.MirrorOptions{})
			wantError(t, mirror.Status().Err, blocklist.ErrDamaged)
			wantBlocked(t, mirror, map[string]bool{address(1): true})
			redistest.Eventually(t, "a drop to be refused", func() bool { return strings.Contains(fmt.Sprint(s.open().Drop(ctx, name)), "--force") })
			wantError(t, s.open().ForceDrop(ctx, name), nil)
			wantGone(mirror)

			fill()
			wantError(t, s.open().Drop(ctx, name), nil)
			wantGone(h.start(name, blocklist.MirrorOptions{}))
		})
	}
}

func TestBansAfterALossHoldBesideTheOldOnes(t *testing.T) {
	s, server := alone(t, "")
	ctx, h := t.Context(), s.newHost(server)
	must(s.open().List(blocklist.DefaultList).Ban(ctx, ip(address(1000))))
	h.start(blocklist.DefaultList, blocklist.MirrorOptions{}).Close()
	s.do("flushall")
	mirror, list := h.start(blocklist.DefaultList, blocklist.MirrorOptions{}), s.open().List(blocklist.DefaultList)
	must(list.Ban(ctx, ip(address(2000))))
	must(feed(list, 0, 300).Commit(ctx))
	must(list.Remove(ctx, ip(address(2))))
	redistest.Eventually(t, "the new bans", func() bool { return mirrored(t, mirror, address(1)) && !mirrored(t, mirror, address(2)) })
	wantBlocked(t, mirror, map[string]bool{address(1000): true, address(2000): true})
	wantError(t, mirror.Status().Err, blocklist.ErrDamaged)
	restartDuringAnOutage := func(answers map[string]bool) {
		mirror.Close()
		h.proxy.Cut()
		defer h.proxy.Restore()
		mirror = h.start(blocklist.DefaultList, blocklist.MirrorOptions{})
		wantBlocked(t, mirror, answers)
	}
	restartDuringAnOutage(map[string]bool{address(1000): true, address(2000): true, address(1): true, address(2): false})

	must(list.Sync(ctx))
	must(list.Remove(ctx, ip(address(1))))
	awaitRevision(t, mirror, list)
	accepted := map[string]bool{address(1000): false, address(2000): true, address(1): false}
	wantBlocked(t, mirror, accepted)
	restartDuringAnOutage(accepted)
	want(t, "the second copy", h.file("successor"), "")
}

func TestADropIsSeenInSQLWhileRedisIsDown(t *testing.T) {
	s, server := alone(t, sqlx.SQLite)
	h := s.newHost(server)
	must(s.create(blocklist.Settings{}).Ban(t.Context(), ip(address(1))))
	h.mirror().Close()
	wantError(t, s.open().Drop(t.Context(), "bans"), nil)
	h.proxy.Cut()
	mirror := h.mirror()
	redistest.Eventually(t, "the copy to go", func() bool { return mirror.Missing() && h.file("snapshot") == "" })
}

func TestAListThatTakesAnothersNameInSQLReplacesItWithNoGap(t *testing.T) {
	s, server := alone(t, sqlx.SQLite)
	ctx, h := t.Context(), s.newHost(server)
	must(s.create(blocklist.Settings{}).Ban(ctx, ip(address(1))))
	h.mirror().Close()
	wantError(t, s.open().Drop(ctx, "bans"), nil)
	must(feed(s.create(blocklist.Settings{}), 1, 3).Commit(ctx))
	h.proxy.Cut()
	mirror := h.mirror()
	redistest.Eventually(t, "the new list", func() bool {
		wantBlocked(t, mirror, map[string]bool{address(1): true})
		return mirrored(t, mirror, address(2))
	})
}

func TestProcessesAndPrefixesShareAFolder(t *testing.T) {
	s, server := alone(t, "")
	ctx, h, list := t.Context(), s.newHost(server), s.create(blocklist.Settings{})
	elsewhere := func(o *blocklist.Options) { o.Prefix = "../other" }
	must(s.create(blocklist.Settings{}, elsewhere).Ban(ctx, ip(address(9))))
	first := h.mirror()
	redistest.Eventually(t, "the first to write", func() bool { return h.file("confirmed") != "" })
	second := h.mirror()
	h.mirror(elsewhere).Close()
	must(list.Ban(ctx, ip(address(1))))
	first.Close()
	must(list.Ban(ctx, ip(address(2))))
	// The second never stops, as if it were killed.
	offline := &host{s, redistest.StartProxy(t, server.Addr), h.dir}
	offline.proxy.Cut()
	redistest.Eventually(t, "the second to write", func() bool {
		mirror := offline.mirror()
		defer mirror.Close()
		return mirrored(t, mirror, address(2))
	})
	wantError(t, second.Status().DiskErr, nil)
	wantBlocked(t, offline.mirror(), map[string]bool{address(1): true, address(2): true, address(9): false})
	wantBlocked(t, offline.mirror(elsewhere), map[string]bool{address(1): false, address(9): true})
	want(t, "the saved lists", fmt.Sprint(must(s.open().SavedLists(h.dir))), "[bans]")
}

func TestADamagedCopyIsReportedAndReplaced(t *testing.T) {
	for file, loaded := range map[string]bool{"snapshot": false, "changes": true} {
		t.Run(file, func(t *testing.T) {
			s, server := alone(t, "")
			ctx, h, list := t.Context(), s.newHost(server), s.create(blocklist.Settings{})
			must(list.Ban(ctx, ip(address(1))))
			first := h.mirror()
			redistest.Eventually(t, "the snapshot", func() bool { return h.file("confirmed") != "" })
			must(list.Ban(ctx, ip(address(2))))
			awaitRevision(t, first, list)
			first.Close()
			data := must(os.ReadFile(h.file(file)))
			data[len(data)/2] ^= 1
			wantError(t, os.WriteFile(h.file(file), data, 0o600), nil)

			h.proxy.Cut()
			second := h.mirror()
			wantError(t, second.Status().DiskErr, blocklist.ErrDamaged)
			want(t, "the snapshot was loaded", second.Status().Loaded, loaded)
			want(t, "its ban", mirrored(t, second, address(1)), true)
			h.proxy.Restore()
			redistest.Eventually(t, "a new copy", func() bool { return second.Status().DiskErr == nil })
			h.proxy.Cut()
			wantBlocked(t, h.mirror(), map[string]bool{address(1): true, address(2): true})
		})
	}
}

func TestAFolderThatCannotBeWrittenIsReported(t *testing.T) {
	s, server := alone(t, "")
	h := s.newHost(server)
	h.dir = filepath.Join(h.dir, "file")
	wantError(t, os.WriteFile(h.dir, nil, 0o600), nil)
	must(s.create(blocklist.Settings{}).Ban(t.Context(), ip(address(1))))
	mirror := h.mirror()
	var failure *fs.PathError
	redistest.Eventually(t, "the failure", func() bool { return errors.As(mirror.Status().DiskErr, &failure) })
	wantBlocked(t, mirror, map[string]bool{address(1): true})
}

func TestAListIsAskedDirectlyWhileItLoads(t *testing.T) {
	s, server := alone(t, "")
	h := s.newHost(server)
	must(s.create(blocklist.Settings{}).Ban(t.Context(), ip(address(1))))
	held, release := h.proxy.Hold(having(keyPrefix + "p:"))
	defer release()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	mirror := must(s.openBehind(h.proxy).List("bans").Mirror(ctx, blocklist.MirrorOptions{}))
	<-held
	wantBlocked(t, mirror, map[string]bool{address(1): true, address(2): false})
	want(t, "loaded", mirror.Status().Loaded, false)
	redistest.Eventually(t, "Redis to be told", func() bool { return len(s.keys("mirrors")) == 1 })
	wantError(t, s.open().Drop(t.Context(), "bans"), blocklist.ErrInvalid)
}

func TestAListInUseIsDroppedOnlyByForce(t *testing.T) {
	forBothAuthorities(t, func(t *testing.T, s *site, _ *redistest.Server) {
		ctx, list, own := t.Context(), s.create(blocklist.Settings{}), s.open()
		must(list.Ban(ctx, ip(address(1))))
		use := func() *blocklist.Mirror {
			mirror := must(own.List("bans").Mirror(ctx, blocklist.MirrorOptions{}))
			mirrored(t, mirror, address(1))
			wantError(t, own.Drop(ctx, "bans"), blocklist.ErrInvalid)
			redistest.Eventually(t, "Redis to be told", func() bool { return len(s.keys("mirrors")) == 1 })
			wantError(t, s.open().Drop(ctx, "bans"), blocklist.ErrInvalid)
			return mirror
		}
		s.do("config", "set", "maxmemory", 1)
		mirror := use()
		s.do("config", "set", "maxmemory", 0)
		wantSound(t, list, 1)
		wantError(t, s.open().ForceDrop(ctx, "bans"), nil)
		redistest.Eventually(t, "the mirror to let go", mirror.Missing)
		want(t, "the keys left", fmt.Sprint(s.keys("*")), "["+keyPrefix+"list]")

		for _, end := range []func(*blocklist.Mirror){func(m *blocklist.Mirror) { m.Close() }, func(*blocklist.Mirror) { s.clock.pass(61 * time.Minute) }} {
			s.create(blocklist.Settings{})
			end(use())
			wantError(t, s.open().Drop(ctx, "bans"), nil)
		}
	})
}

func TestAReloadDoesNotForgetThatAListIsInUse(t *testing.T) {
	s, server := alone(t, "")
	ctx, list, proxy := t.Context(), s.create(blocklist.Settings{}), redistest.StartProxy(t, server.Addr)
	own := s.openBehind(proxy)
	mirror := must(own.List("bans").Mirror(ctx, blocklist.MirrorOptions{}))
	held, release := proxy.Hold(having(keyPrefix + "mirrors"))
	defer release()
	mirrored(t, mirror, address(1))
	<-held
	must(feed(list, 0, 300).Commit(ctx))
	awaitRevision(t, mirror, list)
	wantError(t, own.Drop(ctx, "bans"), blocklist.ErrInvalid)
}
