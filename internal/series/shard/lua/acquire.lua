-- Takes the fold's lease, unless another process holds it.
--
-- ARGV[2,3]  the lease's first token, and its term in ms
-- Reply      {'ok', entry, token, folded, backlog, queues, now, bytes, hold} or {'held'}

local state = read_marker('entry', 'token', 'folded', 'backlog', 'bytes', 'hold', 'lease', 'lease_until', 'queues')
if not state then
  return {'gone'}
end
local entry, token, folded, backlog, bytes, hold, lease, lease_until, queues = unpack(state)
local time = now()
-- A lease that ends more than a term from now was set by another server's clock.
local left = string.match(lease_until, '%d+') - time
if lease ~= ARGV[2] and left > 0 and left <= tonumber(ARGV[3]) then
  return {'held'}
end
set_lease(ARGV[2], time + ARGV[3])
return {'ok', entry, token, folded, backlog, queues, time, bytes, hold}
