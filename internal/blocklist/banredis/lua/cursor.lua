-- Replaces the cursor of a ledger's reader, unless it has changed since it was read.
--
-- KEYS[1]  the ledger's head. Without it the list has been dropped, and nothing is stored
-- KEYS[2]  the cursors. Once there are 10,000, a few make room
-- ARGV     the reader's id, the cursor as it was read, and the new one
-- Reply    {'ok'} or {'stale'}

local held = redis.call('HGET', KEYS[2], ARGV[1]) or ''
if held ~= ARGV[2] or redis.call('EXISTS', KEYS[1]) == 0 then
  return {'stale'}
end
if held == '' and redis.call('HLEN', KEYS[2]) >= 10000 then
  local some = redis.call('HSCAN', KEYS[2], tonumber(ARGV[1]:sub(1, 6), 16), 'COUNT', 2)[2]
  for i = 1, #some, 2 do
    redis.call('HDEL', KEYS[2], some[i])
  end
end
redis.call('HSET', KEYS[2], ARGV[1], ARGV[3])
return {'ok'}
