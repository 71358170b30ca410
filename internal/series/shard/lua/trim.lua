-- Removes some of the folded entries that no consumer group awaits, and those
-- that one does if they weigh too much, or may hold points that were deleted long ago.
--
-- KEYS[2..4] the log, the groups and the log's index
-- ARGV[2]    the most weight to keep for groups
-- ARGV[3,4]  the most entries, and bytes, to go through
-- Reply      {'ok', 1 if there may be more to remove}

local state = read_marker('trimmed', 'folded', 'kept', 'overdue')
if not state then
  return {'gone'}
end
local trimmed, folded, kept = tonumber(state[1]), tonumber(state[2]), tonumber(state[3])
local start, last = trimmed, math.min(folded, trimmed + ARGV[3])

local awaited = math.huge
for _, stored in ipairs(redis.call('HVALS', KEYS[3])) do
  local group = cjson.decode(stored)
  awaited = math.min(awaited, group.next)
  for _, delivery in pairs(group.pending) do
    if delivery.last > trimmed then
      awaited = math.min(awaited, delivery.first)
    end
  end
end
awaited = math.max(awaited, (state[4] or 0) + 1)

if awaited == math.huge then
  trimmed = last
else
  -- Only an entry knows its weight, so this way takes them one by one.
  local budget = tonumber(ARGV[4])
  while trimmed < last and budget > 0 and (trimmed + 1 < awaited or kept > tonumber(ARGV[2])) do
    trimmed = trimmed + 1
    local weight, data = read_entry(KEYS[2], trimmed)
    kept, budget = kept - weight, budget - #data
  end
end
if trimmed == start then
  return {'ok', 0}
end
redis.call('XTRIM', KEYS[2], 'MINID', digits(trimmed + 1))
redis.pcall('XTRIM', KEYS[4], 'MINID', digits(trimmed + 1))
redis.call('HSET', marker, 'trimmed', digits(trimmed), 'kept', trimmed < folded and digits(kept) or 0)
return {'ok', trimmed < folded and 1 or 0}
