-- Records that a mirror depends on a list, unless that has been dropped.
--
-- KEYS[1]  the marker
-- KEYS[2]  the mirrors, of which it keeps the latest 100
-- ARGV     the mirror's name, and the time
-- Reply    {'ok'}

if redis.call('HGET', KEYS[1], 'state') ~= 'dropped' then
  redis.call('ZADD', KEYS[2], ARGV[2], ARGV[1])
  redis.call('ZREMRANGEBYRANK', KEYS[2], 0, -101)
end
return {'ok'}
