-- Reads an outbox.
--
-- KEYS[2]    the outbox
-- ARGV[2,3]  the count of the first entry wanted, and the most entries
-- Reply      {'ok', its last entry or '', entries...}, from its first if it has
--            not the one wanted

-- This gives WAIT something to confirm, and with it the entries.
call('SET', KEYS[1], marker)
local first, last = call('LINDEX', KEYS[2], 0), call('LINDEX', KEYS[2], -1)
if not first then
  return {'ok', ''}
end
local from = ARGV[2] - unpack_from('>I6', first)
if from < 0 or tonumber(ARGV[2]) > unpack_from('>I6', last) then
  from = 0
end
return {'ok', last, unpack(call('LRANGE', KEYS[2], from, from + ARGV[3] - 1))}
