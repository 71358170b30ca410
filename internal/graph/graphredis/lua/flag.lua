-- Sets or clears one of the flags in a shard's marker.
--
-- KEYS[2]    the shard's state
-- ARGV[2,3]  the flag, and 1 to set it or 0
-- ARGV[4,5]  if given, a field of the state and the value that it must have, or ''. It then goes
-- Reply      {'ok', marker}

local count, flags, bytes, rest = unpack_from(TABLE, marker, #ARGV[1] + 1)
if ARGV[4] then
  if (call('HGET', KEYS[2], ARGV[4]) or '') ~= ARGV[5] then
    return {'ok', marker}
  end
  call('HDEL', KEYS[2], ARGV[4])
end
local flag = tonumber(ARGV[2])
flags = bit.band(flags, bit.bnot(flag)) + flag * ARGV[3]
marker = ARGV[1] .. pack(TABLE, count, flags, bytes) .. sub(marker, rest)
call('SET', KEYS[1], marker)
return {'ok', marker}
