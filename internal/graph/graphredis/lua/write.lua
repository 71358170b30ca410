-- Applies changes by this shard's users, at most once, by the rules of follow.Decide.
-- Where the followee is in another shard, that half goes into the outbox for it.
--
-- Own KEYS    the sequences, new and old; with a request's id, its receipts, new and
--             old; the outboxes and the spares
-- ARGV[5]     the time now
-- ARGV[6,7]   the writer's sequence, and this write's number in it
-- ARGV[8]     the changes: verb, kind, time, the follower's index, and the followee's. Or,
--             for one in another shard, the outbox's among our own keys, and the followee.
--             A private mark, or a block within the shard, ends with the index of its spares
-- ARGV[9]     the most edges of a kind that a user may make
-- ARGV[10]    '' for acts of users, '-' for other changes, or for an import's the id of the
--             last note that it has. Those end before the first on which a later note bears
-- ARGV[11,12] a request's id and digest, if it has one
-- Reply       {'ok', marker, the sequence's previous number, a result for each change that
--             was reached, each new outbox entry behind the position before it...}, or
--             'repeat'    and the first three of those
--             'full'      an outbox is
--             'private'   a followee in another shard may be, which the caller must find out.
--                         Or a failover has taken back the flag that a private mark needs
--             'conflict'  the request's id was used for another change
--             'crowded'   too many request ids at once

local MOST_RECEIPTS = 8192
local sequence, number, changes, most, request = ARGV[6], ARGV[7], ARGV[8], tonumber(ARGV[9]), ARGV[11]

local function recall(own_key, field)
  return call('HGET', KEYS[own_keys + own_key], field) or call('HGET', KEYS[own_keys + own_key + 1], field)
end

local previous, earlier_results = string.match(recall(1, sequence) or '0 ', '^(%d+) (.*)')

-- A repeat writes too: WAIT confirms nothing on a connection that has not written.
local function acknowledge(results)
  call('HSET', KEYS[own_keys + 1], sequence, number .. ' ' .. results)
  return results
end

if tonumber(previous) >= tonumber(number) then
  number = previous
  return {'repeat', marker, previous, acknowledge(earlier_results)}
elseif request then
  local receipt = recall(3, request)
  if receipt then
    return sub(receipt, 1, -2) == ARGV[12] and {'repeat', marker, previous, acknowledge(sub(receipt, -1))} or {'conflict', marker}
  elseif call('HLEN', KEYS[own_keys + 3]) >= MOST_RECEIPTS then
    return {'crowded', marker}
  end
end

---@return string result
local function add(u, other, kind, time)
  local side = side_of(u, 2 * kind + 1)
  if kind <= REQUEST and u.last > 2 * BLOCK and (find_user(u[2 * BLOCK + 1], other.id) or has_taken(u, other, BLOCK)) then
    return 'b'
  elseif kind == REQUEST and find_user(u[2 * FOLLOW + 1], other.id) then
    return '0'
  elseif find_user(side, other.id) then
    return kind == REQUEST and 'w' or '0'
  elseif side.count >= most then
    return kind == REQUEST and 'd' or 'c'
  end
  set(side, time, other.id, true)
  tell(u, other, kind, time, true)
  if kind == FOLLOW then
    drop(u, other, REQUEST, LATEST)
  elseif kind == BLOCK then
    drop_follows(u, other, LATEST)
  end
  return kind == REQUEST and 'q' or '1'
end

---@return string result '0' for a block or a mark that was there if and only if its spare was
local function restate(u, other, kind, time)
  local spot, timeless = find_user(u[2 * kind + 1], other.id), kind == BLOCK or kind == PRIVATE
  local spare = timeless and not other.outbox and call('HGET', KEYS[own_keys + u.spares], u.id .. other.id)
  local result = timeless and not spot == not spare and '0' or '1'
  -- Within a shard all is written at once, so a lone half or a spare is a survivor.
  if not spot and (spare or not other.outbox and has_taken(user(other.index), u, kind, time)) then
    add(u, other, kind, timeless and unpack_from('>I4', spare or ARGV[5]) or time)
    spot = find_user(u[2 * kind + 1], other.id)
  end
  time = timeless and spot and spot.time or time
  local present = spot and spot.time == time or false
  tell(u, other, kind, time, present)
  if present and kind == BLOCK then
    drop_follows(u, other, LATEST)
  end
  return result
end

local noting, importing = notes and ARGV[10] == '', #ARGV[10] > 1
local touched = importing and notes and touched_since(KEYS[#KEYS - 1], ARGV[10])

local results, at = {}, 1
while at <= #changes and work < MOST_WORK do
  local verb, kind, time, follower, followee, id, result
  verb, kind, time, follower, followee, id, at = unpack_from('>c1BI4I2I2Bc0', changes, at)
  local u, other = user(follower), id == '' and users[followee] or {id = id, outbox = followee}
  if (kind == BLOCK or kind == PRIVATE) and id == '' then
    u.spares, at = unpack_from('>I2', changes, at)
  end
  if importing and (not touched or next(touched) and touched[aliases(u, other)]) then
    break
  elseif kind == PRIVATE and verb == 'a' and flags % 4 < HAS_PRIVATE then
    return {'private', marker}
  elseif verb == 'f' and flags % 4 >= HAS_PRIVATE then
    if other.outbox then
      return {'private', marker}
    end
    local mark = user(followee)[2 * PRIVATE + 1]
    result = add(u, other, mark and mark.count > 0 and REQUEST or FOLLOW, time)
  elseif verb == 'f' or verb == 'a' then
    result = add(u, other, kind, time)
  elseif verb == 'p' then
    result = find_user(u[2 * REQUEST + 1], other.id) and add(u, other, FOLLOW, time) or '0'
  elseif verb == 'u' then
    result = drop_follows(u, other, time) and '1' or '0'
  elseif verb == 'e' then
    result = drop(u, other, kind, time) and '1' or '0'
  else
    result = restate(u, other, kind, time)
  end
  if noting and not find('bcd', result, 1, true) and verb ~= 'r' and (verb ~= 'p' or result == '1') then
    notes[#notes + 1] = pack('>c1BI4', verb, kind, time) .. aliases(u, other)
  end
  results[#results + 1], work = result, work + 1000
end

if sent.full then
  return {'full', marker}
elseif not store() then
  return again()
end
store_halves()
results = acknowledge(table.concat(results))
if request and not find('bcd', results, 1, true) then
  call('HSET', KEYS[own_keys + 3], request, ARGV[12] .. results)
end
return {'ok', marker, previous, results, unpack(sent)}
