package redistest

import (
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/redoubt/redoubt/internal/testkit/testproc"
)

const slotCount = 16384

// Cluster is a Redis Cluster whose primaries start with equal ranges of slots.
// It fails over once a primary has been silent for two seconds.
type Cluster struct {
	// Nodes holds the primaries in slot order, then the first one's replicas,
	// then the second one's, and so on.
	Nodes []*Server

	t TB
}

// StartCluster starts a Cluster, and returns once every node serves and knows
// the rest. That takes two seconds, for which Redis keeps a new primary from
// serving. args go to every node, as for Start.
func StartCluster(t TB, primaries, replicasEach int, args ...string) *Cluster {
	t.Helper()
	return startCluster(t, primaries, replicasEach, func(busPort string) *Server {
		return Start(t, append([]string{
			"--cluster-enabled", "yes", "--cluster-port", busPort, "--cluster-node-timeout", "2000",
			"--cluster-allow-replica-migration", "no", "--cluster-replica-validity-factor", "0",
		}, args...)...)
	})
}

func startCluster(t TB, primaries, replicasEach int, startNode func(busPort string) *Server) *Cluster {
	t.Helper()
	testproc.SkipIfShort(t, "a Cluster")
	c := &Cluster{t: t}
	for i := range primaries * (1 + replicasEach) {
		busPort := testproc.ReservePort(t)
		node := startNode(busPort)
		// Distinct epochs and direct introductions spare rounds of gossip.
		node.do("cluster", "set-config-epoch", i+1)
		if i < primaries {
			node.do("cluster", "addslotsrange", i*slotCount/primaries, (i+1)*slotCount/primaries-1)
		}
		for _, earlier := range c.Nodes {
			earlier.do("cluster", "meet", loopback, node.port, busPort)
		}
		c.Nodes = append(c.Nodes, node)
	}

	for i, replica := range c.Nodes[primaries:] {
		primaryID := c.Nodes[i/replicasEach].nodeID()
		Eventually(t, "the node at "+replica.Addr+" to meet its primary", func() bool {
			return replica.admin.ClusterReplicate(ctx, primaryID).Err() == nil
		})
	}
	for i, replica := range c.Nodes[primaries:] {
		replica.awaitStreaming(c.Nodes[i/replicasEach].admin)
	}
	for _, node := range c.Nodes {
		Eventually(t, "the node at "+node.Addr+" to see the whole cluster", func() bool {
			seen := 0
			for _, slots := range node.slotMap() {
				seen += len(slots.Nodes)
			}
			return seen == len(c.Nodes) && strings.Contains(node.admin.ClusterInfo(ctx).Val(), "cluster_state:ok")
		})
	}
	return c
}

// URL returns the cluster's address in the form that --redis takes.
func (c *Cluster) URL() string { return "redis+cluster://" + strings.Join(c.addrs(), ",") }

// Client returns a new client, which honours context deadlines and is closed at
// cleanup.
func (c *Cluster) Client() *redis.ClusterClient {
	client := redis.NewClusterClient(&redis.ClusterOptions{
		Addrs:                    c.addrs(),
		Username:                 c.Nodes[0].user,
		Password:                 c.Nodes[0].password,
		ContextTimeoutEnabled:    true,
		DisableIdentity:          true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	})
	c.t.Cleanup(func() { client.Close() })
	limitArguments(c.t, client)
	return client
}

func (c *Cluster) addrs() []string {
	addrs := make([]string, len(c.Nodes))
	for i, node := range c.Nodes {
		addrs[i] = node.Addr
	}
	return addrs
}

// MoveSlot migrates a slot to the primary Nodes[to], if it is elsewhere. Keys
// move one at a time, so that clients at work meet ASK and TRYAGAIN as well as
// MOVED.
func (c *Cluster) MoveSlot(slot, to int) {
	c.t.Helper()
	target := c.Nodes[to]
	source := c.owner(slot, target)
	if source == nil {
		c.t.Fatalf("redistest: no node holds slot %d", slot)
	}
	if source == target {
		return
	}
	targetID := target.nodeID()
	target.do("cluster", "setslot", slot, "importing", source.nodeID())
	source.do("cluster", "setslot", slot, "migrating", targetID)
	for {
		keys, err := source.admin.ClusterGetKeysInSlot(ctx, slot, 100).Result()
		must(c.t, "list the slot's keys", err)
		if len(keys) == 0 {
			break
		}
		for _, key := range keys {
			migrate := []any{"migrate", loopback, target.port, key, 0, patience.Milliseconds()}
			if target.user != "" {
				migrate = append(migrate, "auth2", target.user, target.password)
			}
			source.do(migrate...)
		}
	}
	target.do("cluster", "setslot", slot, "node", targetID)
	source.do("cluster", "setslot", slot, "node", targetID)
	for _, node := range c.Nodes {
		Eventually(c.t, "the node at "+node.Addr+" to learn of the move", func() bool {
			return !node.running() || c.owner(slot, node) == target
		})
	}
}

// owner returns the primary that holds a slot in the view of the given node,
// or nil if it knows of none.
func (c *Cluster) owner(slot int, viewer *Server) *Server {
	c.t.Helper()
	for _, r := range viewer.slotMap() {
		if r.Start <= slot && slot <= r.End {
			return c.Nodes[slices.Index(c.addrs(), r.Nodes[0].Addr)]
		}
	}
	return nil
}

func (s *Server) slotMap() []redis.ClusterSlot {
	s.t.Helper()
	slots, err := s.admin.ClusterSlots(ctx).Result() //nolint:staticcheck // Deprecated, but it is what clients route by.
	must(s.t, "read the slot map", err)
	return slots
}

func (s *Server) nodeID() string {
	s.t.Helper()
	id, err := s.admin.ClusterMyID(ctx).Result()
	must(s.t, "read a node's id", err)
	return id
}
