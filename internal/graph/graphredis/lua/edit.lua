-- Adds records to a side and takes them out. A side is its front, its part of the body,
-- and then its pieces. New records go in the front, so most edits read nothing else.

-- A side that outgrows its head and body keeps the newest half there, and is refilled
-- from its pieces when that runs low. A piece fills one of the allocator's sizes.
local NEAR_MOST, NEAR_KEPT, NEAR_LEAST, PIECE_MOST = 6144, 3072, 1536, 32762

---@param list List
local function replace(list, text)
  list.text, list.changed = text, true
  work = work + #text / 2
end

-- Notes that a side has gained or lost a record, and the work that storing it may take.
local function recount(side, more)
  local bytes = #side.text + side.size
  side.count, side.user.changed = side.count + more, true
  work = work + ((bytes > NEAR_MOST or side.deep and bytes < NEAR_LEAST) and PIECE_MOST or bytes) / 2
end

---@param side Side?
---@return Spot? record of a user in a side, whatever its time
---@return List? list that has it
local function find_user(side, id)
  if not side then
    return
  end
  local spot = search(side.text, id)
  if spot then
    return spot, side
  end
  spot = side.size > 0 and search(part_of(side).text, id)
  if spot or not side.deep then
    return spot, side.part
  end
  side.members = side.members or directory(side, NEWEST, 0, -1)
  for i = 1, math.max(#side.members, 1) do
    -- One that is not declared yet counts too, or a batch would need more keys than a call may have.
    work = work + 200
    local list = piece(side, side.members[i])
    spot = search(list.text, id)
    if spot then
      return spot, list
    end
  end
end

---@return Spot where a record is or belongs
---@return List list in which that is
local function locate_in_side(side, time, id)
  local spot, list = locate(side.text, time, id), side
  if spot.at > #list.text and side.size > 0 then
    list = part_of(side)
    spot = locate(list.text, time, id)
  end
  if spot.at > #list.text and side.deep then
    list = piece(side, directory(side, pack('>I4', time) .. id, 0, 1)[1])
    spot, work = locate(list.text, time, id), work + 200
  end
  return spot, list
end

---@param list List one of the side's
---@param present boolean whether the record goes in at spot, or comes out
local function splice(side, list, spot, time, id, present)
  replace(list, present and with(list.text, spot, time, id) or without(list.text, spot, id))
  recount(side, present and 1 or -1)
  if list.member and not present and sub(list.member, 2, -5) == pack('>I4', time) .. id then
    list.unbound = true
  end
end

local function set(side, time, id, present)
  local front = side.text
  if present and front ~= '' then
    -- Most records are the newest of their side, and fit in its first run.
    local size, newest = unpack_from('>BI4', front)
    local gap = time > newest and gap_text(time - newest)
    size = gap and size + #id + #gap
    if size and size <= RUN_MOST then
      side.text = pack('>BI4', size, time) .. id .. gap .. sub(front, 6)
      return recount(side, 1)
    end
  end
  local spot, list = locate_in_side(side, time, id)
  if (spot.held or false) ~= present then
    splice(side, list, spot, time, id, present)
  end
end

