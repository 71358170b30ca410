-- Replaces a group's head if it is as expected, and in the same step changes its pages
-- and adds events to the watcher's stream.
--
-- KEYS[1,2]  the hash of heads, and the watcher's stream
-- KEYS[3..]  the page to set, if ARGV[4] is not '', and then the pages to remove
-- ARGV[1]    the group's id
-- ARGV[2,3]  the head that is expected and the new one; '' is none
-- ARGV[4]    the page's bytes, or ''
-- ARGV[5]    the events as a JSON array, each an array of fields and their values
-- Reply      {'ok'}, also for a repeat, or {'lost'}

local head = redis.call('HGET', KEYS[1], ARGV[1]) or ''
if head == ARGV[3] then
  return {'ok'}
elseif head ~= ARGV[2] then
  return {'lost'}
end
for _, event in ipairs(cjson.decode(ARGV[5])) do
  redis.call('XADD', KEYS[2], 'MAXLEN', '~', '1000', '*', unpack(event))
end
for i = 3, #KEYS do
  if i == 3 and ARGV[4] ~= '' then
    redis.call('SET', KEYS[i], ARGV[4])
  else
    redis.call('UNLINK', KEYS[i])
  end
end
if ARGV[3] == '' then
  redis.call('HDEL', KEYS[1], ARGV[1])
else
  redis.call('HSET', KEYS[1], ARGV[1], ARGV[3])
end
return {'ok'}
