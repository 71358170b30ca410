-- Replaces one page of the catalog, if nobody else has changed the catalog.
--
-- KEYS[2..4] the catalog's revisions, the page and its manifest
-- KEYS[5..]  keyed heads of the series that come or go
-- ARGV[2,3]  the catalog's present token, and its next
-- ARGV[4,5]  the page's number and contents
-- ARGV[6]    how many revisions to remember
-- ARGV[7]    '' to add series; to retire them, the fold's lease
-- ARGV[8]    how many of the page's slots the caller takes to have keyed heads
-- ARGV[9]    the manifest of a new page
-- ARGV[10..] each head's contents, or '' to remove it
-- Reply      {'ok'}, {'stale'}, {'lost'} if the lease has passed on, or {'old'}
--            if the marker must first be upgraded
local page_size = 128
local state, old = read_marker('revision', 'revision_token', 'pages', 'lease', 'keyed')
if not state then
  return {'gone'}
elseif old then
  return {'old'}
end
local revision, token, pages, lease, keyed = unpack(state)
local keyed_slots = keyed and math.min(math.max(keyed - ARGV[4] * page_size, 0), page_size) or page_size
local retiring = ARGV[7] ~= ''
if token == ARGV[3] then
  return {'ok'}
elseif token ~= ARGV[2] or keyed_slots ~= tonumber(ARGV[8]) then
  return {'stale'}
elseif retiring and lease ~= ARGV[7] then
  return {'lost'}
end

redis.call('LPUSH', KEYS[2], token .. ':' .. ARGV[4])
redis.call('LTRIM', KEYS[2], 0, ARGV[6] - 1)
redis.call('SET', KEYS[3], ARGV[5])
if keyed and tonumber(ARGV[4]) >= tonumber(pages) then
  redis.call('SET', KEYS[4], ARGV[9])
end
for i = 5, #KEYS do
  if ARGV[i + 5] == '' then
    redis.call('UNLINK', KEYS[i])
  else
    redis.call('SET', KEYS[i], ARGV[i + 5])
  end
end
revision = digits(revision + 1)
redis.call('HSET', marker, 'revision', revision, 'revision_token', ARGV[3], 'pages', math.max(pages, ARGV[4] + 1))
if retiring then
  redis.call('HSET', marker, 'floor', revision)
end
return {'ok'}
