-- Keeps the two halves of an edge together. The other user of an edge is one of users if
-- they are in this shard. If not, it is their id and the outbox for their shard.
--
-- Last KEYS  the notes and the journal, if the caller knows that an import or a load is open

local FOLLOW, REQUEST, BLOCK, PRIVATE = 0, 1, 2, 4
local ADDS, ENDS, LATEST = '+rbm', '-RBM', 0xFFFFFFFF
local MOST_IN_OUTBOX, MOST_IN_JOURNAL = 5000, 50000

local outboxes, sent, spares = {}, {}, {}

-- A load must hear of the follows that end, or it might yet write their followees' halves.
local ended = flags % 8 >= LOADING and {}
-- An import must hear of what users do, or it might undo that.
local notes = flags >= IMPORTING and {}
if flags >= LOADING and byte(ARGV[4], 5) < LOADING then
  return again()
end

---@return string aliases of an edge's two users
local function aliases(follower, followee)
  local a, b = redis.sha1hex(ARGV[1] .. follower.id), redis.sha1hex(ARGV[1] .. followee.id)
  return pack('>I4I4I4I4', tonumber(sub(a, 1, 8), 16), tonumber(sub(a, 9, 16), 16), tonumber(sub(b, 1, 8), 16), tonumber(sub(b, 9, 16), 16))
end

-- A position is a count and a digest of all entries so far, since a failover can
-- issue a count twice.
local function send(own_key, half)
  local outbox = outboxes[own_key]
  if not outbox then
    local key = KEYS[own_keys + own_key]
    outbox = {position = sub(call('LINDEX', key, -1) or string.rep('\0', 22), 1, 22)}
    outboxes[own_key], sent.full = outbox, sent.full or call('LLEN', key) >= MOST_IN_OUTBOX
  end
  local position = pack('>I6', unpack_from('>I6', outbox.position) + 1) .. sub(redis.sha1hex(outbox.position .. half), 1, 16)
  outbox[#outbox + 1] = position .. ARGV[5] .. half
  sent[#sent + 1], outbox.position = outbox.position .. outbox[#outbox], position
end

-- Writes the halves that are in no user's keys.
local function store_halves()
  for i = 1, #spares do
    call(unpack(spares[i]))
  end
  for own_key, outbox in pairs(outboxes) do
    call('RPUSH', KEYS[own_keys + own_key], unpack(outbox))
  end
  for i = 1, ended and #ended or 0 do
    local digest = pack('>I4', tonumber(sub(redis.sha1hex(ARGV[1] .. ended[i]), 1, 8), 16))
    call('XADD', KEYS[#KEYS], 'MAXLEN', '~', MOST_IN_JOURNAL, '0-*', 'd', digest)
  end
  for i = 1, notes and #notes or 0 do
    call('XADD', KEYS[#KEYS - 1], '*', 'n', notes[i])
  end
end

local take

-- Keeps the spare of a block or a private mark, as spares.go describes.
local function keep_spare(u, other, time, present)
  local key, field = KEYS[own_keys + u.spares], u.id .. other.id
  if not present then
    spares[#spares + 1] = {'HDEL', key, field}
  elseif address(u.id, bucket_count) == address(other.id, bucket_count) then
    spares[#spares + 1] = {'HSET', key, field, pack('>I4', time)}
  end
end

-- Gives the other user their half of an edge that u has made or ended.
local function tell(u, other, kind, time, present)
  if other.outbox then
    return send(other.outbox, sub(present and ADDS or ENDS, kind + 1, kind + 1) .. pack('>Bc0I4', #other.id, other.id, time) .. u.id)
  elseif kind == BLOCK or kind == PRIVATE then
    keep_spare(u, other, time, present)
  end
  if kind ~= PRIVATE then
    take(user(other.index), u, kind, time, present)
  end
end

-- Ends u's edge to another, unless it is newer than a time.
---@return boolean ended
local function drop(u, other, kind, latest)
  local side = u[2 * kind + 1]
  local spot, list = find_user(side, other.id)
  if not spot or spot.time > latest then
    return false
  end
  splice(side, list, spot, spot.time, other.id, false)
  tell(u, other, kind, spot.time, false)
  return true
end

local function drop_follows(u, other, latest)
  local followed = drop(u, other, FOLLOW, latest)
  return drop(u, other, REQUEST, latest) or followed
end

-- Those who block a user have no limit, and every follow must look among them. So their
-- records have no time, which puts them in order of id.
---@return integer time of the half that an edge's other user has
local function reverse_time(kind, time)
  return kind == BLOCK and 0 or time
end

-- Gives u their half of an edge that another has made or ended.
take = function(u, other, kind, time, present)
  set(side_of(u, 2 * kind + 2), reverse_time(kind, time), other.id, present)
  if kind == BLOCK and present then
    drop_follows(u, other, LATEST)
  elseif ended and kind == FOLLOW and not present then
    ended[#ended + 1] = u.id .. pack('>I4', time) .. other.id
  end
end

---@return boolean? whether u has their half of another's edge
local function has_taken(u, other, kind, time)
  local side = u[2 * kind + 2]
  return side and locate_in_side(side, reverse_time(kind, time), other.id).held
end

