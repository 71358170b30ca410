package graph

import (
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/files/table"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// Sets names the keys in which another program keeps one list for each user.
type Sets struct {
	// Pattern is their name with {id} in the user's place, such as "following:{id}".
	Pattern string
	// Members is "following" or "followers". If it is empty, the pattern must say which.
	Members string
}

var (
	saysFollowers = regexp.MustCompile(`(?i)follower|followed.?by|fans|subscribers`)
	saysFollowing = regexp.MustCompile(`(?i)following|followee|follows|friends|subscriptions`)
)

func (s Sets) side() (follow.Side, error) {
	switch followers, following := saysFollowers.MatchString(s.Pattern), saysFollowing.MatchString(s.Pattern); {
	case s.Members == "followers", s.Members == "" && followers && !following:
		return follow.Followers, nil
	case s.Members == "following", s.Members == "" && following && !followers:
		return follow.Following, nil
	}
	return 0, fault.Invalidf("cannot tell whose follows the keys %.100q hold; say --members following or --members followers", s.Pattern)
}

var globSpecial = regexp.MustCompile(`[\\*?\[\]]`)

// ReadSets takes the members of another program's sets, or of its sorted sets whose
// scores are Unix times. It changes nothing there. With [ImportOptions.Replace], doing
// it again catches up with unfollows too.
func (im *Import) ReadSets(ctx context.Context, client redis.UniversalClient, sets Sets) error {
	return im.attempt(func() error {
		before, after, found := strings.Cut(sets.Pattern, "{id}")
		if !found || strings.Contains(after, "{id}") {
			return fault.Invalidf("the pattern %.100q needs {id} once, where a key has its user, as in following:{id}", sets.Pattern)
		}
		side, err := sets.side()
		if err != nil {
			return err
		}
		a := adoption{Import: im, side: side, before: before, after: after, input: InputReport{Name: sets.Pattern, Format: "sets"}}
		a.source = &redisx.Client{Redis: client, Patience: im.graph.db.peer.Client.Patience}
		keys, err := a.keys(ctx)
		for some := range slices.Chunk(keys, 100) {
			if err == nil {
				err = a.read(ctx, some)
			}
		}
		if err == nil && a.input.Read == 0 && a.input.Bad > 0 {
			return fault.Invalidf("nothing in %s can be read: %s", sets.Pattern, a.input.Faults[0].Text)
		} else if err == nil && a.input.Read == 0 {
			return fault.Newf(ErrNotFound, "no set or sorted set matches %.100q; check the pattern, and the server", sets.Pattern)
		}
		im.report.Inputs = append(im.report.Inputs, a.input)
		return err
	})
}

type adoption struct {
	*Import
	source        *redisx.Client
	side          follow.Side
	before, after string
	input         InputReport
}

func (a *adoption) keys(ctx context.Context) (keys []string, err error) {
	var mu sync.Mutex
	literal := func(text string) string { return globSpecial.ReplaceAllString(text, `\$0`) }
	err = a.source.Scan(ctx, literal(a.before)+"?*"+literal(a.after), func(_ redis.UniversalClient, some []string) error {
		mu.Lock()
		defer mu.Unlock()
		keys = append(keys, some...)
		return nil
	})
	slices.Sort(keys)
	return slices.Compact(keys), err
}

// read takes the first page of all the keys in one round trip. Few have more.
func (a *adoption) read(ctx context.Context, keys []string) error {
	const page = 1000
	sets, sorted := make([]*redis.ScanCmd, len(keys)), make([]*redis.ScanCmd, len(keys))
	wrongType := func(scan *redis.ScanCmd) bool { return redis.HasErrorPrefix(scan.Err(), "WRONGTYPE") }
	err := a.source.Retry(ctx, func() error {
		pipe := a.source.Redis.Pipeline()
		for i, key := range keys {
			sets[i], sorted[i] = pipe.SScan(ctx, key, 0, "", page), pipe.ZScan(ctx, key, 0, "", page)
		}
		_, _ = pipe.Exec(ctx) // Each command keeps its error.
		for _, scan := range slices.Concat(sets, sorted) {
			if scan.Err() != nil && !wrongType(scan) {
				return scan.Err()
			}
		}
		return nil
	})
	for i := 0; i < len(keys) && err == nil; i++ {
		first, scan, width := sets[i], a.source.Redis.SScan, 1
		if wrongType(first) {
			first, scan, width = sorted[i], a.source.Redis.ZScan, 2
		}
		items, next := first.Val()
		if wrongType(first) {
			a.input.Skipped++
		} else if next != 0 {
			// A cursor means nothing to another server, so a retry starts again.
			err = a.source.Retry(ctx, func() error {
				items = nil
				all := scan(ctx, keys[i], 0, "", page).Iterator()
				for item := range all.Vals(ctx) {
					items = append(items, item)
					if len(items) == width*(MaxImport+1) {
						break // The import refuses so many.
					}
				}
				return all.Err()
			})
		}
		for member := range slices.Chunk(items, width) {
			if err == nil {
				err = a.adopt(keys[i], member[0], member[1:])
			}
		}
	}
	return err
}

func (a *adoption) adopt(key, member string, score []string) error {
	user := key[len(a.before) : len(key)-len(a.after)]
	if len(user) > 2 && user[0] == '{' && user[len(user)-1] == '}' {
		user = user[1 : len(user)-1] // It is the key's hash tag.
	}
	follower, followee := user, member
	if a.side == follow.Followers {
		follower, followee = member, user
	}
	c, err := follow.NewChange(follow.Follow, follower, followee, 0)
	timed := false
	switch {
	case errors.Is(err, follow.ErrSelf):
		a.input.SelfFollows++
		return nil
	case err != nil:
		a.input.Bad++
		if len(a.input.Faults) < table.MaxRemarks {
			a.input.Faults = append(a.input.Faults, Remark{Text: fmt.Sprintf("key %.100q: %v", key, err)})
		}
		return nil
	case len(score) > 0:
		const note = "some scores are not Unix times, so those follows are dated now"
		c.Since, timed = timeOfScore(score[0])
		if !timed && !slices.Contains(a.input.Notes, note) {
			a.input.Notes = append(a.input.Notes, note)
		}
	}
	a.input.Read++
	return a.take(c, timed, false)
}

// timeOfScore takes seconds, milliseconds, microseconds or nanoseconds from 1990 to
// 2105, whose ranges lie far apart.
func timeOfScore(text string) (follow.Seconds, bool) {
	const year1990 = 631_152_000
	score, _ := strconv.ParseFloat(text, 64)
	for range 4 {
		if score >= year1990 && score <= math.MaxUint32 {
			return follow.Seconds(score), true
		}
		score /= 1000
	}
	return 0, false
}
