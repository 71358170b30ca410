-- Appends one entry to the log, at most once.
--
-- KEYS[2]     the log
-- KEYS[3]     the catalog's revisions
-- KEYS[4,5]   sequences, generations 0 and 1
-- KEYS[6,7]   receipts, generations 0 and 1; only with a caller's write id
-- ARGV[2,3]   the writer's sequence, and this write's number in it
-- ARGV[4,5]   the catalog revision that numbered the entry's series, and its token
-- ARGV[6,7]   the entry's weight, and the backlog at which to refuse it
-- ARGV[8]     the entry
-- ARGV[9]     the layout's size at which to refuse it, or 0
-- ARGV[10..]  a digest of the write id, one of the write, and the most receipts a key holds
-- Reply       {'ok', the sequence's previous number, backlog, catalog pages, queues}, or
--             {'stale'}     the series' numbers may have changed
--             {'full'}      the fold is behind
--             {'over'}      the memory budget is spent
--             {'conflict'}  the write id was used for other points
--             {'crowded'}   too many write ids at once

local state = read_marker('entry', 'token', 'backlog', 'revision', 'revision_token', 'floor', 'generation', 'pages', 'bytes', 'written', 'queues')
if not state then
  return {'gone'}
end
local entry, token, backlog, revision, revision_token, floor, generation, pages, bytes, written, queues = unpack(state)
local sequence, number, write_id = ARGV[2], ARGV[3], ARGV[10]
backlog = tonumber(backlog)

local function recall(first_key, field)
  return redis.call('HGET', KEYS[first_key + generation], field)
    or redis.call('HGET', KEYS[first_key + 1 - generation], field)
end

local previous = recall(4, sequence) or '0'

-- A repeat writes too: WAIT confirms nothing on a connection that has not written.
local function acknowledge()
  redis.call('HSET', KEYS[4 + generation], sequence, digits(math.max(number, previous)))
  return {'ok', previous, backlog, pages, queues}
end

if tonumber(previous) >= tonumber(number) then
  return acknowledge()
end
if write_id then
  local receipt = recall(6, write_id)
  if receipt then
    return receipt == ARGV[11] and acknowledge() or {'conflict'}
  elseif redis.call('HLEN', KEYS[6 + generation]) >= tonumber(ARGV[12]) then
    return {'crowded'}
  end
end

-- An older revision will do if it led to this one and no series has left since.
if ARGV[5] ~= revision_token then
  local age = revision - ARGV[4]
  local known = age > 0 and tonumber(ARGV[4]) >= tonumber(floor) and redis.call('LINDEX', KEYS[3], age - 1)
  if not known or string.match(known, '^%x+') ~= ARGV[5] then
    return {'stale'}
  end
end
if ARGV[9] ~= '0' and tonumber(bytes) >= tonumber(ARGV[9]) then
  return {'over'}
elseif backlog >= tonumber(ARGV[7]) then
  return {'full'}
end

-- The token digests the whole history, since a failover can issue an entry's
-- number twice, even to the same write.
local next_token = string.sub(redis.sha1hex(token .. sequence .. number), 1, 16)
redis.call('XADD', KEYS[2], digits(entry + 1), 'after', token, 'token', next_token, 'weight', ARGV[6], 'data', ARGV[8])
if backlog == 0 then
  redis.call('HSET', marker, 'since', now())
end
backlog = backlog + ARGV[6]
redis.call('HSET', marker, 'entry', digits(entry + 1), 'token', next_token, 'backlog', digits(backlog),
  'written', digits(written + ARGV[6]))
if write_id then
  redis.call('HSET', KEYS[6 + generation], write_id, ARGV[11])
end
return acknowledge()
