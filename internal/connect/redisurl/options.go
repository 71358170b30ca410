package redisurl

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/redoubt/redoubt/internal/base/fault"
)

// Options that this package reads itself, and keeps from go-redis.
var (
	tlsOptions           = []string{"tls_ca", "tls_cert", "tls_key", "tls_server_name"}
	sentinelLoginOptions = []string{"sentinel_username", "sentinel_password"}
)

// noMaintenanceNotifications skips a handshake that, like the CLIENT SETINFO
// that DisableIdentity skips, costs a round trip and is often refused.
func noMaintenanceNotifications() *maintnotifications.Config {
	return &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
}

var errReplicaReads = fault.Invalidf("reads must go to primaries, since a replica may lack acknowledged writes; " +
	"remove the options read_only, replica_only, route_randomly and route_by_latency")

func (a *address) serverOptions() (*redis.Options, error) {
	options, err := redis.ParseURL(a.goRedisURL(a.path))
	if err != nil {
		return nil, rejected(err, standalone)
	}
	options.ContextTimeoutEnabled, options.DisableIdentity = true, true
	options.MaintNotificationsConfig = noMaintenanceNotifications()
	return options, a.configureTLS(options.TLSConfig)
}

func (a *address) clusterOptions() (*redis.ClusterOptions, error) {
	if a.path != "" && a.path != "0" {
		return nil, fault.Invalidf("a Cluster has only database 0; remove /%s", a.path)
	}
	options, err := redis.ParseClusterURL(a.goRedisURL(""))
	if err != nil {
		return nil, rejected(err, cluster)
	}
	if options.ReadOnly || options.RouteRandomly || options.RouteByLatency {
		return nil, errReplicaReads
	}
	options.Addrs = append(options.Addrs, a.hosts[1:]...)
	options.ContextTimeoutEnabled, options.DisableIdentity = true, true
	options.MaintNotificationsConfig = noMaintenanceNotifications()
	return options, a.configureTLS(options.TLSConfig)
}

func (a *address) sentinelOptions() (*redis.FailoverOptions, error) {
	master, database, _ := strings.Cut(a.path, "/")
	if master == "" {
		return nil, fault.Invalidf("the master's name is missing; write %s", sentinel.form())
	}
	options, err := redis.ParseFailoverURL(a.goRedisURL(database, sentinelLoginOptions...))
	if err != nil {
		return nil, rejected(err, sentinel)
	}
	if options.ReplicaOnly || options.RouteRandomly || options.RouteByLatency {
		return nil, errReplicaReads
	}
	options.MasterName = master
	options.SentinelAddrs = append(options.SentinelAddrs, a.hosts[1:]...)
	// go-redis takes the URL's login for the sentinels'; here it is the primary's.
	options.Username = cmp.Or(options.SentinelUsername, options.Username)
	options.Password = cmp.Or(options.SentinelPassword, options.Password)
	options.SentinelUsername = a.query.Get("sentinel_username")
	options.SentinelPassword = a.query.Get("sentinel_password")
	options.ContextTimeoutEnabled, options.DisableIdentity = true, true
	return options, a.configureTLS(options.TLSConfig)
}

// goRedisURL spells the address for go-redis's parsers: with its first host
// only, and without the TLS options or those in omit.
func (a *address) goRedisURL(database string, omit ...string) string {
	query := maps.Clone(a.query)
	for _, name := range slices.Concat(tlsOptions, omit) {
		delete(query, name)
	}
	u := url.URL{Scheme: "unix", User: a.user, Path: a.socket, RawQuery: query.Encode()}
	if a.socket == "" {
		u.Scheme, u.Host, u.Path = "redis", a.hosts[0], "/"+database
	}
	if a.secure {
		u.Scheme = "rediss"
	}
	return u.String()
}

// rejected rewords an error from go-redis's parsers, leaving out the URL.
func rejected(err error, t topology) error {
	if quotesURL, ok := errors.AsType[*url.Error](err); ok {
		err = quotesURL.Err
	}
	return fault.Invalidf("%s; write %s[?OPTION=VALUE&...]", strings.TrimPrefix(err.Error(), "redis: "), t.form())
}

// configureTLS applies the TLS options to config, which is nil without TLS.
func (a *address) configureTLS(config *tls.Config) error {
	if config == nil {
		if i := slices.IndexFunc(tlsOptions, a.query.Has); i >= 0 {
			return fault.Invalidf("%s needs TLS; write rediss instead of redis", tlsOptions[i])
		}
		return nil
	}

	// A lone seed lends its name to the whole Cluster, which suits the managed
	// ones. With no name set, each server is checked against its own address.
	if a.topology == sentinel || len(a.hosts) > 1 {
		config.ServerName = ""
	}
	config.ServerName = cmp.Or(a.query.Get("tls_server_name"), config.ServerName)

	if caFile := a.query.Get("tls_ca"); caFile != "" {
		authorities, err := os.ReadFile(caFile)
		if err != nil {
			return fault.Invalidf("tls_ca must name a readable PEM file: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(authorities) {
			return fault.Invalidf("%s holds no certificate; tls_ca must name the authority's PEM file", caFile)
		}
	}
	if certFile, keyFile := a.query.Get("tls_cert"), a.query.Get("tls_key"); certFile != "" || keyFile != "" {
		identity, err := tls.LoadX509KeyPair(certFile, cmp.Or(keyFile, certFile))
		if err != nil {
			return fault.Invalidf("tls_cert and tls_key must name a certificate and its key, as PEM files: %w", err)
		}
		config.Certificates = []tls.Certificate{identity}
	}
	return nil
}
