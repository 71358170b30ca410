-- Applies follows and unfollows by this shard's users, at most once. Where the
-- followee is in another shard, that half goes into the outbox for it.
--
-- Own KEYS   the sequences, new and old; with a request's id, its receipts, new and
--            old; the outboxes
-- ARGV[4,5]  the writer's sequence, and this write's number in it
-- ARGV[6]    the changes: verb, the follower's index, the followee's or 0, the
--            outbox's among our own keys, time, follower, followee
-- ARGV[7,8]  the most followees that a user may have, and the time now
-- ARGV[9,10] a request's id and digest, if it has one
-- Reply      {'ok', the sequence's previous number, a result for each change that was
--            reached, each new outbox entry behind the position before it...}, or
--            {'repeat', the same two}
--            {'full'}      an outbox is
--            {'conflict'}  the request's id was used for another change
--            {'crowded'}   too many request ids at once

local MOST_IN_OUTBOX, MOST_RECEIPTS = 5000, 8192
local sequence, number, changes, request = ARGV[4], ARGV[5], ARGV[6], ARGV[9]

local function recall(own_key, field)
  return redis.call('HGET', KEYS[own_keys + own_key], field) or redis.call('HGET', KEYS[own_keys + own_key + 1], field)
end

local previous, earlier_results = string.match(recall(1, sequence) or '0 ', '^(%d+) (.*)')

-- A repeat writes too: WAIT confirms nothing on a connection that has not written.
local function acknowledge(results)
  redis.call('HSET', KEYS[own_keys + 1], sequence, number .. ' ' .. results)
  return results
end

if tonumber(previous) >= tonumber(number) then
  number = previous
  return {'repeat', previous, acknowledge(earlier_results)}
elseif request then
  local receipt = recall(3, request)
  if receipt then
    return sub(receipt, 1, -2) == ARGV[10] and {'repeat', previous, acknowledge(sub(receipt, -1))} or {'conflict'}
  elseif redis.call('HLEN', KEYS[own_keys + 3]) >= MOST_RECEIPTS then
    return {'crowded'}
  end
end

local reply, outboxes, full = {'ok', previous, ''}, {}, false

-- A position is a count and a digest of all entries so far, since a failover can
-- issue a count twice.
local function send(own_key, half)
  local outbox = outboxes[own_key]
  if not outbox then
    local key = KEYS[own_keys + own_key]
    outbox = {position = sub(redis.call('LINDEX', key, -1) or string.rep('\0', 22), 1, 22)}
    outboxes[own_key], full = outbox, full or redis.call('LLEN', key) >= MOST_IN_OUTBOX
  end
  local position = pack('>I6', unpack_from('>I6', outbox.position) + 1) .. sub(redis.sha1hex(outbox.position .. half), 1, 16)
  outbox[#outbox + 1] = position .. ARGV[8] .. half
  reply[#reply + 1], outbox.position = outbox.position .. outbox[#outbox], position
end

local results, at = {}, 1
while at <= #changes and work < MOST_WORK do
  local verb, follower_index, followee_index, outbox, time, follower, followee
  verb, follower_index, followee_index, outbox, time, follower, followee, at = unpack_from('>c1I2I2I2c4Bc0Bc0', changes, at)
  local following = user(follower_index)[FOLLOWING]
  local followers = followee_index > 0 and user(followee_index)[FOLLOWERS]
  local record, offset, list = find_user(following, followee)
  local result, present = '1', true
  if verb == 'f' and not record and following.count >= tonumber(ARGV[7]) then
    result = 'c'
  elseif verb == 'f' and not record then
    set(following, time .. followee, true)
  elseif verb == 'u' and record and unpack_from('>I4', record) <= unpack_from('>I4', time) then
    splice(following, list, offset, record, false)
    time, present = sub(record, 1, 4), false
  elseif verb ~= 'r' then
    result = '0'
  elseif followers and not record and select(3, locate_in_side(followers, time .. follower)) then
    -- Within a shard both halves are written at once, so a lone one is a survivor.
    set(following, time .. followee, true)
  else
    present = record == time .. followee
  end
  if result == '1' and followers then
    set(followers, time .. follower, present)
  elseif result == '1' then
    send(outbox, (present and '+' or '-') .. pack('Bc0', #followee, followee) .. time .. follower)
  end
  results[#results + 1] = result
end

if full then
  return {'full'}
elseif not store() then
  return {'need', table.concat(needed)}
end
for own_key, outbox in pairs(outboxes) do
  redis.call('RPUSH', KEYS[own_keys + own_key], unpack(outbox))
end
reply[3] = acknowledge(table.concat(results))
if request and reply[3] ~= 'c' then
  redis.call('HSET', KEYS[own_keys + 3], request, ARGV[10] .. reply[3])
end
return reply
