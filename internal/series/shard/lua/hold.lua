-- Keeps sweeps from removing points while history is copied in, or lets them again.
--
-- KEYS[2]    the holds, from a holder's name to when its hold lapses
-- ARGV[2,3]  the holder, and that time; 0 ends its hold
-- ARGV[4]    the time now
-- Reply      {'ok'}

if not read_marker() then
  return {'gone'}
end
redis.call('HSET', KEYS[2], ARGV[2], ARGV[3])
local holds, latest = redis.call('HGETALL', KEYS[2]), '0'
for i = 1, #holds, 2 do
  if tonumber(holds[i + 1]) <= tonumber(ARGV[4]) then
    redis.call('HDEL', KEYS[2], holds[i])
  elseif tonumber(holds[i + 1]) > tonumber(latest) then
    latest = holds[i + 1]
  end
end
redis.call('HSET', marker, 'hold', latest)
return {'ok'}
