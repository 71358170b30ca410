-- Starts a consumer group at the log's end, unless it exists.
--
-- KEYS[2]    the groups
-- ARGV[2,3]  the group, and the most groups
-- Reply      {'ok'}, or {'crowded'} if there are too many groups

local state = read_marker('entry')
if not state then
  return {'gone'}
end
local stored = redis.call('HGET', KEYS[2], ARGV[2])
if not stored and redis.call('HLEN', KEYS[2]) >= tonumber(ARGV[3]) then
  return {'crowded'}
end
-- A repeat writes too, so that WAIT has something to confirm.
redis.call('HSET', KEYS[2], ARGV[2], stored or cjson.encode({next = state[1] + 1, pending = {}}))
return {'ok'}
