-- Creates a shard's marker, unless it exists.
--
-- ARGV[2]  a copy of the store's settings, in case the registry is lost
-- ARGV[3]  'existing' to update the copy only
-- ARGV[4]  the time by which data ages, from which the first sweep is due
-- ARGV[5]  how many heads share a page; 0 if they have keys of their own
-- ARGV[6]  the uptime at that time, and its boot
-- Reply    {'ok'}, or {'taken'} if the marker belongs to another store

local owner = redis.call('HGET', marker, 'identity')
if not owner and ARGV[3] == 'existing' then
  return {'gone'}
elseif not owner then
  local time = now()
  redis.call('HSET', marker, 'identity', identity,
    'entry', 0, 'token', ARGV[1], 'folded', 0, 'backlog', 0, 'written', 0, 'since', time,
    'revision', 0, 'revision_token', ARGV[1], 'floor', 0, 'pages', 0,
    'lease', '', 'lease_until', 0, 'trimmed', 0, 'kept', 0, 'bytes', 0, 'swept', ARGV[4], 'hold', 0,
    'generation', 0, 'rotated', time, 'clock', ARGV[4], 'clock_boot', ARGV[6])
  if ARGV[5] ~= '0' then
    redis.call('HSET', marker, 'keyed', 0)
  end
elseif owner ~= identity and owner ~= ARGV[1] then
  return {'taken'}
end
redis.call('HSET', marker, 'settings', ARGV[2])
return {'ok'}
