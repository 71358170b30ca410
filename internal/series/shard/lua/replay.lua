-- Appends what some entries of another store's log have for this shard, and notes the
-- last of them. The function append is append.lua.
--
-- KEYS   those of append.lua, then the migration's state
-- ARGV   those of append.lua, then the token of the migration's run, and the field
--        and value of the note
-- Reply  that of append.lua, or {'taken'} if another run has taken over

local origin, run, field, note = KEYS[#KEYS], unpack(ARGV, #ARGV - 2)
local before = read_marker('entry')
if not before then
  return {'gone'}
elseif redis.call('HGET', origin, 'run') ~= run then
  return {'taken'}
end
local reply = append({unpack(KEYS, 1, #KEYS - 1)}, {unpack(ARGV, 1, #ARGV - 3)})
if reply[1] == 'ok' then
  redis.call('HSET', origin, field, note)
  redis.call('HINCRBY', origin, 'entries', redis.call('HGET', marker, 'entry') - before[1])
end
return reply
