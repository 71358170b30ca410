-- Reads a list's subscriptions, if the list is the one expected.
--
-- KEYS[1,2]  the marker, and the subscriptions
-- ARGV[1-3]  the identity, the settings and the state expected
-- Reply      {'gone'}, or {'ok', source, record, ...}

local marker = redis.call('HMGET', KEYS[1], 'identity', 'settings', 'state')
if marker[1] ~= ARGV[1] or marker[2] ~= ARGV[2] or marker[3] ~= ARGV[3] then
  return {'gone'}
end
return {'ok', unpack(redis.call('HGETALL', KEYS[2]))}
