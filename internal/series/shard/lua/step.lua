-- Runs one step of a fold, and renews the lease.
--
-- Each step replaces the lease's token. So a step runs only on a server that has
-- seen all the steps before it, and a repeat of it is recognised.
--
-- KEYS[2..]  the keys that the commands name
-- ARGV[2..4] the lease's present token, its next, and its term in ms; 0 ends it
-- ARGV[5..]  commands: a name, an index into KEYS, a count, and that many arguments.
--            SERIES has commands for one series, which could be too many for a
--            call. Its arguments are the series' ref, the marker's bytes before
--            them, and a JSON array that has [name, index, arguments...] for each.
-- Reply      {'ok'}, {'lost'} if the lease has passed on, or {'refused', ref, key, error}
--            if one of those failed. The step and the lease end there.

local state = read_marker('lease')
if not state then
  return {'gone'}
elseif state[1] == ARGV[3] then
  return {'ok'}
elseif state[1] ~= ARGV[2] then
  return {'lost'}
end

local counts = {ZCARD = true, HLEN = true, XLEN = true}

-- Returns why one of a series' commands failed, if it did.
local function try(name, key, command)
  if counts[name] then
    -- It is a check, which comes before any change, of the points that the key should have.
    local count, wanted = redis.pcall(name, key), tonumber(command[3])
    if type(count) == 'table' then
      return count.err
    end
    -- A stream takes no id before its last, so nothing may be in the way.
    local wrong = count < wanted or name == 'XLEN' and count > wanted
    return wrong and 'it has ' .. count .. ' points of ' .. wanted
  end
  local reply = redis.pcall(name, key, unpack(command, 3))
  -- These two remove, and fail only where there is nothing of ours to remove.
  if type(reply) ~= 'table' or name == 'TS.DEL' or name == 'ZREM' then
    return
  end
  -- TS.MADD answers for each point.
  for _, answer in ipairs(reply) do
    if type(answer) == 'table' then
      return answer.err
    end
  end
  return reply.err
end

local ends = now() + ARGV[4]
local i, last = 5, #ARGV
while i <= last do
  local count = tonumber(ARGV[i + 2])
  if ARGV[i] ~= 'SERIES' then
    redis.call(ARGV[i], KEYS[tonumber(ARGV[i + 1])], unpack(ARGV, i + 3, i + 2 + count))
  else
    for _, command in ipairs(cjson.decode(ARGV[i + 5])) do
      local key = KEYS[tonumber(command[2])]
      local failure = try(command[1], key, command)
      if failure then
        redis.call('HSET', marker, 'bytes', ARGV[i + 4], 'lease', '', 'lease_until', 0)
        return {'refused', ARGV[i + 3], key, failure}
      end
    end
  end
  i = i + 3 + count
end
redis.call('HSET', marker, 'lease', ARGV[3], 'lease_until', digits(ends))
if ARGV[4] == '0' then
  -- The fold's data has passed through Lua, whose garbage newer servers count
  -- as used memory and collect only as more scripts run. This much work is
  -- bounded, and ends the cycle under way and one more in a small heap.
  collectgarbage('step', 512)
  collectgarbage('step', 512)
end
return {'ok'}
