-- Adds to the users whom the shard's marker shows as being restored, or shows none, as mending.go describes.
--
-- KEYS[2]  the state
-- ARGV[2]  the token that the caller knows the state to have, or ''
-- ARGV[3]  the next token. With '' the mending ends, unless another has added to it
-- ARGV[4]  the bits to add
-- Reply    {'ok', the token that it had}

local _, _, _, rest = unpack_from(TABLE, marker, #ARGV[1] + 1)
local token = call('HGET', KEYS[2], 'mend') or ''
if ARGV[3] ~= '' then
  local bits = {}
  for i = 1, #ARGV[4] do
    bits[i] = char(bit.bor(byte(ARGV[4], i), byte(marker, rest + i - 1) or 0))
  end
  call('SET', KEYS[1], sub(marker, 1, rest - 1) .. table.concat(bits))
  call('HSET', KEYS[2], 'mend', ARGV[3])
elseif token == ARGV[2] then
  call('SET', KEYS[1], sub(marker, 1, rest - 1))
  call('HDEL', KEYS[2], 'mend')
end
return {'ok', token}
