-- Adds records to a side and takes them out. An edit costs by how far into a list
-- it is, and new follows are at the start.

-- Work is counted in bytes walked. A batch ends once it has done a few
-- milliseconds' worth, and its caller sends the rest again.
local MOST_WORK, work = 200000, 0

---@param first integer the first byte of a record's user
---@return integer bytes of the record
local function record_bytes(first)
  return first < 8 and first + 5 or first < 135 and 12 or first == 135 and 13 or first == 136 and 21 or first - 131
end

---@param list List
---@return integer
local function length(list)
  return #list.front + list.to - list.from
end

-- Lua's own < on strings follows the server's locale, so this goes by bytes.
---@return integer at where the first record that is not newer than record starts, or to
---@return boolean same whether it is that record
local function seek(text, at, to, record)
  local time, shared = unpack_from('>I4', record), ''
  while at < to do
    local a, b, c, d, first = byte(text, at, at + 4)
    local order = ((a * 256 + b) * 256 + c) * 256 + d - time
    if order == 0 then
      -- One that lacks the start which the last had in common with record is older.
      if shared ~= '' and sub(text, at, at + #shared - 1) ~= shared then
        return at, false
      end
      local from = shared == '' and 5 or #shared + 1
      for i = from, #record do
        order = byte(text, at + i - 1) - byte(record, i)
        if order ~= 0 then
          shared = i > from and sub(record, 1, i - 1) or shared
          break
        end
      end
    end
    if order <= 0 then
      return at, order == 0
    end
    at = at + record_bytes(first)
  end
  return to, false
end

---@param list List
---@return integer offset where record is or belongs
---@return boolean held
local function locate(list, record)
  local at, held = seek(list.front, 1, #list.front + 1, record)
  if at > #list.front then
    at, held = seek(list.body, list.from, list.to, record)
    at = at - list.from + #list.front + 1
  end
  work = work + at
  return at - 1, held
end

---@return integer? at where the record of a user starts
local function search(text, at, to, id)
  local user_at = at + 4
  local hit = at < to and find(text, id, user_at, true)
  while hit and hit < to do
    -- The same bytes may lie across two records.
    while user_at < hit do
      local first = byte(text, user_at)
      user_at = user_at + (first >= 8 and first < 135 and 12 or record_bytes(first)) -- A call costs as much as all the rest.
    end
    if user_at == hit then
      return user_at - 4
    end
    hit = find(text, id, user_at, true)
  end
end

---@param list List
---@return string? record of the user
---@return integer? offset
local function find_in(list, id)
  work = work + length(list) / 8
  local at = search(list.front, 1, #list.front + 1, id)
  if at then
    return sub(list.front, at, at + 3) .. id, at - 1
  end
  at = search(list.body, list.from, list.to, id)
  if at then
    work = work + at - list.from
    return sub(list.body, at, at + 3) .. id, at - list.from + #list.front
  end
end

---@return string? record of a user in a side, whatever its time
---@return integer? offset
---@return List? list
local function find_user(side, id)
  local record, offset = find_in(side, id)
  if record or not side.deep then
    return record, offset, side
  end
  side.members = side.members or directory(side, NEWEST, 0, -1)
  for i = 1, math.max(#side.members, 1) do
    -- One that is not declared yet counts too, or a batch would need more keys than a call may have.
    work = work + 200
    local list = piece(side, side.members[i])
    record, offset = find_in(list, id)
    if record then
      return record, offset, list
    end
  end
end

---@return List list where a record is or belongs
---@return integer offset
---@return boolean held
local function locate_in_side(side, record)
  local offset, held = locate(side, record)
  if side.deep and offset == length(side) then
    local list = piece(side, directory(side, record, 0, 1)[1])
    work = work + length(list) / 4
    return list, locate(list, record)
  end
  return side, offset, held
end

---@param list List one of the side's
---@param present boolean whether record goes in at offset, or comes out
local function splice(side, list, offset, record, present)
  local edited = present and offset or offset + #record
  local front, more = list.front, edited - #list.front
  if more > 0 then
    front, list.from = front .. sub(list.body, list.from, list.from + more - 1), list.from + more
  end
  list.front = sub(front, 1, offset) .. (present and record or '') .. sub(front, edited + 1)
  list.changed, side.user.changed = true, true
  side.count = side.count + (present and 1 or -1)
end

---@return boolean changed
local function set(side, record, present)
  local list, offset, held = locate_in_side(side, record)
  if held ~= present then
    splice(side, list, offset, record, present)
  end
  return held ~= present
end
