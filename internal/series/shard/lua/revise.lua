-- Replaces some pages of the catalog, if nobody else has changed the catalog.
--
-- A process that keeps revising never has to catch up, so it could win every race. One
-- that loses with a claim therefore gets the next turn, for which the others wait.
--
-- KEYS[2]    the catalog's revisions
-- KEYS[3..]  for each page its own key, its group of filters and its manifest; then the
--            keyed heads of the series that come or go
-- ARGV[2,3]  the catalog's present token, and its next
-- ARGV[4]    how many revisions to remember
-- ARGV[5]    the fold's lease if series are retired, or else ''
-- ARGV[6,7]  the caller's claim or '', and how many ms a turn lasts
-- ARGV[8]    the ref below which the caller takes heads to be keyed
-- ARGV[9]    the manifest of a new page
-- ARGV[10]   how many pages there are; 0 only gives up the turn
-- ARGV[11..] for each page its contents, filter and number; then each head's contents, or
--            '' to remove it
-- Reply      {'ok'}, {'stale'}, {'wait'} if another has the turn, {'lost'} if the lease has
--            passed on, or {'old'} if the marker must first be upgraded
local page_size = 128
local state, old = read_marker('revision', 'revision_token', 'pages', 'lease', 'keyed', 'turn', 'turn_until')
if not state then
  return {'gone'}
elseif old then
  return {'old'}
end
local revision, token, pages, lease, keyed, turn, turn_until = unpack(state)
local retiring, claim, term, first_head = ARGV[5] ~= '', ARGV[6], tonumber(ARGV[7]), 3 + 3 * ARGV[10]

-- KEYS[i] goes with this argument.
local function argument(i)
  return ARGV[i + 8]
end

local function keyed_slots(below, number)
  return math.min(math.max(below - number * page_size, 0), page_size)
end

if turn == claim then
  redis.call('HDEL', marker, 'turn', 'turn_until')
end
if token == ARGV[3] or first_head == 3 then
  return {'ok'}
end
if turn and turn ~= claim then
  -- A turn that ends more than a term from now was given by another server's clock.
  local left = turn_until - now()
  if left > 0 and left <= term then
    return {'wait'}
  end
  redis.call('HDEL', marker, 'turn', 'turn_until')
end

local stale, numbers = token ~= ARGV[2], {}
for i = 3, first_head - 1, 3 do
  local number = argument(i + 2)
  numbers[#numbers + 1] = number
  stale = stale or keyed_slots(keyed or math.huge, number) ~= keyed_slots(ARGV[8], number)
end
if stale then
  if claim ~= '' then
    redis.call('HSET', marker, 'turn', claim, 'turn_until', digits(now() + term))
  end
  return {'stale'}
elseif retiring and lease ~= ARGV[5] then
  return {'lost'}
end

redis.call('LPUSH', KEYS[2], token .. ':' .. table.concat(numbers, ' '))
redis.call('LTRIM', KEYS[2], 0, ARGV[4] - 1)
local page_count = tonumber(pages)
for i = 3, first_head - 1, 3 do
  local number = argument(i + 2)
  redis.call('SET', KEYS[i], argument(i))
  redis.pcall('HSET', KEYS[i + 1], number, argument(i + 1)) -- A key that is no hash rules no page out.
  if keyed and tonumber(number) >= tonumber(pages) then
    redis.call('SET', KEYS[i + 2], ARGV[9])
  end
  page_count = math.max(page_count, number + 1)
end
for i = first_head, #KEYS do
  if argument(i) == '' then
    redis.call('UNLINK', KEYS[i])
  else
    redis.call('SET', KEYS[i], argument(i))
  end
end
revision = digits(revision + 1)
redis.call('HSET', marker, 'revision', revision, 'revision_token', ARGV[3], 'pages', digits(page_count))
if retiring then
  redis.call('HSET', marker, 'floor', revision)
end
return {'ok'}
