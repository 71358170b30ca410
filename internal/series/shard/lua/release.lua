-- Ends the term of a delivery to a consumer group, so that the next member to ask gets it.
--
-- KEYS[2]    the groups
-- ARGV[2,3]  the group, and the delivery's id
-- Reply      {'ok'}

if not read_marker() then
  return {'gone'}
end
local stored = redis.call('HGET', KEYS[2], ARGV[2])
local group = stored and cjson.decode(stored)
if group and group.pending[ARGV[3]] then
  group.pending[ARGV[3]].due = 0
  redis.call('HSET', KEYS[2], ARGV[2], cjson.encode(group))
end
return {'ok'}
