-- Gives a member of a consumer group a run of log entries: one that another
-- member did not acknowledge in time, or else the next.
--
-- A group is {next = the first entry never given out, pending = {id = {first,
-- last, due}}}. Entries trimmed before the group got to them are given out like
-- any others, with no data, so a gap too is reported until it is acknowledged.
--
-- KEYS[2,3]  the log, and the groups
-- ARGV[2]    the group
-- ARGV[3,4]  an id for a new delivery, and the ms that its member has
-- ARGV[5,6]  the most entries, and weight, in a delivery
-- ARGV[7]    the most pending deliveries of a group
-- Reply      {'ok'} if there is nothing, {'ok', 'new'} if there is no such group, or
--            {'ok', id, catalog token, first entry, entries missed, data...}

local state = read_marker('entry', 'trimmed', 'revision_token')
if not state then
  return {'gone'}
end
local newest, trimmed = tonumber(state[1]), tonumber(state[2])
local stored = redis.call('HGET', KEYS[3], ARGV[2])
if not stored then
  return {'ok', 'new'}
end

local group, time = cjson.decode(stored), now()
local id, delivery, pending = nil, nil, 0
for other_id, other in pairs(group.pending) do
  pending = pending + 1
  -- Our own id is there if the reply to this call was lost.
  if other_id == ARGV[3] or id ~= ARGV[3] and other.due <= time and (not delivery or other.first < delivery.first) then
    id, delivery = other_id, other
  end
end
if not delivery then
  if group.next > newest or pending >= tonumber(ARGV[7]) then
    return {'ok'}
  end
  id, delivery = ARGV[3], {first = group.next}
end

local reply = {'ok', id, state[3], delivery.first, math.max(math.min(trimmed, delivery.last or trimmed) - delivery.first + 1, 0)}
local number, budget = math.max(delivery.first, trimmed + 1), tonumber(ARGV[6])
local last = delivery.last or math.min(newest, number + ARGV[5] - 1)
while number <= last and (delivery.last or budget > 0) do
  local weight, data = read_entry(KEYS[2], number)
  reply[#reply + 1], number, budget = data, number + 1, budget - weight
end
if not delivery.last then
  delivery.last, group.next = number - 1, number
end
delivery.due, group.pending[id] = time + ARGV[4], delivery
redis.call('HSET', KEYS[3], ARGV[2], cjson.encode(group))
return reply
