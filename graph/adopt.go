package graph

import (
	"cmp"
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
	"github.com/redoubt/redoubt/internal/files/edgefile"
	"github.com/redoubt/redoubt/internal/files/table"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// Sets names the keys in which another program keeps one list for each user.
type Sets struct {
	// Pattern is their name with {id} in the user's place, such as "following:{id}".
	Pattern string
	// Members is "following" or "followers". If it is empty, the pattern must say which.
	Members string
	// Kind is "follow", "request", "block" or "mute". It may be empty if the pattern speaks of none
	// of the last three. With those, "following" is the edges that the key's user has made.
	Kind string
}

func (s Sets) kind() (follow.Kind, error) {
	if s.Kind == "" && edgefile.MayNotBeFollows(s.Pattern) {
		return 0, fault.Invalidf("the keys %.100q may not hold follows; say what they hold with --kind follow, request, block or mute", s.Pattern)
	}
	kind, err := edgefile.ParseKind(cmp.Or(s.Kind, "follow"))
	if kind == follow.KindPrivate {
		return 0, fault.Invalidf("private accounts cannot be adopted from sets; list them in a file, and import that with --kind private")
	}
	return kind, err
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
		kind, kindErr := sets.kind()
		side, sideErr := sets.side()
		if err := cmp.Or(kindErr, sideErr); err != nil {
			return err
		}
		a := adoption{Import: im, kind: kind, side: side, before: before, after: after, input: InputReport{Name: sets.Pattern, Format: "sets"}}
		a.source = &redisx.Client{Redis: client, Patience: im.graph.db.peer.Client.Patience}
		err := a.readAll(ctx)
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
	kind          follow.Kind
	side          follow.Side
	before, after string
	input         InputReport
}

// readAll may read a key twice, while Redis resizes its table. That only shows in the count.
func (a *adoption) readAll(ctx context.Context) error {
	var mu sync.Mutex
	literal := func(text string) string { return globSpecial.ReplaceAllString(text, `\$0`) }
	return a.source.Scan(ctx, literal(a.before)+"?*"+literal(a.after), func(_ redis.UniversalClient, keys []string) error {
		mu.Lock()
		defer mu.Unlock()
		slices.Sort(keys)
		for some := range slices.Chunk(keys, 100) {
			if err := a.read(ctx, some); err != nil {
				return err
			}
		}
		return nil
	})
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
		switch items, next := first.Val(); {
		case wrongType(first):
			a.input.Skipped++
		case next == 0:
			err = a.takeMembers(keys[i], items, width)
		default:
			err = a.readLong(ctx, keys[i], width, func(cursor uint64) *redis.ScanCmd { return scan(ctx, keys[i], cursor, "", page) })
		}
	}
	return err
}

// readLong starts again after a failure, since a cursor means nothing to another server.
func (a *adoption) readLong(ctx context.Context, key string, width int, scan func(cursor uint64) *redis.ScanCmd) (refusal error) {
	before := a.input
	err := a.source.Retry(ctx, func() error {
		a.input = before
		for cursor := uint64(0); ; {
			items, next, err := scan(cursor).Result()
			if err != nil {
				return err
			}
			refusal, cursor = a.takeMembers(key, items, width), next
			if refusal != nil || next == 0 {
				return nil //nolint:nilerr // Only Redis's errors are for Retry.
			}
		}
	})
	return cmp.Or(refusal, err)
}

// takeMembers takes members that are each followed by a score, if the width is 2.
func (a *adoption) takeMembers(key string, items []string, width int) error {
	for member := range slices.Chunk(items, width) {
		if err := a.takeMember(key, member[0], member[1:]); err != nil {
			return err
		}
	}
	return nil
}

func (a *adoption) takeMember(key, member string, score []string) error {
	user := key[len(a.before) : len(key)-len(a.after)]
	if len(user) > 2 && user[0] == '{' && user[len(user)-1] == '}' {
		user = user[1 : len(user)-1] // It is the key's hash tag.
	}
	follower, followee := user, member
	if a.side == follow.Followers {
		follower, followee = member, user
	}
	e, err := follow.NewEdge(a.kind, follower, followee, 0)
	timed := false
	if err != nil {
		err = fmt.Errorf("key %.100q: %w", key, err)
	} else if len(score) > 0 {
		const note = "some scores are not Unix times, so those follows are dated now"
		e.Since, timed = timeOfScore(score[0])
		if !timed && !slices.Contains(a.input.Notes, note) {
			a.input.Notes = append(a.input.Notes, note)
		}
	}
	return a.adopt(&a.input, 0, e, timed, err)
}

// adopt takes another program's edge, or reports why it could not be read.
func (im *Import) adopt(input *InputReport, line int, e follow.Edge, timed bool, unreadable error) error {
	switch {
	case unreadable == nil:
		input.Read++
		return im.take(follow.Change{Verb: follow.Add, Edge: e}, timed, false)
	case errors.Is(unreadable, follow.ErrSelf):
		input.SelfFollows++
	default:
		input.Bad++
		if len(input.Faults) < table.MaxRemarks {
			input.Faults = append(input.Faults, Remark{Line: line, Text: unreadable.Error()})
		}
	}
	return nil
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
