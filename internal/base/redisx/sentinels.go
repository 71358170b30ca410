package redisx

import (
	"cmp"
	"context"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

const (
	// A Sentinel pings its primary each second. After this long it is out of touch.
	sentinelSilence = 2 * time.Second
	// A primary never learns that it has been cut off, so the Sentinels' backing must be renewed.
	sentinelBacking = time.Second
	// Once enough have backed the primary, the others have this long to object.
	objectionTime = 100 * time.Millisecond
)

// sentinels asks each Sentinel: those in the options, and those that they name.
type sentinels struct {
	options *redis.FailoverOptions
	addrs   []string
}

func (*sentinels) String() string { return "the Sentinels" }

// sentinelView is one Sentinel's answer.
type sentinelView struct {
	id              string
	others          []string
	replicas, sound int
	// epoch is that of its choice of a primary, and chose is set if that is the ballot's.
	epoch        int
	chose, backs bool
	// deposes is set if it leads a failover of the ballot's primary.
	deposes bool
	err     error
}

// poll hears out a Sentinel that may have won an election. Those that voted for it forget
// their doubts when a partition ends, and back the old primary until they are told of the new.
func (s *sentinels) poll(ctx context.Context, b ballot) poll {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	views, pending := make(chan sentinelView), 0
	start := func(addr string) {
		pending++
		go func() {
			select {
			case views <- s.ask(ctx, addr, b):
			case <-ctx.Done():
			}
		}()
	}
	for _, addr := range s.addrs {
		start(addr)
	}
	p, all := poll{holds: sentinelBacking}, 0
	backers := map[string]bool{} // Two addresses may lead to one Sentinel.
	var failure error
	var named []string
	var heard []sentinelView
	for ; pending > 0 && ctx.Err() == nil; pending-- {
		var v sentinelView
		select {
		case v = <-views:
		case <-ctx.Done():
			v.err = ctx.Err()
		}
		if v.err != nil {
			if failure == nil || denied(v.err) { // A refusal says more than a Sentinel that is down.
				failure = v.err
			}
			continue
		}
		heard = append(heard, v)
		for _, addr := range v.others {
			if !slices.Contains(s.addrs, addr) {
				s.addrs = append(s.addrs, addr)
				start(addr)
			}
		}
		named, all = append(named, v.others...), max(all, len(v.others)+1)
		p.replicas, p.sound = max(p.replicas, v.replicas), max(p.sound, v.sound)
		if v.backs {
			backers[v.id] = true
		}
		enough := len(backers) >= blocking(all)
		if enough && !p.backed {
			time.AfterFunc(objectionTime, cancel)
		}
		p.backed = enough
	}
	p.objected = anyObjects(heard)
	p.backed = p.backed && !p.objected
	if all == 0 {
		return poll{err: cmp.Or(failure, ctx.Err(), errNoReply)}
	}
	s.addrs = slices.Compact(slices.Sorted(slices.Values(append(named, s.options.SentinelAddrs...))))
	return p
}

// anyObjects reports whether a Sentinel is replacing the primary, or has done so.
func anyObjects(views []sentinelView) bool {
	epoch := 0
	for _, v := range views {
		if v.chose {
			epoch = max(epoch, v.epoch)
		}
	}
	return slices.ContainsFunc(views, func(v sentinelView) bool { return v.deposes || !v.chose && v.epoch > epoch })
}

func (s *sentinels) ask(ctx context.Context, addr string, b ballot) (v sentinelView) {
	client := s.connect(addr, redis.Options{Username: s.options.SentinelUsername, Password: s.options.SentinelPassword})
	defer client.Close()
	o := s.options
	id := redis.NewStringCmd(ctx, "sentinel", "myid")
	primary := redis.NewMapStringStringCmd(ctx, "sentinel", "master", o.MasterName)
	replicas := redis.NewMapStringStringSliceCmd(ctx, "sentinel", "replicas", o.MasterName)
	others := redis.NewMapStringStringSliceCmd(ctx, "sentinel", "sentinels", o.MasterName)
	pipe, asked := client.Pipeline(), time.Now()
	_ = pipe.BatchProcess(ctx, id, primary, replicas, others) // It only queues.
	if _, err := pipe.Exec(ctx); err != nil {
		return sentinelView{err: err}
	}
	v.id, v.replicas = id.Val(), len(replicas.Val())
	for _, other := range others.Val() {
		v.others = append(v.others, net.JoinHostPort(other["ip"], other["port"]))
	}
	v.deposes = primary.Val()["runid"] == b.runID && strings.Contains(primary.Val()["flags"], "failover_in_progress")
	// The Sentinel that leads a failover lists its choice among the replicas until all others follow that.
	chosen, sound := primary.Val(), 0
	for _, replica := range replicas.Val() {
		switch {
		case strings.Contains(replica["flags"], "promoted"):
			chosen = replica
		case !strings.Contains(replica["flags"], "s_down") && replica["master-link-status"] == "ok":
			sound++
		}
	}
	// Any further flag says that the server is down, or is being replaced. But a Sentinel that has
	// just heard of a new primary takes up to a second to connect, and counts that news as a reply.
	flags := chosen["flags"]
	healthy := flags == "master" || flags == "slave,promoted" || flags == "master,disconnected" && chosen["runid"] == ""
	v.epoch, _ = strconv.Atoi(primary.Val()["config-epoch"])
	v.chose = chosen["runid"] == b.runID || healthy && s.runIDAt(ctx, chosen["ip"], chosen["port"]) == b.runID
	if !healthy || !v.chose {
		return v // It cannot back this primary, so it does not matter what it has yet to notice.
	}
	silence, err := time.ParseDuration(chosen["last-ok-ping-reply"] + "ms")
	v.sound, v.backs = sound, err == nil && silence < sentinelSilence && asked.Add(-silence).After(b.since)
	return v
}

// runIDAt asks a server itself. For up to ten seconds after a failover or a restart, a Sentinel
// does not know its primary's run id.
func (s *sentinels) runIDAt(ctx context.Context, host, port string) string {
	o := s.options
	client := s.connect(net.JoinHostPort(host, port), redis.Options{
		Username: o.Username, Password: o.Password, StreamingCredentialsProvider: o.StreamingCredentialsProvider,
		CredentialsProvider: o.CredentialsProvider, CredentialsProviderContext: o.CredentialsProviderContext,
	})
	defer client.Close()
	id, _ := runID(ctx, client) // An empty one matches no primary.
	return id
}

// connect returns a client that tries everything once. Of the options it takes the login.
func (s *sentinels) connect(addr string, o redis.Options) *redis.Client {
	o.Addr, o.Dialer, o.TLSConfig, o.OnConnect = addr, s.options.Dialer, s.options.TLSConfig, s.options.OnConnect
	o.Protocol, o.PoolSize, o.MaxRetries, o.DialerRetries = 2, 1, -1, 1
	o.ContextTimeoutEnabled, o.DisableIdentity = true, true
	o.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	return redis.NewClient(&o)
}
