-- Takes the fold's lease, unless another process holds it.
--
-- ARGV[2,3]  the lease's first token, and its term in ms
-- Reply      {'ok', entry, token, folded, backlog, queues, keyed, now, bytes, hold},
--            {'held'}, or {'old'} if the marker must first be upgraded

local state, old = read_marker('entry', 'token', 'folded', 'backlog', 'bytes', 'hold', 'lease', 'lease_until', 'queues', 'keyed')
if not state then
  return {'gone'}
elseif old then
  return {'old'}
end
local entry, token, folded, backlog, bytes, hold, lease, lease_until, queues, keyed = unpack(state)
local time = now()
-- A lease that ends more than a term from now was set by another server's clock.
local left = string.match(lease_until, '%d+') - time
if lease ~= ARGV[2] and left > 0 and left <= tonumber(ARGV[3]) then
  return {'held'}
end
redis.call('HSET', marker, 'lease', ARGV[2], 'lease_until', digits(time + ARGV[3]))
return {'ok', entry, token, folded, backlog, queues, keyed, time, bytes, hold}
