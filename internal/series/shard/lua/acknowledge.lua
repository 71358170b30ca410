-- Ends a delivery to a consumer group, if it is still pending.
--
-- KEYS[2]    the groups
-- ARGV[2,3]  the group, and the delivery's id
-- Reply      {'ok'}

if not read_marker() then
  return {'gone'}
end
local stored = redis.call('HGET', KEYS[2], ARGV[2])
if stored then
  local group = cjson.decode(stored)
  group.pending[ARGV[3]] = nil
  redis.call('HSET', KEYS[2], ARGV[2], cjson.encode(group))
end
return {'ok'}
