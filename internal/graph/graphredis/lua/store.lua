-- Keeps heads and pieces within their sizes, and writes those that changed.

-- A side that outgrows its head keeps the newest half there, and is refilled from
-- its pieces when that runs low. A piece fills one of the allocator's sizes.
local HEAD_MOST, HEAD_KEPT, HEAD_LEAST, PIECE_MOST = 6144, 3072, 1536, 32762

---@param list List
---@return string
local function text_of(list)
  return list.front .. sub(list.body, list.from, list.to - 1)
end

---@param list List
local function replace(list, text)
  list.front, list.from, list.changed = text, list.to, true
end

---@return string newer the fewest records that fill so many bytes, or all
---@return string older
---@return string last of the newer
local function cut(text, bytes)
  local at, last = 1, 1
  while at <= bytes and at <= #text do
    last, at = at, at + record_bytes(byte(text, at + 4))
  end
  return sub(text, 1, at - 1), sub(text, at), sub(text, last, at - 1)
end

local function add_piece(side, least, text)
  local u = side.user
  local p = piece(side, side.tag .. least .. pack('>I4', u.next_piece), true)
  u.next_piece, p.new = u.next_piece + 1, true
  replace(p, text)
end

local function spill(side)
  local kept, over = cut(text_of(side), HEAD_KEPT)
  replace(side, kept)
  if not side.deep then
    return add_piece(side, OLDEST, over)
  end
  local newest = piece(side, directory(side, NEWEST, 0, 1)[1])
  if length(newest) + #over <= PIECE_MOST then
    replace(newest, over .. text_of(newest))
  else
    add_piece(side, select(3, cut(over, #over)), over)
  end
end

local function refill(side)
  local skip = 0
  repeat
    local p = piece(side, directory(side, NEWEST, skip, 1)[1])
    local taken, left = cut(text_of(p), HEAD_KEPT - length(side))
    replace(side, text_of(side) .. taken)
    replace(p, left)
    skip = skip + 1
  until length(side) >= HEAD_LEAST or not p.key or sub(p.member, 2, -5) == OLDEST
end

local function rebalance(side)
  if length(side) > HEAD_MOST then
    spill(side)
  elseif side.deep and length(side) < HEAD_LEAST then
    refill(side)
  end
  for i = 1, side.pieces and #side.pieces or 0 do
    local p = side.pieces[i]
    if length(p) > PIECE_MOST then
      local newer, older, least = cut(text_of(p), length(p) / 2)
      replace(p, older)
      add_piece(side, least, newer)
    end
  end
end

local function store_pieces(side)
  local key, emptied = KEYS[2 * side.user.index + 1], false
  local first, last = '[' .. side.tag, '(' .. string.char(byte(side.tag) + 1)
  if not side.deep then
    redis.call('ZREMRANGEBYLEX', key, first, last) -- It may have outlived a head.
  end
  for _, p in ipairs(side.pieces) do
    if p.changed and length(p) == 0 then
      redis.call('UNLINK', p.key)
      redis.call('ZREM', key, p.member)
      emptied = true
    elseif p.changed then
      redis.call('SET', p.key, text_of(p))
      if p.new then
        redis.call('ZADD', key, 0, p.member)
      end
    end
  end
  side.deep = true
  if emptied then
    -- The oldest piece must take any record.
    local oldest = redis.call('ZRANGEBYLEX', key, first, last, 'LIMIT', 0, 1)[1]
    if oldest then
      redis.call('ZREM', key, oldest)
      redis.call('ZADD', key, 0, side.tag .. OLDEST .. sub(oldest, -4))
    end
    side.deep = oldest ~= nil
  end
end

-- What the allocator would round a string up to is room to grow, for free.
local SMALL, STRING_OVERHEAD = 250, 6
local function padded(bytes)
  if bytes < SMALL then
    return bytes
  end
  local step = 2 ^ (select(2, math.frexp(bytes + STRING_OVERHEAD - 1)) - 3)
  return math.ceil((bytes + STRING_OVERHEAD) / step) * step - STRING_OVERHEAD
end

---@param following_to integer where the first side ends
---@param size integer of the head
local function header(u, following_to, size)
  local following, followers, copy = u[FOLLOWING], u[FOLLOWERS], u.copy
  local flags = (following.deep and 1 or 0) + (followers.deep and 2 or 0) + (copy and IS_COPY or 0) + (copy and copy.loaded and IS_LOADED or 0)
  local text = pack(HEADER, FORMAT, flags, following_to - length(following), following_to, size - length(followers),
    following.count, followers.count, u.next_piece)
  return copy and text .. pack(COPY_HEADER, copy.epoch, copy.claim, copy.version, copy.wanted, copy.used, copy.held) or text
end

-- Each side grows backwards into the room before it, so a follow usually sends a
-- few bytes to the replicas and the disk, and not the whole head.
local function store_head(u)
  local key, following, followers = KEYS[2 * u.index], u[FOLLOWING], u[FOLLOWERS]
  local bytes = u.header_bytes + length(following) + length(followers)
  local plain = not (u.copy or following.deep or followers.deep)
  if plain and bytes == HEADER_BYTES then
    redis.call('UNLINK', key)
  elseif plain and bytes < SMALL then
    -- Most users have a few edges, beside which the whole header would be large.
    redis.call('SET', key, pack(SHORT_HEADER, IS_SHORT + following.count, followers.count, length(following)) .. text_of(following) .. text_of(followers))
  elseif #u.stored >= SMALL and #u.stored <= padded(bytes * 9 / 8)
    and following.to - length(following) > u.header_bytes and followers.to - length(followers) >= following.to then
    local _, _, following_from, _, followers_from = unpack_from(HEADER, u.stored)
    for i = FOLLOWING, FOLLOWERS do
      local side = u[i]
      if side.changed then
        local was, now = i == FOLLOWING and following_from or followers_from, side.to - 1 - length(side)
        redis.call('SETRANGE', key, math.min(was, now), string.rep('\0', now - was) .. side.front)
      end
    end
    redis.call('SETRANGE', key, '0', header(u, following.to - 1, #u.stored))
  else
    local room = padded(bytes) - bytes
    local before = math.floor(room / 2)
    redis.call('SET', key, header(u, u.header_bytes + before + length(following), bytes + room)
      .. string.rep('\0', before) .. text_of(following) .. string.rep('\0', room - before) .. text_of(followers))
  end
end

---@return boolean stored false if pieces are needed, and nothing was written
local function store()
  for _, u in pairs(users) do
    if u.changed then
      rebalance(u[FOLLOWING])
      rebalance(u[FOLLOWERS])
    end
  end
  if #needed > 0 then
    return false
  end
  for _, u in pairs(users) do
    if u.changed then
      for i = FOLLOWING, FOLLOWERS do
        if u[i].pieces then
          store_pieces(u[i])
        end
      end
      store_head(u)
    end
  end
  return true
end
