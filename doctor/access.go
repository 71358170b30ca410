package doctor

import (
	"context"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/redoubt/redoubt/internal/base/fault"
)

// access is how to reach the nodes of a set-up.
type access struct {
	// seeds are where to start: Sentinels if there is a masterName, and else servers.
	seeds      []string
	masterName string
	// server and sentinel are options for any address.
	server, sentinel redis.Options
	// database is the one that the caller has selected.
	database int
}

func accessOf(client redis.UniversalClient, sentinel *redis.FailoverOptions) (access, error) {
	if o := sentinel; o != nil {
		a := access{seeds: o.SentinelAddrs, masterName: o.MasterName, database: o.DB}
		if len(a.seeds) == 0 || a.masterName == "" {
			return a, fault.Invalidf("Options.Sentinel needs SentinelAddrs and a MasterName")
		}
		a.sentinel = redis.Options{
			Dialer: o.Dialer, TLSConfig: o.TLSConfig, OnConnect: o.OnConnect, DialTimeout: o.DialTimeout, ReadTimeout: o.ReadTimeout,
			Username: o.SentinelUsername, Password: o.SentinelPassword,
		}
		a.server = a.sentinel
		a.server.Username, a.server.Password, a.server.StreamingCredentialsProvider = o.Username, o.Password, o.StreamingCredentialsProvider
		a.server.CredentialsProvider, a.server.CredentialsProviderContext = o.CredentialsProvider, o.CredentialsProviderContext
		return a, nil
	}
	switch client := client.(type) {
	case *redis.Client:
		o := client.Options()
		if o.Addr == "FailoverClient" { // Its dialer leads to the primary, whatever the address.
			return access{}, fault.Invalidf("a failover client does not reveal its Sentinels; give its options as Options.Sentinel")
		}
		return access{seeds: []string{o.Addr}, database: o.DB, server: redis.Options{
			Dialer: o.Dialer, TLSConfig: o.TLSConfig, OnConnect: o.OnConnect, DialTimeout: o.DialTimeout, ReadTimeout: o.ReadTimeout,
			Username: o.Username, Password: o.Password, StreamingCredentialsProvider: o.StreamingCredentialsProvider,
			CredentialsProvider: o.CredentialsProvider, CredentialsProviderContext: o.CredentialsProviderContext,
		}}, nil
	case *redis.ClusterClient:
		cluster := client.Options()
		if len(cluster.Addrs) == 0 {
			return access{}, fault.Invalidf("the cluster client has no Addrs; give it one node's at least")
		}
		a := access{seeds: cluster.Addrs}
		a.server.Dialer, a.server.TLSConfig, a.server.OnConnect = cluster.Dialer, cluster.TLSConfig, cluster.OnConnect
		a.server.DialTimeout, a.server.ReadTimeout = cluster.DialTimeout, cluster.ReadTimeout
		a.server.Username, a.server.Password, a.server.StreamingCredentialsProvider = cluster.Username, cluster.Password, cluster.StreamingCredentialsProvider
		a.server.CredentialsProvider, a.server.CredentialsProviderContext = cluster.CredentialsProvider, cluster.CredentialsProviderContext
		return a, nil
	default:
		return access{}, fault.Invalidf("a client of type %T cannot be examined; give that of one server, a Sentinel set-up or a Cluster", client)
	}
}

// connect returns a client that tries everything once, so that a dead node costs one wait.
func connect(options redis.Options, addr string) *redis.Client {
	options.Addr, options.Protocol, options.PoolSize = addr, 2, 1
	options.MaxRetries, options.DialerRetries = -1, 1
	options.ContextTimeoutEnabled, options.DisableIdentity = true, true
	options.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	return redis.NewClient(&options)
}

// withoutLogin returns the options of a stranger on the same network.
func withoutLogin(o redis.Options) redis.Options {
	return redis.Options{Dialer: o.Dialer, TLSConfig: o.TLSConfig, DialTimeout: o.DialTimeout, ReadTimeout: o.ReadTimeout}
}

// forKeys returns options under which reading a key does not make it look used to
// the eviction policy, on servers that can.
func (a access) forKeys(database int) redis.Options {
	options := a.server
	options.DB = database
	options.OnConnect = func(ctx context.Context, conn *redis.Conn) error {
		if a.server.OnConnect != nil {
			if err := a.server.OnConnect(ctx, conn); err != nil {
				return err
			}
		}
		_ = conn.Do(ctx, "client", "no-touch", "on").Err() // Redis 7.0 lacks it.
		return nil
	}
	return options
}

// url returns that of a server's database, without a login.
func (a access) url(addr string, database int) string {
	if isSocket(addr) {
		return (&url.URL{Scheme: "unix", Path: addr, RawQuery: "db=" + strconv.Itoa(database)}).String()
	}
	u := url.URL{Scheme: "redis", Host: addr, Path: strconv.Itoa(database)}
	if a.server.TLSConfig != nil {
		u.Scheme = "rediss"
	}
	return u.String()
}

func isSocket(addr string) bool { return strings.HasPrefix(addr, "/") }

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && ip.IsLoopback()
}

const thisMachine = "localhost"

// machineOf tells machines apart as far as addresses can.
func machineOf(addr string) string {
	host, _, err := net.SplitHostPort(addr)
	if err != nil || isLoopback(host) {
		return thisMachine
	}
	return strings.ToLower(host)
}

// addrFrom returns the address of a node that the one at teller has named. To the
// teller, loopback is its own machine, and not ours.
func addrFrom(teller, host, port string) string {
	if host == "" || isLoopback(host) && machineOf(teller) != thisMachine {
		host = machineOf(teller)
	}
	return net.JoinHostPort(host, port)
}
