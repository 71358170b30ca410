package faults

import (
	"crypto/sha256"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/internal/testkit/testproc"
)

// setup is a way to run Redis. Each is made from the files in deploy/redis, as they are.
type setup string

const (
	single    setup = "single"
	sentinels setup = "sentinel"
	clustered setup = "cluster"
)

// deployment is a running setup.
type deployment struct {
	t     *testing.T
	nodes []node
	// sentinels and cluster are set in those set-ups.
	sentinels []*redistest.Server
	cluster   *redistest.Cluster
	// network, if set, carries all traffic but the administrator's. sentinelHosts are in it.
	network       *redistest.Network
	sentinelHosts []redistest.Host
	// url has the login of the least-privilege user.
	url string
}

// node is a server, and an administrator's client of it.
type node struct {
	*redistest.Server
	admin *redis.Client
	// announced is the address by which others know it, and host is its place in the network.
	announced string
	host      redistest.Host
}

const login = "redoubt:redoubt-password@"

// shipped returns files of deploy/redis, joined and filled in.
func shipped(values map[string]string, names ...string) (text string) {
	for _, name := range names {
		text += string(must(os.ReadFile(filepath.Join("..", "..", "deploy", "redis", name))))
	}
	return os.Expand(text, func(variable string) string {
		user, form, _ := strings.Cut(strings.ToLower(variable), "_")
		switch form {
		case "password":
			return user + "-password"
		case "password_sha256":
			return fmt.Sprintf("%x", sha256.Sum256([]byte(user+"-password")))
		}
		return values[variable]
	})
}

func deploy(t *testing.T, s setup) *deployment { return deployIn(t, s, nil) }

func deployIn(t *testing.T, s setup, network *redistest.Network) *deployment {
	values := map[string]string{"ACL_FILE": filepath.Join(t.TempDir(), "users.acl"), "MAXMEMORY": "1gb"}
	if err := os.WriteFile(values["ACL_FILE"], []byte(shipped(nil, "users.acl")), 0o600); err != nil {
		t.Fatal(err)
	}
	profile := func(more string, files ...string) redistest.Profile {
		return redistest.Profile{Config: shipped(values, append([]string{"redis.conf"}, files...)...) + more, User: "admin", Password: "admin-password"}
	}
	d := &deployment{t: t, network: network}
	var servers []*redistest.Server
	switch s {
	case single:
		servers = append(servers, profile("").Start(t))
		d.url = "redis://" + login + servers[0].Addr
	case sentinels:
		servers = append(servers, profile("", "replicated.conf").Start(t))
		values["PRIMARY_HOST"], values["PRIMARY_PORT"], _ = net.SplitHostPort(servers[0].Addr)
		for range 2 {
			servers = append(servers, profile("replicaof "+values["PRIMARY_HOST"]+" "+values["PRIMARY_PORT"], "replicated.conf").Start(t))
		}
	case clustered:
		d.cluster = profile("", "replicated.conf", "cluster.conf").StartCluster(t, 3, 2)
		servers = d.cluster.Nodes
	}
	for _, server := range servers {
		d.nodes = append(d.nodes, node{Server: server, admin: server.Client(), announced: server.Addr})
	}
	if network != nil {
		d.relayNodes()
	}
	if s == clustered {
		var addrs []string
		for _, n := range d.nodes {
			addrs = append(addrs, n.announced)
		}
		d.url = "redis+cluster://" + login + strings.Join(addrs, ",")
	}
	if s == sentinels {
		d.awaitHealthy() // A sentinel looks for replicas at once, and then only every ten seconds.
		values["PRIMARY_HOST"], values["PRIMARY_PORT"], _ = net.SplitHostPort(d.nodes[0].announced)
		var addrs []string
		for range 3 {
			addrs = append(addrs, d.startSentinel(redistest.Profile{Config: shipped(values, "sentinel.conf"), Password: "sentinel-password"}))
		}
		d.url = "redis+sentinel://" + login + strings.Join(addrs, ",") + "/redoubt?sentinel_password=sentinel-password"
	}
	d.awaitHealthy()
	return d
}

// startSentinel returns the address that it announces.
func (d *deployment) startSentinel(profile redistest.Profile) string {
	if d.network == nil {
		d.sentinels = append(d.sentinels, profile.StartSentinel(d.t))
		return d.sentinels[len(d.sentinels)-1].Addr
	}
	host, port := d.network.NewHost(), testproc.ReservePort(d.t)
	profile.Config += fmt.Sprintf("\nbind-source-addr %s\nsentinel announce-ip %s\nsentinel announce-port %s", host, loopback, port)
	sentinel := profile.StartSentinel(d.t)
	d.sentinels, d.sentinelHosts = append(d.sentinels, sentinel), append(d.sentinelHosts, host)
	return d.network.Relay(port, host, sentinel.Addr)
}

func (d *deployment) info(n node) map[string]string {
	info, _ := redisx.Info(d.t.Context(), n.admin, "replication") // A dead node has no role.
	return info
}

func (d *deployment) primaries() []node {
	return slices.DeleteFunc(slices.Clone(d.nodes), func(n node) bool { return d.info(n)["role"] != "master" })
}

func (d *deployment) replicasOf(primary node) []node {
	return slices.DeleteFunc(slices.Clone(d.nodes), func(n node) bool {
		info := d.info(n)
		return net.JoinHostPort(info["master_host"], info["master_port"]) != primary.announced || info["master_link_status"] != "up"
	})
}

// awaitHealthy returns once every primary has both its replicas, and could be replaced.
func (d *deployment) awaitHealthy() {
	d.t.Helper()
	redistest.Eventually(d.t, "every primary to have two replicas", func() bool {
		return len(d.nodes) == 1 || !slices.ContainsFunc(d.primaries(), func(p node) bool {
			return len(d.replicasOf(p)) != 2 || d.info(p)["min_slaves_good_slaves"] != "2"
		})
	})
	for _, server := range d.sentinels {
		sentinel := redis.NewSentinelClient(&redis.Options{Addr: server.Addr, Password: "sentinel-password"})
		redistest.Eventually(d.t, "the sentinels to know all", func() bool {
			ctx := d.t.Context()
			primary, replicas := sentinel.Master(ctx, "redoubt").Val(), sentinel.Replicas(ctx, "redoubt").Val()
			return primary["flags"] == "master" && primary["num-other-sentinels"] == "2" && len(replicas) == 2 &&
				!slices.ContainsFunc(replicas, func(r map[string]string) bool { return r["flags"] != "slave" || r["master-link-status"] != "ok" })
		})
		sentinel.Close()
	}
	for _, n := range d.nodes {
		redistest.Eventually(d.t, "the Cluster to know all", func() bool {
			if d.cluster == nil {
				return true
			}
			view := n.admin.ClusterNodes(d.t.Context()).Val()
			return strings.Count(view, "slave") == 6 && !strings.Contains(view, "fail") && strings.Contains(n.admin.ClusterInfo(d.t.Context()).Val(), "cluster_state:ok")
		})
	}
}

func (d *deployment) do(nodes []node, command ...any) {
	d.t.Helper()
	for _, n := range nodes {
		if err := n.admin.Do(d.t.Context(), command...).Err(); err != nil {
			d.t.Fatalf("%v at %s: %v", command, n.Addr, err)
		}
	}
}

// cutLinks keeps replicas from their primary until heal is called. They still answer
// sentinels and the rest of a Cluster, so one of them can be promoted.
func (d *deployment) cutLinks(replicas []node) (heal func()) {
	d.do(replicas, "config", "set", "masterauth", "cut")
	d.do(replicas, "client", "kill", "type", "master")
	return func() { d.do(replicas, "config", "set", "masterauth", "replica-password") }
}

// denials returns the commands and keys that Redoubt's user has been refused.
func (d *deployment) denials() (denied []string) {
	for _, n := range d.nodes {
		// The client's own ACLLog cannot read the reply of Redis 7.0.
		for _, entry := range must(n.admin.Do(d.t.Context(), "acl", "log", 100).Slice()) {
			if fields := entry.(map[any]any); fields["username"] == "redoubt" {
				denied = append(denied, fields["object"].(string))
			}
		}
	}
	slices.Sort(denied)
	return slices.Compact(denied)
}
