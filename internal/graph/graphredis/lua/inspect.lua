-- Reads a hash of the shard's, such as its state.
--
-- KEYS[2]  the hash
-- Reply    {'ok', its fields and values...}

local reply = redis.call('HGETALL', KEYS[2])
table.insert(reply, 1, 'ok')
return reply
