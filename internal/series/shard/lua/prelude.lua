-- Precedes every script that works on an existing shard.
--
-- KEYS[1]  the shard's marker
-- ARGV[1]  the store's identity
-- Reply    {'gone'} if the marker is missing or belongs to another store

local marker = KEYS[1]

-- What the marker has for it from format 2 on.
local identity = '2:' .. ARGV[1]

-- Returns the marker's fields, or nil if it is not ours, and whether it is of format 1.
local function read_marker(...)
  local fields = redis.call('HMGET', marker, 'identity', ...)
  local owner = table.remove(fields, 1)
  if owner == identity or owner == ARGV[1] then
    return fields, owner ~= identity
  end
end

-- Reports whether an older revision of the catalog led to this one, and no series has left since.
local function still_numbers(revisions, number, token)
  local present, floor = unpack(redis.call('HMGET', marker, 'revision', 'floor'))
  local age = present - number
  local known = age > 0 and tonumber(number) >= tonumber(floor) and redis.call('LINDEX', revisions, age - 1)
  return known and string.match(known, '^%x+') == token
end

-- Some Redis releases pass a round number to a command as 1e+8.
local function digits(number)
  return string.format('%d', number)
end

-- Redis's clock, in milliseconds.
local function now()
  local time = redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

-- How many ms others wait for a process that has the next turn and never takes it.
local turn_term = 500

-- A turn that ends more than a term from now was given by another server's clock.
local function turn_is_on(turn_until)
  local left = turn_until - now()
  return left > 0 and left <= turn_term
end

-- Adds the strings at KEYS[first..] to reply, '' for one that is missing or no
-- string, until they pass a number of bytes.
local function append_strings(reply, first, budget)
  budget = tonumber(budget)
  for i = first, #KEYS do
    local value = redis.pcall('GET', KEYS[i]) or ''
    if type(value) == 'table' then
      -- Any other failure is raised.
      value = value.err:find('WRONGTYPE') and '' or redis.call('GET', KEYS[i])
    end
    reply[#reply + 1] = value
    budget = budget - #value
    if budget <= 0 then
      break
    end
  end
  return reply
end

-- Returns a log entry's weight and data, or 0 and '' if it is missing.
local function read_entry(log, number)
  local found = redis.call('XRANGE', log, digits(number), digits(number))[1]
  if not found then
    return 0, ''
  end
  return tonumber(found[2][6]), found[2][8]
end

