-- Reads some of the catalog's pages, and says which have changed since a
-- revision, at one instant.
--
-- KEYS[2]    the catalog's revisions
-- KEYS[3..]  pages
-- ARGV[2,3]  the revision that the caller has, and its token
-- ARGV[4]    bytes after which to return no more pages
-- Reply      {'ok', revision, token, page count, changed, keyed, page...}, where changed
--            is page numbers and spaces, or 'all' if the caller's revision is
--            too old or did not lead to this one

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
return append_strings({'ok', revision, token, pages, changed, keyed}, 3, ARGV[4])
