package redisx

import (
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

func TestCheckServers(t *testing.T) {
	evicting := []string{"--maxmemory-policy", "allkeys-lru"}
	noConfig := []string{"--rename-command", "config", ""}
	for name, c := range map[string]struct {
		args          []string
		ack           Ack
		allowEviction bool
		refusal       string
	}{
		"plain":              {},
		"evicts":             {args: evicting, refusal: "--allow-eviction"},
		"allowed to evict":   {args: evicting, allowEviction: true},
		"too few replicas":   {ack: Ack{Replicas: 1}, refusal: "a primary has 0"},
		"syncs every second": {args: []string{"--appendonly", "yes"}, ack: Ack{Disk: true}, refusal: "appendfsync everysec"},
		"syncs every write":  {args: []string{"--appendonly", "yes", "--appendfsync", "always"}, ack: Ack{Disk: true}},
		"hides its settings": {args: noConfig, ack: Ack{Disk: true}, refusal: "disk:vouched"},
		"is vouched for":     {args: noConfig, ack: Ack{Disk: true, DiskVouched: true}},
	} {
		t.Run(name, func(t *testing.T) {
			err := (&Client{Redis: redistest.Start(t, c.args...).Client(), Ack: c.ack}).Check(t.Context(), c.allowEviction)
			if c.refusal == "" {
				must(t, err)
			} else {
				wantFault(t, err, fault.ErrInvalid, c.refusal)
			}
		})
	}
}

func TestCheckRefusesClients(t *testing.T) {
	primary := redistest.Start(t)
	ring := redis.NewRing(&redis.RingOptions{Addrs: map[string]string{"only": primary.Addr}})
	defer ring.Close()
	lagging := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{primary.Addr}, RouteRandomly: true})
	defer lagging.Close()
	for refusal, client := range map[string]redis.UniversalClient{
		"no Redis client":     nil,
		"a Ring":              ring,
		"reads from replicas": lagging,
		"not a primary":       redistest.StartReplica(t, primary.Addr).Client(),
	} {
		wantFault(t, (&Client{Redis: client}).Check(t.Context(), false), fault.ErrInvalid, refusal)
	}
}

func TestCheckRefusesOldServers(t *testing.T) {
	err := new(Client).checkServer(map[string]string{"redis_version": "6.2.14", "role": "master"}, false)
	wantFault(t, err, fault.ErrInvalid, "needs Redis 7.0")
}
