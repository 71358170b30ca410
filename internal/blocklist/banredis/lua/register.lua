-- Adds a name to the set of all lists.
--
-- KEYS[1]  the set
-- ARGV[1]  the name
-- Reply    {'ok'}

-- A repeat writes too, so that WAIT has something to confirm.
redis.call('SREM', KEYS[1], ARGV[1])
redis.call('SADD', KEYS[1], ARGV[1])
return {'ok'}
