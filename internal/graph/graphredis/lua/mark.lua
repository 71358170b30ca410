-- Writes a shard's marker if it has none. For a copy of what SQL holds, it also
-- starts a new epoch once the shard is on another server or that has restarted,
-- since changes may then have been rolled back. It has no prelude.
--
-- KEYS[1]  the marker
-- ARGV[1]  what that starts with
-- ARGV[2]  the next epoch, or '' if Redis is the authority
-- ARGV[3]  with an epoch, the server's run id and replication id
-- Reply    {'ok'}, or {'gone'} if the marker is another graph's

local marker = redis.call('GET', KEYS[1])
if marker and string.sub(marker, 1, #ARGV[1]) ~= ARGV[1] then
  return {'gone'}
elseif ARGV[2] == '' then
  redis.call('SET', KEYS[1], ARGV[1])
  return {'ok'}
end
local server = ' ' .. ARGV[3]
if not marker or string.sub(marker, -#server) ~= server then
  redis.call('SET', KEYS[1], ARGV[1] .. ARGV[2] .. server)
end
return {'ok'}
