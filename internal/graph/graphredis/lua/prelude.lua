-- Starts every script that works on a graph's shard.
--
-- KEYS[1]  the shard's marker
-- ARGV[1]  what that starts with: the format and the graph's identity
-- Reply    {'gone'} if it does not

local byte, find, sub = string.byte, string.find, string.sub
local pack, unpack_from = struct.pack, struct.unpack

local marker = redis.call('GET', KEYS[1]) or ''
if sub(marker, 1, #ARGV[1]) ~= ARGV[1] then
  return {'gone'}
end
-- A copy of what SQL holds counts only in the epoch in which it was loaded.
local epoch = sub(marker, #ARGV[1] + 1, #ARGV[1] + 8)
