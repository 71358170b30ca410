-- Edits packed lists, as runs.go describes them. An edit skips whole runs, and walks one.

-- Work is counted in about a hundredth of a microsecond. A batch ends once it has done a
-- few milliseconds' worth, and its caller sends the rest again.
local MOST_WORK, work = 200000, 0
local RUN_MOST, FAR = 255, math.huge

---@class Spot a record of a packed list, or the end of one of its runs
---@field run integer where the run starts
---@field at integer where the record does
---@field before integer? the time of the record before it in the run
---@field user_at integer? where the record's user starts
---@field time integer? the record's
---@field held boolean? whether it is the record that was looked for
---@field last_at integer? at the end of a run, where its last user starts

local function gap_text(gap)
  return gap < 64 and char(gap) or gap < 0x4000 and pack('>I2', gap + 0x4000) or gap < 0x700000 and pack('>I3', gap + 0x800000)
    or gap < 0xF000000 and pack('>I4', gap + 0xF0000000) or pack('>BI4', 255, gap)
end

---@return integer gap
---@return integer user_at
local function read_gap(text, at)
  local a, b, c, d = byte(text, at, at + 3)
  if a < 64 then
    return a, at + 1
  elseif a < 128 then
    return (a - 64) * 256 + b, at + 2
  elseif a < 240 then
    return ((a - 128) * 256 + b) * 256 + c, at + 3
  elseif a < 255 then
    return (((a - 240) * 256 + b) * 256 + c) * 256 + d, at + 4
  end
  return unpack_from('>I4', text, at + 1)
end

-- Lua's own < on strings follows the server's locale, so this goes by bytes.
---@return integer order below zero if the user at a place in text comes before id
local function compare(text, at, id)
  local from = 1
  while from + 8 <= #id and sub(text, at + from - 1, at + from + 6) == sub(id, from, from + 7) do
    from = from + 8
  end
  for i = from, #id do
    local order = byte(text, at + i - 1) - byte(id, i)
    if order ~= 0 then
      work = work + 10 * (i - from + 1) + 2 * from
      return order
    end
  end
  return 0
end

-- Goes through a run until a record is no newer than that of a time and a user, or until
-- a record's user starts at stop or later. With a user and no time, stop is where that
-- user's bytes were found. They may lie across two records, and are then looked for again.
---@return Spot
local function walk(text, run, stop, time, id)
  local size, now, first = unpack_from('>BI4B', text, run)
  local at, user_at, ends, before = run + 1, run + 5, run + 1 + size, nil
  local searching, limit = id and not time, time or -1
  while true do
    if searching and user_at > stop then
      stop = find(text, id, user_at, true) or FAR
    end
    local order = user_at >= stop and 0 or now == limit and compare(text, user_at, id) or now - limit
    if order <= 0 then
      return {run = run, at = at, before = before, user_at = user_at, time = now, held = order == 0}
    end
    at = user_at + (first < 8 and first + 1 or first < 135 and 8 or first == 135 and 9 or first == 136 and 17 or first - 135)
    if at >= ends then
      return {run = run, at = at, before = now, last_at = user_at}
    end
    before, work = now, work + 15
    -- A call costs as much as all the rest, so the usual gaps are read here.
    local a, b, c, d = byte(text, at, at + 3)
    if a < 64 then
      now, user_at, first = now - a, at + 1, b
    elseif a >= 128 and a < 240 then
      now, user_at, first = now - ((a - 128) * 256 + b) * 256 - c, at + 3, d
    else
      a, user_at = read_gap(text, at)
      now, first = now - a, byte(text, user_at)
    end
  end
end

---@return Spot where the record of a time and a user is, or belongs
local function locate(text, time, id)
  if text == '' then
    return {run = 1, at = 1}
  end
  local run, next_run = 1, 2 + byte(text)
  while next_run <= #text do
    local size, newest = unpack_from('>BI4', text, next_run)
    if newest < time or newest == time and compare(text, next_run + 5, id) < 0 then
      break
    end
    run, next_run, work = next_run, next_run + 1 + size, work + 15
  end
  return walk(text, run, FAR, time, id)
end

---@return integer run where the one that has a byte of text starts
local function run_with(text, at, run)
  local next_run = run + 1 + byte(text, run)
  while next_run <= at do
    run, next_run, work = next_run, next_run + 1 + byte(text, next_run), work + 6
  end
  return run
end

---@return Spot? record of a user, whatever its time
local function search(text, id)
  work = work + #text / 4
  local run, hit = 1, find(text, id, 1, true)
  while hit do
    run = run_with(text, hit, run)
    local spot = walk(text, run, hit, nil, id)
    if spot.held then
      return spot
    end
    hit = find(text, id, spot.at, true)
  end
end

-- Makes one run of two stretches of records, or two if that would be too long.
---@param newer string the start of a run, without its length
---@param before integer? the time of newer's last record
---@param time integer? that of older's first
---@param older string? records, from the first one's user on
local function runs(newer, before, time, older)
  if before and time then
    local gap = gap_text(before - time)
    local size = #newer + #gap + #older
    if size <= RUN_MOST then
      return char(size) .. newer .. gap .. older
    end
  end
  return (before and char(#newer) .. newer or '') .. (time and pack('>BI4', 4 + #older, time) .. older or '')
end

---@param spot Spot where the record belongs
local function with(text, spot, time, id)
  if text == '' then
    return runs('', nil, time, id)
  end
  local run, at, before = spot.run, spot.at, spot.before
  local last, rest_at = run + byte(text, run), spot.user_at or at
  local record = (before and gap_text(before - time) or pack('>I4', time)) .. id .. (spot.time and gap_text(time - spot.time) or '')
  local size = last - run + #record - (rest_at - at)
  if size <= RUN_MOST then
    return sub(text, 1, run - 1) .. char(size) .. sub(text, run + 1, at - 1) .. record .. sub(text, rest_at)
  end
  return sub(text, 1, run - 1) .. runs(sub(text, run + 1, at - 1), before, time, id)
    .. runs('', nil, spot.time, sub(text, rest_at, last)) .. sub(text, last + 1)
end

---@param spot Spot where the user's record is
local function without(text, spot, id)
  local run, next_at, time, older = spot.run, spot.user_at + #id, nil, nil
  local last = run + byte(text, run)
  if next_at <= last then
    local gap, user_at = read_gap(text, next_at)
    time, older = spot.time - gap, sub(text, user_at, last)
  end
  return sub(text, 1, run - 1) .. runs(sub(text, run + 1, spot.at - 1), spot.before, time, older) .. sub(text, last + 1)
end

---@return Spot the end of a list that is not empty
local function end_of(text)
  return walk(text, run_with(text, #text, 1), FAR)
end

local function join(newer, older)
  if newer == '' or older == '' then
    return newer .. older
  end
  local spot, size, time = end_of(newer), unpack_from('>BI4', older)
  return sub(newer, 1, spot.run - 1) .. runs(sub(newer, spot.run + 1), spot.before, time, sub(older, 6, 1 + size)) .. sub(older, 2 + size)
end

---@return string newer about the fewest records that fill so many bytes, or all
---@return string older
local function cut(text, bytes)
  if bytes >= #text then
    return text, ''
  end
  local spot = walk(text, run_with(text, bytes, 1), bytes + 6)
  local run = spot.run
  local last = run + byte(text, run)
  return sub(text, 1, run - 1) .. runs(sub(text, run + 1, spot.at - 1), spot.before),
    runs('', nil, spot.time, spot.time and sub(text, spot.user_at, last)) .. sub(text, last + 1)
end

