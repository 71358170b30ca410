-- Puts each user who has changed in the form that suits their size, and writes them.
-- draft.go does the same in Go.

local ENTRY_MOST, BODY_LEAST, MOST_ROOM, STRING_OVERHEAD = 255, 1024, 96, 6
local frexp = math.frexp

---@return integer bytes the most that a string can have in the allocator's size at or below its own
---@return integer step from that size to the next
local function size_class(bytes)
  local step = (bytes + STRING_OVERHEAD) / frexp(bytes + STRING_OVERHEAD) / 8
  return bytes - (bytes + STRING_OVERHEAD) % step, step
end

-- The allocator would round a string up by as much as a quarter. So a body fills one of its
-- sizes, and the fronts take the rest. Until they could fill the next, only the head is written.
local function arrange(u)
  local total, body, sides, edited = 0, 0, 0, false
  for number = 1, u.last do
    local side = u[number]
    if side then
      local bytes = near_bytes(side)
      if bytes > NEAR_MOST or side.deep then
        rebalance(side)
        bytes = near_bytes(side)
      end
      total, body, sides = total + bytes, body + bytes - #side.text, sides + 1
      edited = edited or side.part and side.part.changed
    end
  end
  u.small = total <= ENTRY_MOST and not epoch or nil
  if u.small or u.head == '' and not epoch then
    bucket_of(u) -- It may be lost, and that must show before anything is written.
  end
  -- A cut may add a few bytes to a side.
  local wanted, allocated = total < BODY_LEAST and 0 or size_class(total - 8 * sides), 0
  if body > 0 then
    local below, step = size_class(body - 1)
    allocated = below + step
  end
  local refit = wanted > allocated or wanted == 0 and body > 0 or edited and allocated - body > MOST_ROOM
  if not (refit or edited) then
    return
  end
  local parts = {}
  for number = 1, u.last do
    local side = u[number]
    if side and refit and gather(side) ~= '' then
      side.text, side.part.text = cut(side.text, math.ceil(#side.text * (total - wanted) / total) + 4)
    end
    parts[#parts + 1] = side and part_of(side).text or nil
  end
  u.new_body = #parts == 2 and parts[1] .. parts[2] or table.concat(parts) -- That is slow for long strings.
end

---@param entry string the user's, or '' for none
local function set_entry(u, entry)
  local bucket = bucket_of(u)
  local text, sized = bucket.text, entry ~= '' and char(#entry) .. entry or ''
  local at = find_entry(text, u.id)
  replace(bucket, at and sub(text, 1, at - 1) .. sized .. sub(text, at + 1 + byte(text, at)) or char(FORMAT) .. sized .. sub(text, 2))
  bucket_bytes = math.max(bucket_bytes + #bucket.text - #text, 0)
end

-- Takes a user as draft.go has encoded them, for store to write.
local function put(u, entry, head, body)
  if not epoch then
    set_entry(u, entry)
  end
  u.new_head, u.new_body = head, body
end

local function head_text(u)
  local copy, head = u.copy, pack(HEADER, FORMAT, u.copy and u.copy.flags or 0, u.next_piece, #u.id, u.id)
  if copy then
    head = head .. pack(COPY_HEADER, copy.epoch, copy.claim, copy.version, copy.wanted, copy.used, copy.followers)
  end
  for number = 1, u.last do
    local side = u[number]
    local bytes = side and near_bytes(side) or 0
    if bytes > 0 or side and side.deep then
      head = head .. pack('>BI4I2I2', side.deep and number + IS_DEEP or number, side.count, bytes - #side.text, #side.text) .. side.text
    end
  end
  return head
end

local function encode(u)
  local deep, entry_bytes = false, #u.id
  for number = 1, u.last do
    local side = u[number]
    if side then
      if side.pieces then
        store_pieces(side)
      end
      deep, entry_bytes = deep or side.deep, entry_bytes + (side.text ~= '' and 3 + #side.text or 0)
    end
  end
  if not u.small or deep or entry_bytes > ENTRY_MOST then
    u.new_head = head_text(u)
    return u.head == '' and not epoch and set_entry(u, u.id)
  end
  local entry = ''
  for number = 1, u.last do
    local side = u[number]
    if side and side.text ~= '' then
      entry = entry .. pack('BBB', number, side.count, #side.text) .. side.text
    end
  end
  set_entry(u, entry ~= '' and u.id .. entry or '')
  u.new_head = u.head ~= '' and '' or nil
end

---@param text string? '' to delete the key, or nil to leave it
local function write(key, text)
  if text == '' then
    call('UNLINK', key)
  elseif text then
    call('SET', key, text)
  end
end

---@return boolean stored false if the script must be run again, and has written nothing
local function store()
  for i = 1, #users do
    if users[i].changed then
      arrange(users[i])
    end
  end
  if stale or #needed > 0 or #unconverted > 0 then
    return false
  end
  for i = 1, #users do
    local u = users[i]
    if u.changed then
      encode(u)
    end
    if u.new_head or u.new_body then
      write(KEYS[u.keys], u.new_head)
      write(KEYS[u.keys + 1], u.new_body)
    end
  end
  local resized = false
  for key, bucket in pairs(buckets) do
    if bucket.changed then
      resized = call('SET', key, bucket.text)
    end
  end
  if resized then
    local text = pack(TABLE, bucket_count, flags, bucket_bytes)
    marker = ARGV[1] .. text .. sub(marker, #ARGV[1] + #text + 1)
    call('SET', KEYS[1], marker)
  end
  return true
end

