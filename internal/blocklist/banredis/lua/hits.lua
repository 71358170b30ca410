-- Adds a batch of hits, once.
--
-- KEYS[1]    the marker
-- KEYS[2]    the writers of hits, of which it keeps the latest 1,000
-- KEYS[3]    the hits of sources
-- KEYS[4..]  shards of the hits of entries
-- ARGV[1]    the identity of the list that was hit
-- ARGV[2,3]  the writer, and the batch's number, which is above those of its earlier batches
-- ARGV[4]    the most sources to tell apart
-- ARGV[5..]  for each count: the index of its key, its field, its hits and the time of the last
-- Reply      {'ok'}, {'ended'} if that list was dropped or restored over, or {'absent'}

local sources, first_shard = 3, 4
local shard_limit, most_hit_kept, latest_kept = 256, 96, 128

local state, identity, ended = unpack(redis.call('HMGET', KEYS[1], 'state', 'identity', 'ended'))
if state == 'dropped' or identity ~= ARGV[1] and (' ' .. (ended or '') .. ' '):find(' ' .. ARGV[1] .. ' ', 1, true) then
  return {'ended'}
elseif state ~= 'ready' and state ~= 'loading' then
  return {'absent'}
elseif redis.call('ZADD', KEYS[2], 'GT', 'CH', ARGV[3], ARGV[2]) == 0 then
  return {'ok'}
end
redis.call('ZREMRANGEBYRANK', KEYS[2], 0, -1001)

local function parse(count)
  local hits, last = (count or ''):match('^(%d+) (%d+)$')
  return tonumber(hits) or 0, tonumber(last) or 0
end

for i = 5, #ARGV, 4 do
  local index, field = tonumber(ARGV[i]), ARGV[i + 1]
  local key = KEYS[index]
  local held = redis.call('HGET', key, field)
  if not held and index == sources and redis.call('HLEN', key) >= tonumber(ARGV[4]) then
    field, held = '', redis.call('HGET', key, '')
  end
  local hits, last = parse(held)
  redis.call('HSET', key, field, string.format('%d %d', hits + ARGV[i + 2], math.max(last, tonumber(ARGV[i + 3]))))
end

-- The latest stay beside the most hit, or a new entry could never catch up with the old.
local function trim(key)
  local all, counts = redis.call('HGETALL', key), {}
  for i = 1, #all, 2 do
    local hits, last = parse(all[i + 1])
    counts[#counts + 1] = {field = all[i], hits = hits, last = last}
  end
  table.sort(counts, function(a, b) return a.hits > b.hits or a.hits == b.hits and a.last > b.last end)
  local others, fields = {unpack(counts, most_hit_kept + 1)}, {}
  table.sort(others, function(a, b) return a.last > b.last or a.last == b.last and a.hits > b.hits end)
  for i = latest_kept + 1, #others do
    fields[#fields + 1] = others[i].field
  end
  redis.call('HDEL', key, unpack(fields))
end

for i = first_shard, #KEYS do
  if redis.call('HLEN', KEYS[i]) > shard_limit then
    trim(KEYS[i])
  end
end
return {'ok'}
