-- Stores a round and its events, if no other round has come between.
--
-- ARGV[1,2]  the token of the round that it follows, or '', and its own
-- ARGV[3,4]  its number and its state
-- ARGV[5..]  a count, that many servers to forget, and then the events
-- Reply      {'ok'}, also for a repeat, or {'lost'}

local token = redis.call('HGET', state, 'token') or ''
if token == ARGV[2] then
  return {'ok'}
elseif token ~= ARGV[1] then
  return {'lost'}
end
for i = 1, tonumber(ARGV[5]) do
  redis.call('HDEL', servers, ARGV[5 + i])
end
add_events(6 + ARGV[5])
redis.call('HSET', state, 'token', ARGV[2], 'round', ARGV[3], 'state', ARGV[4])
return {'ok'}
