-- Replaces a store's record in the registry, if it is the one expected.
--
-- KEYS[1,2]  the registry, and the list of dropped stores
-- ARGV[1]    the store's name
-- ARGV[2,3]  the record expected and its successor; '' is none
-- ARGV[4]    an identity to list as dropped, or ''
-- Reply      {the record now}

local record = redis.call('HGET', KEYS[1], ARGV[1]) or ''
-- A repeat writes again, so that WAIT has something to confirm.
if record ~= ARGV[2] and record ~= ARGV[3] then
  return {record}
end
redis.call('HSET', KEYS[1], ARGV[1], ARGV[3])
if ARGV[3] == '' then
  redis.call('HDEL', KEYS[1], ARGV[1])
end
if ARGV[4] ~= '' then
  redis.call('LPUSH', KEYS[2], ARGV[4])
  redis.call('LTRIM', KEYS[2], 0, 999)
end
return {ARGV[3]}
