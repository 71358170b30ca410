package doctor

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/doctor/internal/handrolled"
	"github.com/redoubt/redoubt/internal/base/amount"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/ops/keyscan"
)

// keyFacts is what a scan kept of the keys, which is bounded however many there are.
type keyFacts struct {
	KeyScan
	// missed has why some keys were not seen, and unsampled why some were not read.
	missed    []nodeGap
	unsampled *gap

	big, ownBig tally
	encodings   encodingFacts
	families    []*handrolled.Family
	// sources has the URL of each database that is not the caller's.
	sources map[int]string
}

type nodeGap struct {
	node *node
	gap  *gap
}

// foundKey is a key, and where it is.
type foundKey struct {
	keyscan.Key
	database
}

// tally counts keys, and keeps the longest few.
type tally struct {
	count   int
	longest []foundKey
}

func (t *tally) add(key foundKey) {
	const kept = 5
	if slices.ContainsFunc(t.longest, func(k foundKey) bool { return k.Name == key.Name && k.database == key.database }) {
		return
	}
	t.count, t.longest = t.count+1, append(t.longest, key)
	slices.SortFunc(t.longest, func(a, b foundKey) int { return cmp.Or(cmp.Compare(b.Length, a.Length), cmp.Compare(a.Name, b.Name)) })
	t.longest = t.longest[:min(len(t.longest), kept)]
}

// database is one of a primary's.
type database struct {
	node  *node
	index int
}

// keyScanner gathers keyFacts, from one primary at a time.
type keyScanner struct {
	keyFacts
	options Options
	access  access
	census  *handrolled.Census
	clients map[clientKey]*redis.Client
}

type clientKey struct {
	addr     string
	database int
}

func scanKeys(ctx context.Context, a access, f *facts, options Options) *keyFacts {
	now := time.Now()
	if n := f.servers[0]; n.info.has("server_time_usec") {
		now = n.now()
	}
	s := &keyScanner{options: options, access: a, census: handrolled.NewCensus(now), clients: map[clientKey]*redis.Client{}}
	s.encodings.justPast, s.sources = map[string]*tally{}, map[int]string{}
	defer func() {
		for client := range maps.Values(s.clients) {
			client.Close()
		}
	}()

	databases, sizes := s.listDatabases(f)
	for i, db := range databases {
		// Each gets its share, so that a partial scan is a fair sample.
		limit := int64(options.MaxKeys)
		if s.Total > limit {
			limit = int64(float64(limit) * float64(sizes[i]) / float64(s.Total))
		}
		if g := s.scan(ctx, db, limit); g != nil {
			s.missed = append(s.missed, nodeGap{db.node, g})
		}
	}
	s.Complete = len(s.missed) == 0 && f.hidden == nil
	s.sampleFamilies(ctx)
	return &s.keyFacts
}

// listDatabases returns those that have keys, and how many.
func (s *keyScanner) listDatabases(f *facts) (databases []database, sizes []int64) {
	for _, n := range f.primaries() {
		if n.info.gap != nil {
			s.missed = append(s.missed, nodeGap{n, n.info.gap})
			if n.failure == nil {
				databases, sizes = append(databases, database{n, s.access.database}), append(sizes, 0)
			}
		}
		for _, name := range slices.Sorted(maps.Keys(n.info.values)) {
			if index, err := strconv.Atoi(strings.TrimPrefix(name, "db")); err == nil {
				keys := subfields(n.info.text(name)).number("keys")
				databases, sizes, s.Total = append(databases, database{n, index}), append(sizes, keys), s.Total+keys
				if index != s.access.database {
					s.sources[index] = s.access.url(n.addr, index)
				}
			}
		}
	}
	return databases, sizes
}

func (s *keyScanner) client(addr string, database int) *redis.Client {
	key := clientKey{addr, database}
	if s.clients[key] == nil {
		s.clients[key] = connect(s.access.forKeys(database), addr)
	}
	return s.clients[key]
}

// scan returns nil if it saw all of a database.
func (s *keyScanner) scan(ctx context.Context, db database, limit int64) (missed *gap) {
	client := s.client(db.node.addr, db.index)
	scanner := keyscan.Scanner{Node: client, Rate: s.options.Rate}
	for cursor, seen := uint64(0), int64(0); ; {
		page, err := scanner.Step(ctx, cursor)
		if err != nil {
			return gapOf("SCAN", err)
		}
		if page.Denied > 0 {
			missed = &gap{"this user may not measure some of the keys", "Run the doctor as a user with %R~* and +@read."}
		}
		s.note(ctx, client, db, page.Keys)
		seen += int64(len(page.Keys) + page.Denied)
		s.Scanned += int64(len(page.Keys))
		if s.options.Progress != nil {
			s.options.Progress(s.Scanned)
		}
		cursor = page.Next
		if cursor == 0 {
			return missed
		} else if seen >= limit {
			return &gap{"the scan stopped at its limit of " + amount.Of(s.options.MaxKeys, "key"), "Raise --max-keys (Options.MaxKeys)."}
		}
	}
}

// underAnyPrefix matches the series keys of a Redoubt that has a prefix of its own.
var underAnyPrefix = regexp.MustCompile(`:ts:[^:]+:\{[^{}]+\}:(log$|slice:\d+:|point:-?\d+:|series:)`)

func (s *keyScanner) note(ctx context.Context, client *redis.Client, db database, keys []keyscan.Key) {
	var others []foundKey
	for _, key := range keys {
		found := foundKey{key, db}
		if strings.HasPrefix(key.Name, s.options.Prefix+":") || underAnyPrefix.MatchString(key.Name) {
			if isBig(key) {
				s.ownBig.add(found)
			}
			continue
		}
		s.census.Add(db.node.addr, db.index, key)
		if isBig(key) {
			s.big.add(found)
		} else {
			others = append(others, found)
		}
	}
	s.encodings.note(ctx, client, others)
}

func (s *keyScanner) sampleFamilies(ctx context.Context) {
	families, all := s.census.Families()
	s.families = families
	if !all {
		s.unsampled = &gap{"there were too many patterns of keys to sample them all", "Try series adopt --dry-run on the patterns that you suspect."}
	}
	pacer := redisx.NewPacer(s.options.Rate)
	for _, family := range families {
		err := family.Sample(ctx, func(addr string) *redis.Client { return s.client(addr, family.Database) }, pacer)
		s.unsampled = cmp.Or(s.unsampled, gapOf("reading a sample", err))
	}
}
