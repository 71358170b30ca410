-- Reads a hash of the shard's, such as its state.
--
-- KEYS[2]  the hash
-- Reply    {'ok', marker, its fields and values...}

local reply = call('HGETALL', KEYS[2])
table.insert(reply, 1, marker)
table.insert(reply, 1, 'ok')
return reply
