package peer

// These keys are how the stores and the watcher, which may be in other processes, tell
// each other of trouble. docs/internals/watcher.md describes them.

// failuresKey is a hash from a process and a chore to the stores for which it keeps failing.
func failuresKey(prefix string) string { return prefix + ":watch:{w}:failures" }

// lossesKey is a hash from such as "store sensors" to the identity that was lost.
func lossesKey(prefix string) string { return prefix + ":watch:{w}:losses" }

// clocksKey is a hash from a machine's boot to how Redis's clock stands to its uptime.
func clocksKey(prefix string) string { return prefix + ":watch:{w}:clocks" }

// censusKey is a hash with how many replicas and Sentinels the primary has had.
func censusKey(prefix string) string { return prefix + ":watch:{w}:census" }
