-- Stores a ledger's head and some of its pages, if neither it nor the list has been replaced.
--
-- KEYS[1]    the marker
-- KEYS[2]    the ledger's head
-- KEYS[3..]  pages
-- ARGV[1]    the marker's epoch, or '' if there is none
-- ARGV[2]    the first nine bytes that the head must have, or '' if there is none
-- ARGV[3..]  the new head, and then each page ('' to remove it)
-- Reply      {'ok'}, also to a repeat, or {'stale'}

local token = redis.call('GETRANGE', KEYS[2], 0, 8)
local repeated = token == ARGV[3]:sub(1, 9)
if not repeated and (token ~= ARGV[2] or (redis.call('HGET', KEYS[1], 'epoch') or '') ~= ARGV[1]) then
  return {'stale'}
end
for i = 2, #KEYS do
  if ARGV[i + 1] == '' then
    redis.call('UNLINK', KEYS[i])
  else
    redis.call('SET', KEYS[i], ARGV[i + 1])
  end
end
return {'ok'}
