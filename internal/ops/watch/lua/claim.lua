-- Gives one server at a time the next event for the webhook.
--
-- ARGV[1,2]  the server, and the entry that it has just delivered, or ''
-- ARGV[3,4]  the time, and how long it may take over the next, in ms
-- Reply      {'ok', id, fields...}, or {'ok'} if there is none for this server

local told, teller, deadline = unpack(redis.call('HMGET', state, 'told', 'teller', 'teller_until'))
if teller ~= ARGV[1] and tonumber(deadline or 0) > tonumber(ARGV[3]) then
  return {'ok'}
elseif teller == ARGV[1] and ARGV[2] ~= '' then
  told = ARGV[2]
elseif not told then
  -- The first webhook hears nothing of the past.
  local newest = redis.call('XREVRANGE', events, '+', '-', 'COUNT', 1)[1]
  told = newest and newest[1] or '0-0'
end
local entry = redis.call('XRANGE', events, '(' .. told, '+', 'COUNT', 1)[1]
redis.call('HSET', state, 'told', told, 'teller', ARGV[1], 'teller_until', entry and string.format('%d', ARGV[3] + ARGV[4]) or 0)
if not entry then
  return {'ok'}
end
return {'ok', entry[1], unpack(entry[2])}
