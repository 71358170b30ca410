package redisx

import (
	"context"
	_ "embed"
	"math"
	"regexp"
	"strconv"
	"time"
)

// demotion is how long a Sentinel that has replaced a primary may take to demote it, once it has connected anew.
const demotion = 15 * time.Second

// census is the voters of a failover client that came without its options, and does not reveal
// its Sentinels. It goes by their connections to the primary.
//
// A primary that is cut off soon forgets its replicas and Sentinels. So their numbers are kept
// in Redis, for a process that starts during the partition.
type census struct {
	key string
	// settled is the age from which a Sentinel's connection shows that it has not replaced the primary.
	settled time.Duration
	// sentinels is the most that are known to have existed.
	sentinels int
}

func (c *census) String() string {
	return "the Sentinels in CLIENT LIST (if a Sentinel or a replica is gone for good, delete " + c.key + " and restart)"
}

func (c *census) poll(ctx context.Context, b ballot) poll {
	p := poll{sound: math.MaxInt, holds: sentinelBacking}
	var found roll
	if b.needed || c.sentinels == 0 { // The list is long on a busy server.
		asked := time.Now()
		clients, err := b.primary.Do(ctx, "client", "list", "type", "normal").Text()
		if err != nil && (!FromRedis(err) || passing(err)) { // Managed services word their refusals as they like.
			return poll{err: err}
		}
		found, p.denial = c.callRoll(clients, asked.Sub(b.since)), err
	}
	replicas, sentinels, err := c.record(ctx, b, found.inTouch)
	if err != nil && !denied(err) {
		return poll{err: err}
	}
	c.sentinels = max(c.sentinels, sentinels, found.inTouch)
	// Connections stay listed for minutes after a partition has begun.
	p.replicas, p.backed = replicas, p.denial == nil && found.backers >= blocking(max(c.sentinels, found.listed))
	return p
}

// roll counts the Sentinels in CLIENT LIST.
type roll struct{ listed, inTouch, backers int }

var sentinelConnection = regexp.MustCompile(` name=sentinel-(\w+)-cmd age=(\d+) idle=(\d+) `)

// callRoll reads the reply to CLIENT LIST, some time after a replica went missing.
func (c *census) callRoll(clients string, missingFor time.Duration) roll {
	listed, inTouch, backers := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, match := range sentinelConnection.FindAllStringSubmatch(clients, -1) {
		id, age, idle := match[1], wholeSeconds(match[2]), wholeSeconds(match[3])
		listed[id] = true
		if idle > sentinelSilence {
			continue
		}
		inTouch[id] = true
		if idle+time.Second < missingFor && age >= c.settled {
			backers[id] = true
		}
	}
	return roll{len(listed), len(inTouch), len(backers)}
}

func wholeSeconds(digits string) time.Duration {
	n, _ := strconv.Atoi(digits)
	return time.Duration(n) * time.Second
}

//go:embed census.lua
var censusSource string

var storeCensus, readCensus = NewScript(Frees, censusSource), NewScript(Reads, censusSource)

// record raises the census to what is connected now, and returns it. What this process only
// remembers stays out, or a census that was deleted would come back as it was.
func (c *census) record(ctx context.Context, b ballot, inTouch int) (replicas, sentinels int, err error) {
	run := func(script *Script, mode string) ([]int64, error) {
		return b.primary.Eval(ctx, script.source, []string{c.key}, b.History, b.former, b.Live+b.silent, inTouch, mode).Int64Slice()
	}
	counts, err := run(storeCensus, "store")
	if FromRedis(err) { // A primary that is cut off often refuses writes.
		counts, err = run(readCensus, "")
	}
	if err != nil {
		return 0, 0, err
	}
	return int(counts[0]), int(counts[1]), nil
}
