-- Replaces some pages of the catalog, if nobody else has changed the catalog.
--
-- KEYS[2..]  those of store_pages; then the keyed heads of the series that come or go
-- ARGV[2,3]  the catalog's present token, and its next
-- ARGV[4]    the fold's lease if series are retired, or else ''
-- ARGV[5]    the caller's claim, or ''
-- ARGV[6]    the ref below which the caller takes heads to be keyed
-- ARGV[7]    how many pages there are; 0 only gives up the turn
-- ARGV[8..]  those of store_pages; then each head's contents, or '' to remove it
-- Reply      {'ok'}, {'stale'}, {'wait'} if another has the turn, {'lost'} if the lease has
--            passed on, or {'old'} if the marker must first be upgraded
local page_size = 128
local state, old = read_marker('revision_token', 'lease', 'keyed', 'turn', 'turn_until')
if not state then
  return {'gone'}
elseif old then
  return {'old'}
end
local token, lease, keyed, turn, turn_until = unpack(state)
local retiring, claim, count = ARGV[4] ~= '', ARGV[5], tonumber(ARGV[7])

local function keyed_slots(below, number)
  return math.min(math.max(below - number * page_size, 0), page_size)
end

local waits = must_wait(turn, turn_until, claim)
if token == ARGV[3] or count == 0 then
  return {'ok'}
elseif waits then
  return {'wait'}
end

local stale = token ~= ARGV[2]
for n = 1, count do
  local number = ARGV[9 + 3 * n]
  stale = stale or keyed_slots(keyed or math.huge, number) ~= keyed_slots(ARGV[6], number)
end
if stale then
  if claim ~= '' then
    give_turn(claim)
  end
  return {'stale'}
elseif retiring and lease ~= ARGV[4] then
  return {'lost'}
end

local revision = store_pages(2, 8, count, ARGV[3])
for i = 3 + 3 * count, #KEYS do
  local head = ARGV[i + 7]
  if head == '' then
    redis.call('UNLINK', KEYS[i])
  else
    redis.call('SET', KEYS[i], head)
  end
end
if retiring then
  redis.call('HSET', marker, 'floor', revision)
end
return {'ok'}
