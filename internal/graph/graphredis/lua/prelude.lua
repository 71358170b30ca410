-- Starts every script that works on a graph's shard.
--
-- KEYS[1]  the shard's marker
-- ARGV[1]  what that starts with: the format and the graph's identity
-- Reply    {'gone'} if it does not

local byte, char, find, sub = string.byte, string.char, string.find, string.sub
local call, pack, unpack_from = redis.call, struct.pack, struct.unpack

local marker = call('GET', KEYS[1]) or ''
if sub(marker, 1, #ARGV[1]) ~= ARGV[1] then
  return {'gone'}
end

