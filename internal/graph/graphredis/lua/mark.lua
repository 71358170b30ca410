-- Writes a shard's marker if it has none, or one of format 1. That stops the processes
-- which know only that format. For a copy of what SQL holds, it also starts a new epoch
-- once the shard is on another server or that has restarted, since changes may then have
-- been rolled back. It has no prelude.
--
-- KEYS     the marker, the first bucket, and the state
-- ARGV[1]  what the marker starts with
-- ARGV[2]  the next epoch, or '' if Redis is the authority
-- ARGV[3]  with an epoch, the server's run id and replication id. With none, 'existing'
--          if a shard that has no marker is to get none
-- Reply    {'ok'}, or {'gone'} if the marker is another graph's, or is to be there and is not

local marker = redis.call('GET', KEYS[1])
local old = marker and string.sub(marker, 1, #ARGV[1]) == '1' .. string.sub(ARGV[1], 2)
if marker and not old and string.sub(marker, 1, #ARGV[1]) ~= ARGV[1] or not marker and ARGV[3] == 'existing' then
  return {'gone'}
elseif ARGV[2] == '' and marker and not old then
  redis.call('SET', KEYS[1], marker) -- This gives WAIT something to confirm.
elseif ARGV[2] == '' then
  redis.call('MSET', KEYS[1], ARGV[1] .. struct.pack(TABLE, 1, old and MIGRATING or 0, 0), KEYS[2], string.char(FORMAT))
elseif not marker or old or string.sub(marker, -#ARGV[3] - 1) ~= ' ' .. ARGV[3] then
  redis.call('SET', KEYS[1], ARGV[1] .. ARGV[2] .. ' ' .. ARGV[3])
  redis.call('HDEL', KEYS[3], 'sweep') -- A sweep is due, for the copies that no longer count.
end
return {'ok'}
