-- Removes a consumer group.
--
-- KEYS[2]  the groups
-- ARGV[2]  the group
-- Reply    {'ok', '1' if there was one or else '0'}

if not read_marker() then
  return {'gone'}
end
-- A repeat writes too, so that WAIT has something to confirm.
local added = redis.call('HSET', KEYS[2], ARGV[2], '')
redis.call('HDEL', KEYS[2], ARGV[2])
return {'ok', digits(1 - added)}
