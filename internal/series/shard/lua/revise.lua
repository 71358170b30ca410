-- Replaces one page of the catalog, if nobody else has changed the catalog.
--
-- KEYS[2,3]  the catalog's revisions, and the page
-- KEYS[4..]  heads of the series that come or go
-- ARGV[2,3]  the catalog's present token, and its next
-- ARGV[4,5]  the page's number and contents
-- ARGV[6]    how many revisions to remember
-- ARGV[7]    '' to add series; to retire them, the fold's lease
-- ARGV[8..]  each head's contents, or '' to remove it
-- Reply      {'ok'}, {'stale'}, or {'lost'} if the lease has passed on

local state = read_marker('revision', 'revision_token', 'pages', 'lease')
if not state then
  return {'gone'}
end
local revision, token, pages, lease = unpack(state)
local retiring = ARGV[7] ~= ''
if token == ARGV[3] then
  return {'ok'}
elseif token ~= ARGV[2] then
  return {'stale'}
elseif retiring and lease ~= ARGV[7] then
  return {'lost'}
end

redis.call('LPUSH', KEYS[2], token .. ':' .. ARGV[4])
redis.call('LTRIM', KEYS[2], 0, ARGV[6] - 1)
redis.call('SET', KEYS[3], ARGV[5])
for i = 4, #KEYS do
  if ARGV[i + 4] == '' then
    redis.call('UNLINK', KEYS[i])
  else
    redis.call('SET', KEYS[i], ARGV[i + 4])
  end
end
revision = digits(revision + 1)
redis.call('HSET', marker, 'revision', revision, 'revision_token', ARGV[3], 'pages', math.max(pages, ARGV[4] + 1))
if retiring then
  redis.call('HSET', marker, 'floor', revision)
end
return {'ok'}
