-- Applies the followees' halves of edges, from another shard's outbox, in its order. The
-- half of a block ends follows of this shard's, whose own halves then go the other way.
--
-- Own KEYS  the shard's state, and its outbox for that shard
-- ARGV[5]   the time now
-- ARGV[6]   the state's field for the position reached
-- ARGV[7]   the position that the halves follow
-- ARGV[8]   the halves: position, the followee's index, sign, record
-- Reply     {'ok', marker, the position reached}, which is unchanged if it was another

local state, halves = KEYS[own_keys + 1], ARGV[8]
local position = call('HGET', state, ARGV[6]) or string.rep('\0', 22)
if position ~= ARGV[7] then
  call('SET', KEYS[1], marker) -- This gives WAIT something to confirm, and with it the position.
  return {'ok', marker, position}
end
local at = 1
while at <= #halves and work < MOST_WORK do
  local followee, sign, record
  position, followee, sign, record, at = unpack_from('>c22I2c1Bc0', halves, at)
  local added = find(ADDS, sign, 1, true)
  local kind = (added or find(ENDS, sign, 1, true)) - 1
  local u, other = user(followee), {id = sub(record, 5), outbox = 2}
  take(u, other, kind, unpack_from('>I4', record), added ~= nil)
  if notes and added and kind == BLOCK then
    notes[#notes + 1] = pack('>c1BI4', 'a', BLOCK, 0) .. aliases(other, u)
  end
end
if not store() then
  return again()
end
store_halves()
call('HSET', state, ARGV[6], position)
return {'ok', marker, position}
