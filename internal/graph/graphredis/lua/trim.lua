-- Drops an outbox's entries before one. The last always stays, as its position.
--
-- KEYS[2]  the outbox
-- ARGV[2]  the count of the first entry to keep
-- Reply    {'ok'}

local first = redis.call('LINDEX', KEYS[2], 0)
local surplus = first and math.min(ARGV[2] - unpack_from('>I6', first), redis.call('LLEN', KEYS[2]) - 1) or 0
if surplus > 0 then
  redis.call('LTRIM', KEYS[2], surplus, -1)
end
return {'ok'}
