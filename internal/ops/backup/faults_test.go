package backup_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/ops/backup"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/internal/testkit/testproc"
	"github.com/redoubt/redoubt/series"
)

func (s *site) keyCount() int64 { return must(s.Redis.DBSize(s.Context()).Result()) }

func TestDamagedBackupRestoresNothing(t *testing.T) {
	s := start(t)
	s.fillSmall()
	s.take(0) // A damaged one must not be passed over for this.
	id := s.take(0).ID
	s.flushAll()
	files := must(filepath.Glob(filepath.Join(s.shelf, id, "*")))
	equal(s, len(files), 5)
	for _, path := range files {
		whole := must(os.ReadFile(path))
		flipped := []byte(string(whole))
		flipped[len(whole)/2] ^= 1
		for _, data := range [][]byte{flipped, whole[:len(whole)-1], {}, nil} {
			s.check(os.WriteFile(path, data, 0o600))
			if data == nil {
				s.check(os.Remove(path))
			}
			request := backup.Request{}
			if data == nil && strings.HasSuffix(path, ".json") {
				request.Backup = id // It now looks like one that was killed.
			}
			_, err := s.service().Restore(t.Context(), request)
			s.refused(err, fault.ErrDamaged, id)
			_, err = s.Shelf.Verify(t.Context(), id, "rd", func(string, int64, int64) {})
			s.refused(err, fault.ErrDamaged, id)
			equal(s, s.keyCount(), 0)
		}
		s.check(os.WriteFile(path, whole, 0o600))
	}
	s.check(os.Remove(files[0]))
	equal(s, must(s.Shelf.List(t.Context())).Backups[0].State, backup.Damaged)
	equal(s, actions(s.restore(backup.Request{Only: []backup.Name{{Kind: backup.Series, Name: "one"}}})), "created")
}

// editManifest replaces text in a backup's manifest, as another version might have written it.
func (s *site) editManifest(id, old, next string) {
	path := filepath.Join(s.shelf, id, "manifest")
	edited := []byte(strings.Replace(string(must(os.ReadFile(path+".json"))), old, next, 1))
	s.check(os.WriteFile(path+".json", edited, 0o600))
	s.check(os.WriteFile(path+".sha256", fmt.Appendf(nil, "%x  manifest.json\n", sha256.Sum256(edited)), 0o600))
}

func TestWhatThisVersionOrServerCannotHoldIsRefused(t *testing.T) {
	s := start(t)
	s.fillSmall()
	want, id := s.content(), s.take(0).ID
	s.flushAll()
	for _, edit := range [][2]string{{`"format": 2`, `"format": 3`}, {`"max_following"`, `"min_following"`}, {`"kind": "graph"`, `"kind": "queue"`}} {
		s.editManifest(id, edit[0], edit[1])
		_, err := s.service().Restore(t.Context(), backup.Request{})
		s.refused(err, fault.ErrDamaged, "upgrade")
		s.editManifest(id, edit[1], edit[0])
	}
	s.editManifest(id, `"packed"`, `"module"`)
	_, err := s.service().Restore(t.Context(), backup.Request{})
	s.refused(err, fault.ErrInvalid, "--repack")
	equal(s, s.keyCount(), 0)
	s.restore(backup.Request{Repack: true})
	equal(s, s.content(), want)
}

func TestDamageInRedisOrTheColdTierLeavesAPartialBackupOfTheRest(t *testing.T) {
	unlink := func(pattern string) func(*site) {
		return func(s *site) {
			s.check(s.Redis.Unlink(s.Context(), must(s.Redis.Keys(s.Context(), pattern).Result())...).Err())
		}
	}
	for name, harm := range map[string]func(*site){
		"a shard's marker": unlink("rd:ts:one:*:shard"),
		"a manifest":       unlink("rd:ts:one:*:p:0"),
		"a page's blocks":  unlink("rd:ts:aging:*:p:0:*"),
		"a rollup block":   unlink("rd:ts:aging:*:s:1:*"),
		"a list's page":    unlink("rd:block:{one}:p:1"),
		"a graph's marker": unlink("rd:g:one:*.marker"),
		"a graph's bucket": unlink("rd:g:one:*}u1"),
		"a user's head":    unlink("rd:g:one:*}h*"),
		"a user's pieces":  unlink("rd:g:one:*}p*"),
		"a cold file": func(s *site) {
			s.check(s.Objects.List(s.Context(), "rd/series/aging/", func(name string, _ int64) error {
				if strings.HasSuffix(name, ".cold") {
					return s.Objects.Delete(s.Context(), name)
				}
				return nil
			}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t)
			s.fillSmall()
			settings := aging
			if name == "a rollup block" {
				settings.Layout = series.SortedSets // In a page, one this small would have no key.
			}
			s.fillAging("aging", settings)
			s.importStar(s.graphs.Graph("one"), "hub", 100)
			harm(s)
			taken, err := s.service().Take(t.Context(), 0)
			s.refused(err, fault.ErrDamaged, "is partial")
			equal(s, s.states(), "partial")
			equal(s, [2]int{len(taken.Stores), len(taken.Missing)}, [2]int{3, 1})
			equal(s, must(backup.LastOutcome(t.Context(), s.Redis, "rd")).Error, err.Error())
		})
	}
}

func TestRestoreOverwritesNothingUnlessTold(t *testing.T) {
	s := start(t)
	ctx := t.Context()
	s.fillSmall()
	store := s.fillAging("aging", aging)
	saved := s.content()
	s.take(0)
	s.check(s.lists.Drop(ctx, "one"))
	s.importBans(must(s.lists.Create(ctx, "one", blocklist.Settings{PlainSets: true})), "other", 100, 900)
	s.check(s.series.Drop(ctx, "one"))
	s.write(store, 6, time.Minute, time.Second)
	must(s.graphs.Graph("one").Follow(ctx, "late", "hub"))
	later := s.content()

	_, err := s.service().Restore(ctx, backup.Request{})
	s.refused(err, fault.ErrConflict, "already has list one, graph one, store aging;")
	equal(s, actions(s.restore(backup.Request{Overwrite: true, DryRun: true})), "overwritten overwritten overwritten created")
	_, err = s.service().Restore(ctx, backup.Request{Only: []backup.Name{{Kind: backup.Graph, Name: "aging"}}})
	s.refused(err, fault.ErrNotFound, "has no graph aging")
	equal(s, s.content(), later)

	s.restore(backup.Request{Only: []backup.Name{{Kind: backup.Series, Name: "one"}}})
	later["store one"] = saved["store one"]
	equal(s, s.content(), later)
	s.restore(backup.Request{Overwrite: true})
	equal(s, s.content(), saved)
	equal(s, must(s.Redis.Keys(ctx, "rd:block:{one}:[pu]*").Result()), []string{"rd:block:{one}:p:1"})
	markers := 0
	s.check(s.Objects.List(ctx, "rd/", func(name string, _ int64) error { markers += strings.Count(name, "marker"); return nil }))
	equal(s, markers, 1)

	// What it restored is in the way too, as are keys that have lost their settings.
	_, err = s.service().Restore(ctx, backup.Request{})
	s.refused(err, fault.ErrConflict, "list one, graph one, store aging, store one;")
	s.check(s.Redis.Del(ctx, "rd:ts:{stores}", "rd:g:{graphs}").Err())
	_, err = s.service().Restore(ctx, backup.Request{})
	s.refused(err, fault.ErrConflict, "list one, graph one, store aging, store one;")
	s.restore(backup.Request{Overwrite: true})
	equal(s, s.content(), saved)
}

func TestRestoreStoppedAtAnyCallIsRefusedAndGoesOn(t *testing.T) {
	s := start(t)
	s.fillSmall()
	want := s.content()
	s.take(0)
	readers := map[string]func(*site, string) ([]string, error){"store one": (*site).readStore, "list one": (*site).readList, "graph one": (*site).readGraph}
	refusals := 0
	for stopAt := int64(1); ; stopAt += int64(testproc.Stride()) {
		s.flushAll()
		ctx, stop := context.WithCancel(t.Context())
		var calls atomic.Int64
		_, err := s.spied(func(command string) error {
			if strings.HasPrefix(command, "eval") && !strings.Contains(command, ":backup:") && calls.Add(1) >= stopAt {
				stop()
				return ctx.Err()
			}
			return nil
		}).Restore(ctx, backup.Request{})
		stop()
		if err == nil {
			break
		}
		fresh, whole := s.elsewhere(s.Redis), 0
		for name, read := range readers {
			if got, err := read(fresh, "one"); err == nil {
				equal(s, got, want[name])
				whole++
			} else if !errors.Is(err, fault.ErrNotFound) {
				s.refused(err, fault.ErrTryAgain, name+" is being restored")
				_, err = s.service().Take(t.Context(), 0)
				s.refused(err, fault.ErrTryAgain, "is being restored")
				refusals++
			}
		}
		equal(s, strings.Count(actions(s.restore(backup.Request{})), "kept"), whole)
		equal(s, s.content(), want)
	}
	equal(s, refusals > 20/testproc.Stride(), true)
}

func TestRepeatOfAStoppedOverwriteSparesWhatIsDone(t *testing.T) {
	s := start(t)
	s.fillSmall()
	id := s.take(0).ID
	s.restore(backup.Request{Overwrite: true})
	must(s.graphs.Graph("one").Follow(t.Context(), "before", "hub"))
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	_, err := s.spied(func(command string) error {
		if strings.Contains(command, "rd:g:{graphs}") && strings.Contains(command, "restoring") {
			stop()
			return ctx.Err()
		}
		return nil
	}).Restore(ctx, backup.Request{Overwrite: true})
	s.refused(err, context.Canceled, "the restore of backup "+id+" is unfinished")

	s.importBans(s.lists.List("one"), "since", 100, 1)
	s.take(0)
	_, err = s.service().Restore(t.Context(), backup.Request{Overwrite: true})
	s.refused(err, fault.ErrConflict, "a restore of backup "+id+" was cut short")
	request, since := backup.Request{Backup: id, Overwrite: true}, blocklist.Visitor{User: "100"}
	equal(s, actions(s.restore(request)), "kept overwritten overwritten")
	equal(s, must(s.lists.List("one").Blocked(t.Context(), since)), true)
	equal(s, must(s.graphs.Graph("one").Counts(t.Context(), "hub")).Followers, 5)
	equal(s, actions(s.restore(request)), "overwritten overwritten overwritten")
	equal(s, must(s.lists.List("one").Blocked(t.Context(), since)), false)
}

func TestUnfinishedStoresTakeNoWritesAndCanBeDropped(t *testing.T) {
	s := start(t)
	ctx := t.Context()
	write := func(s *site) []error {
		_, banned := s.lists.List("default").Ban(ctx, blocklist.Change{Kind: blocklist.User, Value: "7"})
		_, followed := s.graphs.Graph("default").Apply(ctx, graph.Change{Follower: "a", Followee: "b"})
		return []error{banned, followed, s.series.Store("default").Write(ctx, []series.Sample{{Series: sensor(0), Time: series.At(epoch)}})}
	}
	s.check(errors.Join(write(s)...))
	s.take(0)
	s.flushAll()
	_, err := s.spied(func(command string) error {
		if strings.Contains(command, `"weight"`) {
			return s.Redis.ConfigSet(ctx, "maxmemory", "1").Err()
		}
		return nil
	}).Restore(ctx, backup.Request{})
	s.refused(err, fault.ErrTryAgain, "maxmemory")
	s.check(s.Redis.ConfigSet(ctx, "maxmemory", "0").Err())
	for _, err := range append(write(s), write(s.elsewhere(s.Redis))...) {
		s.refused(err, fault.ErrTryAgain, "default is being restored")
	}
	s.check(errors.Join(s.series.Drop(ctx, "default"), s.lists.Drop(ctx, "default"), s.graphs.Drop(ctx, "default")))
	s.check(errors.Join(write(s)...))
}

func TestFullRedisIsBackedUpOnSchedule(t *testing.T) {
	s := start(t)
	s.fillSmall()
	want := s.content()
	s.check(s.Redis.ConfigSet(t.Context(), "maxmemory", "1").Err())
	s.check(s.tick())
	equal(s, s.outcome().LastGood.IsZero(), false)
	s.check(s.Redis.ConfigSet(t.Context(), "maxmemory", "0").Err())
	s.flushAll()
	s.restore(backup.Request{})
	equal(s, s.content(), want)
}

func TestMirrorKeepsItsListWhileThatIsOverwritten(t *testing.T) {
	s := start(t)
	ctx := t.Context()
	s.fillSmall()
	s.take(0)
	s.importBans(s.lists.List("one"), "later", 100, 1)
	mirror := must(s.lists.List("one").Mirror(ctx, blocklist.MirrorOptions{}))
	saved, later := blocklist.Visitor{User: "7"}, blocklist.Visitor{User: "100"}
	var once sync.Once
	must(s.spied(func(command string) error {
		if strings.Contains(command, `"weight"`) {
			once.Do(func() {
				redistest.Eventually(t, "the mirror to notice", func() bool { return mirror.Status().Err != nil })
				equal(s, mirror.Blocked(ctx, saved) && mirror.Blocked(ctx, later), true)
			})
		}
		return nil
	}).Restore(ctx, backup.Request{Overwrite: true}))
	redistest.Eventually(t, "the mirror to go back to the backup", func() bool { return !mirror.Blocked(ctx, later) })
	equal(s, mirror.Blocked(ctx, saved), true)
}

func TestRestoreNoticesARestartThatTookWritesBack(t *testing.T) {
	s := start(t)
	ctx := t.Context()
	s.fillSmall()
	s.take(0)
	s.flushAll()
	var restarted atomic.Bool
	_, err := s.spied(func(command string) error {
		if strings.Contains(command, `"weight"`) && !restarted.Swap(true) {
			s.check(s.Redis.Save(ctx).Err())
			s.server.Restart()
		}
		return nil
	}).Restore(ctx, backup.Request{})
	s.refused(err, fault.ErrTryAgain, "restarted or failed over")
}

func TestKilledBackupIsNeverUsedAndIsRemovedLater(t *testing.T) {
	s := start(t)
	s.fillSmall()
	good, arriving := s.take(0).ID, s.take(0).ID
	s.check(os.Remove(filepath.Join(s.shelf, arriving, "manifest.json")))
	// What a kill would leave is what is there half way.
	s.wait(time.Millisecond)
	remains := t.TempDir()
	killed := must(s.takeAround(func() { s.check(os.CopyFS(remains, os.DirFS(s.shelf))) }, "rd:g:one:")).ID
	s.check(os.RemoveAll(filepath.Join(s.shelf, killed)))
	s.check(os.Rename(filepath.Join(remains, killed), filepath.Join(s.shelf, killed)))
	stranger := filepath.Join(s.shelf, "2020-notes", "manifest.json")
	s.check(errors.Join(os.Mkdir(filepath.Dir(stranger), 0o700), os.WriteFile(stranger, nil, 0o600)))
	equal(s, must(s.Shelf.List(t.Context())).Backups[0].State, backup.Unfinished)
	equal(s, s.restore(backup.Request{Overwrite: true}).Backup, good)

	equal(s, s.take(1).Removed, nil) // It may still be running.
	s.wait(25 * time.Hour)
	equal(s, s.take(0).Removed, []string{killed})
	_, err := os.Stat(filepath.Join(s.shelf, killed))
	s.refused(err, fs.ErrNotExist, "")
	must(os.Stat(stranger))
}
