-- Removes a shard's marker and some of its other keys, unless a newer store of
-- the same name has taken the shard.
--
-- KEYS[2..]  keys to remove
-- ARGV[2]    'any' to remove them whoever owns the marker
-- Reply      {'ok'} or {'taken'}

local owner = redis.call('HGET', marker, 'identity')
if owner and owner ~= identity and owner ~= ARGV[1] and ARGV[2] ~= 'any' then
  return {'taken'}
end
-- A repeat writes too, so that WAIT has something to confirm.
redis.call('HSET', marker, 'identity', '')
redis.call('UNLINK', unpack(KEYS))
return {'ok'}
