package pointfile

// cache spares building an ID for every point. It starts afresh when full, so
// a file of ever new series cannot grow it.
type cache[V any] struct {
	entries map[string]V
	bytes   int
}

func (c *cache[V]) get(key []byte) (V, bool) {
	v, ok := c.entries[string(key)]
	return v, ok
}

func (c *cache[V]) put(key []byte, v V) {
	const maxBytes, entryBytes = 64 << 20, 128
	if c.entries == nil || c.bytes > maxBytes {
		c.entries, c.bytes = map[string]V{}, 0
	}
	c.entries[string(key)] = v
	c.charge(len(key) + entryBytes)
}

// charge accounts for memory that a value refers to.
func (c *cache[V]) charge(bytes int) { c.bytes += bytes }
