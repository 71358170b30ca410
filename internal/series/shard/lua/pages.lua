-- Reads some of the catalog's pages or filters, and says which pages have changed
-- since a revision, at one instant.
--
-- KEYS[2]    the catalog's revisions
-- KEYS[3..]  pages, or groups of filters
-- ARGV[2,3]  the revision that the caller has, and its token
-- ARGV[4]    bytes after which to read no more keys
-- ARGV[5]    'pages' or 'filters'
-- Reply      {'ok', revision, token, page count, changed, keyed, page or group...}.
--            changed is page numbers and spaces, or 'all' if the caller's revision is
--            too old or did not lead to this one. A group is its filters end to end.

local state = read_marker('revision', 'revision_token', 'pages', 'keyed')
if not state then
  return {'gone'}
end
local revision, token, pages, keyed = unpack(state)
local changed = ''
if token ~= ARGV[3] then
  local age = revision - ARGV[2]
  local changes = age > 0 and redis.call('LRANGE', KEYS[2], 0, age - 1) or {}
  if changes[age] and string.match(changes[age], '^%x+') == ARGV[3] then
    changed = string.gsub(table.concat(changes, ' '), '%x+:', '')
  else
    changed = 'all'
  end
end
local reply = {'ok', revision, token, pages, changed, keyed}
if ARGV[5] == 'pages' then
  return append_strings(reply, 3, ARGV[4])
end
local budget = tonumber(ARGV[4])
for i = 3, #KEYS do
  -- An error joins to nothing, which rules no page out.
  local group = table.concat(redis.pcall('HVALS', KEYS[i]))
  reply[#reply + 1], budget = group, budget - #group
  if budget <= 0 then
    break
  end
end
return reply
