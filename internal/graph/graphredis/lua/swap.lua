-- Replaces a field of one of the shard's hashes, if it is the one expected.
--
-- KEYS[2]    the hash
-- KEYS[3..]  pairs of keys, of which the first then takes the second's place
-- ARGV[2..4] the field, the value expected and its successor; '' is none, and '*' any
-- ARGV[5,6]  another field to set as well, and its value
-- Reply      {'ok', '1' if it was or else '0'}

local value = call('HGET', KEYS[2], ARGV[2]) or ''
if value ~= ARGV[3] and ARGV[3] ~= '*' then
  return {'ok', '0'}
end
call('HSET', KEYS[2], ARGV[2], ARGV[4], unpack(ARGV, 5))
if ARGV[4] == '' then
  call('HDEL', KEYS[2], ARGV[2])
end
for i = 3, #KEYS, 2 do
  call('UNLINK', KEYS[i + 1])
  if call('EXISTS', KEYS[i]) == 1 then
    call('RENAME', KEYS[i], KEYS[i + 1])
  end
end
return {'ok', '1'}
