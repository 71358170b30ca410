-- Replaces the record of a subscription, if it and the list are those expected.
--
-- KEYS[1,2]  the marker, and the subscriptions
-- ARGV[1-3]  the identity, the settings and the state expected
-- ARGV[4]    the source
-- ARGV[5,6]  the record expected and its successor; '' is none
-- ARGV[7]    the most records
-- Reply      {'ok'}, {'stale'}, {'full'} or {'gone'}

local marker = redis.call('HMGET', KEYS[1], 'identity', 'settings', 'state')
if marker[1] ~= ARGV[1] or marker[2] ~= ARGV[2] or marker[3] ~= ARGV[3] then
  return {'gone'}
end
local record = redis.call('HGET', KEYS[2], ARGV[4]) or ''
if record ~= ARGV[5] and record ~= ARGV[6] then
  return {'stale'}
end
if record == '' and ARGV[6] ~= '' and redis.call('HLEN', KEYS[2]) >= tonumber(ARGV[7]) then
  return {'full'}
end
-- A repeat writes again, so that WAIT has something to confirm.
redis.call('HSET', KEYS[2], ARGV[4], ARGV[6])
if ARGV[6] == '' then
  redis.call('HDEL', KEYS[2], ARGV[4])
end
return {'ok'}
