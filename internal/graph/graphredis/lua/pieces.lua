-- Keeps pieces within their size, and moves records between them and the rest of a side.

---@return integer bytes of a side's front and its part of the body
local function near_bytes(side)
  return #side.text + (side.part and #side.part.text or side.size)
end

-- Moves a side's part of the body into its front.
local function gather(side)
  local part = part_of(side)
  if part.text ~= '' then
    replace(side, join(side.text, part.text))
    replace(part, '')
  end
  return side.text
end

local function last_record(text)
  local last = end_of(text)
  return pack('>I4', last.before) .. sub(text, last.last_at)
end

---@param bound string? the least record that it may hold, if not its last
local function add_piece(side, text, bound)
  local u = side.user
  local p = piece(side, char(side.number) .. (bound or last_record(text)) .. pack('>I4', u.next_piece), true)
  u.next_piece, p.new = u.next_piece + 1, true
  replace(p, text)
end

local function spill(side)
  local kept, over = cut(gather(side), NEAR_KEPT)
  replace(side, kept)
  if not side.deep then
    return add_piece(side, over, OLDEST)
  end
  local newest = piece(side, directory(side, NEWEST, 0, 1)[1])
  if #newest.text + #over <= PIECE_MOST then
    replace(newest, join(over, newest.text))
  else
    add_piece(side, over)
  end
end

local function refill(side)
  local skip = 0
  repeat
    local p = piece(side, directory(side, NEWEST, skip, 1)[1])
    local taken, left = cut(p.text, NEAR_KEPT - #gather(side))
    replace(side, join(side.text, taken))
    replace(p, left)
    skip = skip + 1
  until #side.text >= NEAR_LEAST or not p.key or sub(p.member, 2, -5) == OLDEST
end

local function rebalance(side)
  local bytes = near_bytes(side)
  if bytes > NEAR_MOST then
    spill(side)
  elseif side.deep and bytes < NEAR_LEAST then
    refill(side)
  end
  for i = 1, side.pieces and #side.pieces or 0 do
    local p = side.pieces[i]
    if p.changed and #p.text > PIECE_MOST then
      local newer, older = cut(p.text, #p.text / 2)
      replace(p, older)
      add_piece(side, newer)
    end
  end
end

local function store_pieces(side)
  local key, emptied = KEYS[side.user.keys + 2], false
  local first, last = '[' .. char(side.number), '(' .. char(side.number + 1)
  if not side.deep then
    call('ZREMRANGEBYLEX', key, first, last) -- It may have outlived a head.
  end
  for _, p in ipairs(side.pieces) do
    if p.changed and p.text == '' then
      call('UNLINK', p.key)
      call('ZREM', key, p.member)
      emptied = true
    elseif p.changed then
      call('SET', p.key, p.text)
      if p.new then
        call('ZADD', key, 0, p.member)
      elseif p.unbound and sub(p.member, 2, -5) ~= OLDEST then
        -- The bound has a user's id, which must not outlive their edge.
        call('ZREM', key, p.member)
        call('ZADD', key, 0, char(side.number) .. last_record(p.text) .. sub(p.member, -4))
      end
    end
  end
  side.deep = true
  -- A load takes a head that is as it read it for proof that the followees are.
  for _, p in ipairs(side.number == 1 and side.pieces or {}) do
    side.user.next_piece = side.user.next_piece + (p.changed and not p.new and 1 or 0)
  end
  if emptied then
    -- The oldest piece must take any record.
    local oldest = call('ZRANGEBYLEX', key, first, last, 'LIMIT', 0, 1)[1]
    if oldest then
      call('ZREM', key, oldest)
      call('ZADD', key, 0, char(side.number) .. OLDEST .. sub(oldest, -4))
    end
    side.deep = oldest ~= nil
  end
end

-- Deletes up to a thousand of a user's pieces, if they are declared.
---@return boolean done whether none is left
local function discard_pieces(u)
  local key, keys = KEYS[u.keys + 2], {}
  local members = call('ZRANGE', key, 0, 999)
  for _, member in ipairs(members) do
    keys[#keys + 1] = piece_key(u, member)
  end
  if #members > 0 and #needed == 0 then
    call('UNLINK', unpack(keys))
    call('ZREM', key, unpack(members))
  end
  return #needed == 0 and #members < 1000
end

