-- Reads users' heads and pieces, for the scripts that follow it. Changes are made
-- to these tables alone, so a script that stops early has written nothing.
--
-- KEYS[2..]  the head and the directory of each user; the pieces; the script's own
-- ARGV[2]    how many users
-- ARGV[3]    a label for each piece: its user's index, and its number
-- Reply      {'need', labels} of the pieces to declare as well

local FORMAT, IS_COPY, IS_LOADED = 1, 4, 8
local HEADER, HEADER_BYTES = '>BBI2I2I2I3I4I4', 19
local SHORT_HEADER, SHORT_BYTES, IS_SHORT = 'BBB', 3, 128
local COPY_HEADER, COPY_BYTES = '>c8c8I6I6I4I4', 36
local FOLLOWING, FOLLOWERS = 1, 2
local OLDEST, NEWEST = '\0\0\0\0\0', '\255\255\255\255\255'

local labels, first_piece_key = ARGV[3], 2 + 2 * ARGV[2]
local own_keys = first_piece_key - 1 + #labels / 6
local users, needed = {}, {}

---@class List records, newest first: front, and then body from `from` to before `to`
---@field front string what has been edited
---@field body string what Redis holds

---@param u table
local function damaged(u)
  error(redis.error_reply('DAMAGED ' .. u.index))
end

---@param index integer the user's, among the keys
---@param stored string? the head, if not Redis's
---@return table user whose elements 1 and 2 are the Lists of its sides
local function user(index, stored)
  local u = users[index]
  if u then
    return u
  end
  stored = stored or redis.call('GET', KEYS[2 * index]) or ''
  u = {index = index, stored = stored, next_piece = 1, header_bytes = HEADER_BYTES, changed = false}
  local format, flags, following_from, following_to, followers_from, following, followers = FORMAT, 0, 0, 0, 0, 0, 0
  if #stored >= SHORT_BYTES and byte(stored) >= IS_SHORT then
    following, followers, following_to = unpack_from(SHORT_HEADER, stored)
    following, following_from, following_to = following - IS_SHORT, SHORT_BYTES, SHORT_BYTES + following_to
    followers_from = following_to
  elseif #stored >= HEADER_BYTES then
    format, flags, following_from, following_to, followers_from, following, followers, u.next_piece = unpack_from(HEADER, stored)
  elseif stored ~= '' then
    damaged(u)
  end
  if format ~= FORMAT or following_from > following_to or following_to > followers_from or followers_from > #stored then
    damaged(u)
  end
  if flags >= IS_COPY then
    local copy = {loaded = flags >= IS_LOADED}
    copy.epoch, copy.claim, copy.version, copy.wanted, copy.used, copy.held = unpack_from(COPY_HEADER, stored, HEADER_BYTES + 1)
    u.copy, u.header_bytes = copy, HEADER_BYTES + COPY_BYTES
  end
  -- A side is deep if it goes on in pieces.
  u[FOLLOWING] = {user = u, tag = '\1', count = following, deep = flags % 2 == 1,
    front = '', body = stored, from = following_from + 1, to = following_to + 1}
  u[FOLLOWERS] = {user = u, tag = '\2', count = followers, deep = flags % 4 >= 2,
    front = '', body = stored, from = followers_from + 1, to = #stored + 1}
  users[index] = u
  return u
end

---@param side table
---@param record string
---@param skip integer
---@param count integer or -1 for all
---@return string[] members of the directory, from the piece where record belongs to older ones
local function directory(side, record, skip, count)
  return redis.call('ZREVRANGEBYLEX', KEYS[2 * side.user.index + 1],
    '[' .. side.tag .. record .. NEWEST, '[' .. side.tag, 'LIMIT', skip, count)
end

local piece_keys

-- An undeclared piece reads as empty, so that one run finds all that are needed.
---@param side table
---@param member string? in the directory: the side's tag, the least record it may hold, its number
---@param may_lack boolean? whether it is right for Redis not to have it
---@return List
local function piece(side, member, may_lack)
  local label = pack('>I2', side.user.index) .. sub(member or damaged(side.user), -4)
  side.pieces = side.pieces or {}
  local p = side.pieces[label]
  if p then
    return p
  elseif not piece_keys then
    piece_keys = {}
    for at = 1, #labels, 6 do
      piece_keys[sub(labels, at, at + 5)] = KEYS[first_piece_key + (at - 1) / 6]
    end
  end
  local key, body = piece_keys[label], ''
  if key then
    body = redis.call('GET', key) or may_lack and '' or damaged(side.user)
  else
    needed[#needed + 1] = label
  end
  p = {key = key, member = member, front = '', body = body, from = 1, to = #body + 1}
  side.pieces[label], side.pieces[#side.pieces + 1] = p, p
  return p
end
