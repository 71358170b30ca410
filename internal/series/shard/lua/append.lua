-- Appends one entry to the log, at most once.
--
-- KEYS[2]     the log
-- KEYS[3]     the catalog's revisions
-- KEYS[4,5]   sequences, generations 0 and 1
-- KEYS[6]     the log's index
-- KEYS[7,8]   receipts, generations 0 and 1; only with a caller's write id
-- ARGV[2,3]   the writer's sequence, and this write's number in it
-- ARGV[4,5]   the catalog revision that numbered the entry's series, and its token
-- ARGV[6,7]   the entry's weight, and the backlog at which to refuse it
-- ARGV[8]     the entry
-- ARGV[9]     the layout's size at which to refuse it, or 0
-- ARGV[10]    the pages that it touches, or '' to leave it out of the index
-- ARGV[11]    the time of its earliest point, or '' for a delete
-- ARGV[12]    1 if the store has rollups
-- ARGV[13]    the condition on which its late points were judged, or ''
-- ARGV[14..]  a digest of the write id, one of the write, and the most receipts a key holds
-- Reply       {'ok', the sequence's previous number, backlog, catalog pages, queues}, or
--             {'stale'}     the series' numbers may have changed
--             {'wait'}      a transaction has the next turn
--             {'full'}      the fold is behind
--             {'over'}      the memory budget is spent
--             {'late', time, condition}  its points up to that time must be judged
--             {'closed'}    they cannot be, while points are expiring
--             {'old'}       they cannot be, until the marker is upgraded
--             {'conflict'}  the write id was used for other points
--             {'crowded'}   too many write ids at once

local state, old = read_marker('entry', 'token', 'backlog', 'revision_token', 'generation', 'pages', 'bytes', 'written', 'queues',
  'expired', 'unsurveyed', 'log_turn')
if not state then
  return {'gone'}
end
local entry, token, backlog, revision_token, generation, pages, bytes, written, queues, expired, unsurveyed, log_turn = unpack(state)
local sequence, number, write_id = ARGV[2], ARGV[3], ARGV[14]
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
local receipt = write_id and recall(7, write_id)
if write_id and receipt == ARGV[15] then
  return acknowledge()
end

local deleting = ARGV[11] == ''
local fenced = not deleting and expired and tonumber(ARGV[11]) <= tonumber(expired)
if not deleting and (old or unsurveyed) and ARGV[12] == '1' then
  expired = '253402300799999999' -- Any time may have expired under format 1.
elseif not fenced then
  expired = false
end
if expired then
  local expiry, deleted = unpack(redis.call('HMGET', marker, 'expiry', 'deleted'))
  -- No sweep has reached past the marker's expired, so later points need not wait for one.
  expiry = fenced and expiry or ''
  local condition = expiry .. ':' .. (deleted or '')
  if old then
    return {'old'}
  elseif expiry == 'closed' then
    return {'closed'}
  elseif ARGV[13] ~= condition then
    -- This gives WAIT something to confirm, since the verdicts may leave no point to send.
    redis.call('HSET', marker, 'token', token)
    return {'late', expired, condition}
  end
end
-- This comes after the verdicts, since the digest covers them.
if receipt then
  return {'conflict'}
elseif write_id and redis.call('HLEN', KEYS[7 + generation]) >= tonumber(ARGV[16]) then
  return {'crowded'}
end

if ARGV[5] ~= revision_token then
  local replaced = redis.call('HGET', marker, 'replaced') or 0
  if tonumber(ARGV[4]) < tonumber(replaced) or not still_numbers(KEYS[3], ARGV[4], ARGV[5]) then
    return {'stale'}
  end
end
if log_turn and turn_is_on(log_turn) then
  return {'wait'}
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
if ARGV[10] ~= '' then
  redis.pcall('XADD', KEYS[6], digits(entry + 1), 'pages', ARGV[10]) -- It is only a hint.
end
if backlog == 0 then
  redis.call('HSET', marker, 'since', now())
end
backlog = backlog + ARGV[6]
redis.call('HSET', marker, 'entry', digits(entry + 1), 'token', next_token, 'backlog', digits(backlog),
  'written', digits(written + ARGV[6]))
if deleting then
  redis.call('HSET', marker, 'deleted', next_token)
end
if write_id then
  redis.call('HSET', KEYS[7 + generation], write_id, ARGV[15])
end
return acknowledge()
