-- Applies the followers' halves of edges, from another shard's outbox, in its order.
--
-- Own KEYS  the shard's state
-- ARGV[4]   its field for the position reached in that outbox
-- ARGV[5]   the position that the halves follow
-- ARGV[6]   the halves: position, the followee's index, 1 to add or 0, record
-- Reply     {'ok', the position reached}, which is unchanged if it was another

local state, halves = KEYS[own_keys + 1], ARGV[6]
local position = redis.call('HGET', state, ARGV[4]) or string.rep('\0', 22)
if position ~= ARGV[5] then
  return {'ok', position}
end
local at = 1
while at <= #halves and work < MOST_WORK do
  local followee_index, present, record
  position, followee_index, present, record, at = unpack_from('>c22I2BBc0', halves, at)
  set(user(followee_index)[FOLLOWERS], record, present == 1)
end
if not store() then
  return {'need', table.concat(needed)}
end
redis.call('HSET', state, ARGV[4], position)
return {'ok', position}
