-- Reads the marker and some pages, at one instant.
--
-- KEYS[1]    the marker
-- KEYS[2..]  pages
-- Reply      {field, value, ..., page, ...}, with nil for a missing page

local reply = redis.call('HGETALL', KEYS[1])
if #KEYS > 1 then
  for _, page in ipairs(redis.call('MGET', unpack(KEYS, 2))) do
    reply[#reply + 1] = page
  end
end
return reply
