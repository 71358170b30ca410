-- Keeps the two halves of an edge together. The other user of an edge is one of users if
-- they are in this shard. If not, it is their id and the outbox for their shard.

local FOLLOW, REQUEST, BLOCK, PRIVATE = 0, 1, 2, 4
local ADDS, ENDS, LATEST = '+rbm', '-RBM', 0xFFFFFFFF
local MOST_IN_OUTBOX = 5000

local outboxes, sent = {}, {}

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

local function store_outboxes()
  for own_key, outbox in pairs(outboxes) do
    call('RPUSH', KEYS[own_keys + own_key], unpack(outbox))
  end
end

local take

-- Gives the other user their half of an edge that u has made or ended.
local function tell(u, other, kind, time, present)
  if other.outbox then
    send(other.outbox, sub(present and ADDS or ENDS, kind + 1, kind + 1) .. pack('>Bc0I4', #other.id, other.id, time) .. u.id)
  elseif kind ~= PRIVATE then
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
  end
end

---@return boolean? whether u has their half of another's edge
local function has_taken(u, other, kind, time)
  local side = u[2 * kind + 2]
  return side and locate_in_side(side, reverse_time(kind, time), other.id).held
end

