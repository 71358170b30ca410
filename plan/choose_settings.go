package plan

// RedisSetting is a line of redis.conf, and what it is for.
type RedisSetting struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	Why   string `json:"why"`
}

// configure sets Redis up for the design and the loss.
func (c *Choice) configure() {
	set := func(name, value, why string) { c.Settings = append(c.Settings, RedisSetting{name, value, why}) }
	note := func(text string) { c.Notes = append(c.Notes, text) }
	c.Ack = "auto"
	if c.Design == SQLWithCache {
		c.Replicas, c.Ack = 0, "primary"
		set("appendonly", "no", "a cache refills from SQL")
		set("save", `""`, "a snapshot would bring back stale values")
		set("maxmemory-policy", "allkeys-lru", "with maxmemory set, the least used keys make room")
		note("Keep this server for caches: data that lives only in Redis must not be where any key may be evicted.")
		return
	}
	set("maxmemory-policy", "noeviction", "a full server refuses writes, and drops nothing")
	set("save", "3600 1 300 100 60 10000", "snapshots, since a primary that restarts empty empties its replicas")
	switch {
	case c.Loss == Rebuildable:
		c.Ack = "primary"
		set("appendonly", "no", "a crash loses the minutes since the last snapshot")
	case c.Design == RedisWithSQL:
		set("appendonly", "yes", "a restart needs no rebuilding from SQL")
		set("appendfsync", "everysec", "SQL makes good the last second")
		note("For lists and graphs, --authority sql does this, and keeps the two in step.")
	case c.Replicas == 0:
		c.Ack = "disk"
		set("appendonly", "yes", "a crash of the process loses nothing")
		set("appendfsync", "always", "nor does a power cut")
		note("With no replica, a lost machine loses all since the last backup. Take them often, and keep them elsewhere.")
	default:
		set("appendonly", "yes", "a crash of the process loses next to nothing")
		set("appendfsync", "everysec", "a power cut loses a second or two")
		// After a failover a lone replica is the primary, and would then take no write.
		if c.Replicas > 1 {
			set("min-replicas-to-write", "1", "a primary that is cut off stops taking writes")
			set("min-replicas-max-lag", "10", "within this many seconds")
		} else {
			note("Writes wait for the one replica. While it is away, and after a failover, they go on unconfirmed; with two, one is left.")
		}
		note("Replicas copy mistakes too, so also keep backups on another machine.")
	}
	if c.Design == HotAndCold {
		note("For series, --cold-after makes this split; for graphs, --authority sql.")
	}
	if c.Replicas > 0 {
		note("Put replicas on other machines, with three Sentinels or a Cluster to promote one.")
	}
}
