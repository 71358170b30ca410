-- Deletes keys of a graph that is being dropped, and its shard's marker, unless
-- that is another graph's. It has no prelude.
--
-- KEYS     the marker, and the keys
-- ARGV[1]  what the marker starts with, in any format, or '' for any graph's
-- Reply    {'ok'}

local marker = redis.call('GET', KEYS[1])
if not marker or string.sub(marker, 2, #ARGV[1]) == string.sub(ARGV[1], 2) then
  -- A repeat writes too, so that WAIT has something to confirm.
  redis.call('SET', KEYS[1], '')
  redis.call('UNLINK', unpack(KEYS))
end
return {'ok'}
