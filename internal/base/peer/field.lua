-- Sets or removes a field of a hash. As a script, it can do so at maxmemory.
--
-- KEYS[1]    the hash
-- ARGV[1,2]  the field, and its value or '' to remove it
-- Reply      {'ok'}

if ARGV[2] == '' then
  redis.call('HDEL', KEYS[1], ARGV[1])
else
  redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])
end
return {'ok'}
