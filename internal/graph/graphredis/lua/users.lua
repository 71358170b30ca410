-- Reads users and their pieces, for the scripts that follow it. Changes are made
-- to these tables alone, so a script that stops early has written nothing.
--
-- KEYS[2..]  for each user, the head, the body and the directory, then but for a copy
--            the bucket, and during a migration the head of format 1. After those come
--            the pieces, and the script's own
-- ARGV[2]    the users, each behind its length
-- ARGV[3]    a label for each piece: its user's index, and its number
-- ARGV[4]    the number of buckets and the flags that the caller knows of, or '' for copies
-- Reply      a word, and the marker, before all else. It is {'again', marker, labels, indexes}
--            if the caller must heed the marker, declare more pieces, or convert some users

local IS_COPY, IS_LOADED, IS_DEEP = 1, 2, 128
local HEADER, COPY_HEADER, SECTION, SHORT_SECTION = '>BBI4Bc0', '>c8c8I6I6I4I4', '>BI4I2I2c0', 'BBBc0'
local OLDEST, NEWEST = '\0\0\0\0\0', '\255\255\255\255\255'

local users, buckets, needed, unconverted = {}, {}, {}, {}
local stale, keys_each = false, 3
local epoch, bucket_count, flags, bucket_bytes, known_buckets

local function again()
  return {'again', marker, table.concat(needed), table.concat(unconverted)}
end

if ARGV[4] == '' then
  -- A copy of what SQL holds counts only in the epoch in which it was loaded.
  epoch = sub(marker, #ARGV[1] + 1, #ARGV[1] + 8)
else
  local known_flags
  bucket_count, flags, bucket_bytes = unpack_from(TABLE, marker, #ARGV[1] + 1)
  known_buckets, known_flags = unpack_from('>I4B', ARGV[4])
  if known_flags % 2 ~= flags % 2 then
    return again()
  end
  keys_each = 4 + flags % 2
end

local ids_at = 1
while ids_at <= #ARGV[2] do
  local index, id = #users + 1, nil
  id, ids_at = unpack_from('Bc0', ARGV[2], ids_at)
  -- Elements 1 to last are the user's Sides. A table that has room from the start costs half as much.
  users[index] = {false, false, id = id, index = index, keys = 2 + (index - 1) * keys_each, last = 0,
    head = false, next_piece = false, changed = false, new_head = false}
end
local labels, first_piece_key = ARGV[3], 2 + #users * keys_each
local own_keys = first_piece_key - 1 + #labels / 6

---@class List a packed list
---@field text string
---@field changed boolean?
---@field member string? a piece's, in the directory
---@field unbound boolean? whether the record that is a piece's bound has been taken out

---@class Side: List its text is the front, which is in the head or the entry
---@field deep boolean whether it goes on in pieces
---@field size integer how many bytes its part of the body has
---@field part List? that part, once it has been read

local function damaged(u)
  error(redis.error_reply('DAMAGED ' .. u.index))
end

---@return List
local function bucket_of(u)
  if not u.bucket then
    local key = KEYS[u.keys + 3]
    if known_buckets ~= bucket_count and address(u.id, known_buckets) ~= address(u.id, bucket_count) then
      stale = true
      return {text = char(FORMAT)}
    end
    u.bucket = buckets[key] or {text = call('GET', key) or ''}
    buckets[key] = byte(u.bucket.text) == FORMAT and u.bucket or damaged(u)
  end
  return u.bucket
end

---@return string entry the user's in their bucket, or ''
local function entry_of(u)
  local text = bucket_of(u).text
  local at = find_entry(text, u.id)
  return at and sub(text, at + 1, at + byte(text, at)) or ''
end

local function body_of(u)
  return call('GET', KEYS[u.keys + 1]) or ''
end

-- Sets a user's head and, if that is '', the entry, as they are stored.
local function fetch(u)
  u.head = call('GET', KEYS[u.keys]) or ''
  if u.head == '' then
    u.entry = epoch and '' or entry_of(u)
    if u.entry == '' and keys_each == 5 and call('EXISTS', KEYS[u.keys + 4]) == 1 then
      unconverted[#unconverted + 1] = pack('>I2', u.index)
    end
  end
  return u
end

---@return Side
local function new_side(u, number, count, text, deep, size)
  local side = {user = u, number = number, count = count, text = text, deep = deep, size = size, part = false, changed = false}
  u[number], u.last = side, number > u.last and number or u.last
  return side
end

local function side_of(u, number)
  return u[number] or new_side(u, number, 0, '', false, 0)
end

local function parse_head(u)
  local head = u.head
  local format, head_flags, next_piece, id, at = unpack_from(HEADER, head)
  if format ~= FORMAT or id ~= u.id then
    damaged(u)
  end
  u.next_piece = next_piece
  if head_flags ~= 0 then
    local copy = {flags = head_flags}
    copy.epoch, copy.claim, copy.version, copy.wanted, copy.used, copy.followers, at = unpack_from(COPY_HEADER, head, at)
    u.copy, copy.loaded = copy, head_flags % 4 >= IS_LOADED
  end
  while at <= #head do
    local tag, count, size, front
    tag, count, size, front, at = unpack_from(SECTION, head, at)
    new_side(u, tag % IS_DEEP, count, front, tag >= IS_DEEP, size)
  end
end

---@param index integer the user's, among the keys
local function user(index)
  local u = users[index]
  if u.next_piece then
    return u
  elseif fetch(u).head ~= '' then
    parse_head(u)
    return u
  elseif u.entry == u.id then
    damaged(u)
  end
  u.next_piece = 1
  local at = #u.id + 1
  while at <= #u.entry do
    local number, count, front
    number, count, front, at = unpack_from(SHORT_SECTION, u.entry, at)
    new_side(u, number, count, front, false, 0)
  end
  return u
end

---@param side Side
---@return List part what the body has of it
local function part_of(side)
  if not side.part then
    -- Lua hashes every byte of a string that it is given, so the other parts are not read.
    local u, from = side.user, 0
    for number = 1, side.number - 1 do
      from = from + (u[number] and u[number].size or 0)
    end
    local text = side.size > 0 and call('GETRANGE', KEYS[u.keys + 1], from, from + side.size - 1) or ''
    side.part = #text == side.size and {text = text, changed = false} or damaged(u)
  end
  return side.part
end

---@param count integer or -1 for all
---@return string[] members of the directory, from the piece where record belongs to older ones
local function directory(side, record, skip, count)
  local tag = '[' .. char(side.number)
  return call('ZREVRANGEBYLEX', KEYS[side.user.keys + 2], tag .. record .. NEWEST, tag, 'LIMIT', skip, count)
end

local piece_keys

---@param member string in the directory: the side's number, the least record it may hold, its own number
---@return string? key if it has been declared
local function piece_key(u, member)
  if not piece_keys then
    piece_keys = {}
    for at = 1, #labels, 6 do
      piece_keys[sub(labels, at, at + 5)] = KEYS[first_piece_key + (at - 1) / 6]
    end
  end
  local label = pack('>I2', u.index) .. sub(member, -4)
  if not piece_keys[label] then
    needed[#needed + 1] = label
  end
  return piece_keys[label]
end

-- An undeclared piece reads as empty, so that one run finds all that are needed.
---@param member string?
---@param may_lack boolean? whether it is right for Redis not to have it
---@return List
local function piece(side, member, may_lack)
  local number = sub(member or damaged(side.user), -4)
  side.pieces = side.pieces or {}
  local p = side.pieces[number]
  if not p then
    local key = piece_key(side.user, member)
    p = {key = key, member = member, text = key and (call('GET', key) or not may_lack and damaged(side.user)) or ''}
    side.pieces[number], side.pieces[#side.pieces + 1] = p, p
  end
  return p
end

