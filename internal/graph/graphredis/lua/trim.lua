-- Drops an outbox's entries before one that has been delivered. Of that one only the
-- position and the time stay, so that a quiet outbox names nobody.
--
-- KEYS[2]  the outbox
-- ARGV[2]  that entry's count
-- Reply    {'ok'}

local first = call('LINDEX', KEYS[2], 0)
local surplus = first and ARGV[2] - unpack_from('>I6', first) or -1
local kept = surplus >= 0 and call('LINDEX', KEYS[2], surplus)
if kept then
  call('LTRIM', KEYS[2], surplus + 1, -1)
  call('LPUSH', KEYS[2], sub(kept, 1, 26))
end
return {'ok'}
