-- Adds up one slice of the zset layout, by bucket. A slice is small, which bounds
-- the time this takes.
--
-- KEYS[1]    the slice
-- ARGV[1,2]  how many points the head says it has, and the time of the last
-- ARGV[3]    the step, or 0 for one bucket; times and step are in the store's unit
-- Reply      {'stale'} if the slice is not that one, or {'ok', then for each bucket
--            a time in it, count, sum, the sum's rounding error, min and max}

local members = redis.call('ZRANGE', KEYS[1], 0, ARGV[1] - 1)
if #members ~= tonumber(ARGV[1]) or string.match(members[#members], '^[^:]+') ~= ARGV[2] then
  return {'stale'}
end

local step, reply = tonumber(ARGV[3]), {'ok'}
local first, stop, count, sum, error, min, max
local function emit()
  if first then
    for _, number in ipairs({first, count, sum, error, min, max}) do
      reply[#reply + 1] = string.format('%.17g', number)
    end
  end
end

for _, member in ipairs(members) do
  local time, text = string.match(member, '^([^:]+):([^:]+)')
  local value = text and string.sub(text, 1, 1) ~= 'N' and tonumber(text) -- NaN is passed over.
  if value then
    time = tonumber(time)
    if not first or time >= stop then
      emit()
      first, count, sum, error, min, max = time, 0, 0, 0, value, value
      local into = step > 0 and math.fmod(time, step)
      stop = into and time - into + (into < 0 and 0 or step) or math.huge
    end
    local total = sum + value
    local kept = total - sum
    count, sum, error = count + 1, total, error + ((sum - (total - kept)) + (value - kept))
    -- The reciprocal tells -0 from 0.
    if value < min or value == min and 1 / value < 0 then min = value end
    if value > max or value == max and 1 / value > 0 then max = value end
  end
end
emit()
return reply
