-- Stores how far a migration has got with one of the origin's shards.
--
-- KEYS[2]    the migration's state
-- ARGV[2]    the token of its run
-- ARGV[3,4]  the field, and its value
-- Reply      {'ok'}, or {'taken'} if another run has taken over

if not read_marker() then
  return {'gone'}
elseif redis.call('HGET', KEYS[2], 'run') ~= ARGV[2] then
  return {'taken'}
end
redis.call('HSET', KEYS[2], ARGV[3], ARGV[4])
return {'ok'}
