-- Stores a round and its events, if no other round has come between.
--
-- ARGV[1,2]  the token of the round that it follows, or '', and its own
-- ARGV[3,4]  its number and its state
-- ARGV[5,6]  the servers to forget, and the events, each as a JSON array
-- Reply      {'ok'}, also for a repeat, or {'lost'}

local token = redis.call('HGET', state, 'token') or ''
if token == ARGV[2] then
  return {'ok'}
elseif token ~= ARGV[1] then
  return {'lost'}
end
for _, server in ipairs(cjson.decode(ARGV[5])) do
  redis.call('HDEL', servers, server)
end
add_events(ARGV[6], 1)
redis.call('HSET', state, 'token', ARGV[2], 'round', ARGV[3], 'state', ARGV[4])
return {'ok'}
