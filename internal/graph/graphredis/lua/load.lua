-- Opens a load on the shard or closes it, as load.go describes.
--
-- KEYS[2..5] the state, the journal, the users removed during loads, and the removals
-- ARGV[2]    the load's field in the state
-- ARGV[3]    its lease, or '' to close it
-- ARGV[4]    the time now
-- ARGV[5..]  the fields of the loads whose place it takes
-- Reply      {'ok', marker, the id of the journal's last entry}

local state, journal, removed = KEYS[2], KEYS[3], KEYS[4]
local loading = ARGV[3] ~= ''
if loading then
  call('HSET', state, ARGV[2], ARGV[3] .. ' 0 ')
  for i = 5, #ARGV do
    call('HDEL', state, ARGV[i])
  end
  for _, id in ipairs(call('HKEYS', KEYS[5])) do
    call('HSET', removed, id, ARGV[4])
  end
else
  call('HDEL', state, ARGV[2])
  for _, field in ipairs(call('HKEYS', state)) do
    loading = loading or sub(field, 1, 5) == 'load:'
  end
end
if not loading then
  call('UNLINK', journal, removed)
end

local count, flags, bytes, rest = unpack_from(TABLE, marker, #ARGV[1] + 1)
if loading ~= (flags % 8 >= LOADING) then
  marker = ARGV[1] .. pack(TABLE, count, flags + (loading and LOADING or -LOADING), bytes) .. sub(marker, rest)
  call('SET', KEYS[1], marker)
end
local last = call('XREVRANGE', journal, '+', '-', 'COUNT', 1)[1]
return {'ok', marker, last and last[1] or '0-0'}
