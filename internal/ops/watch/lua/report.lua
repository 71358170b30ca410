-- Stores a server's report, and each of its events once.
--
-- ARGV[1,2]  the server, and its report
-- ARGV[3,4]  how many events it had before these, and the events
-- Reply      {'ok'}

local last = redis.call('HGET', servers, ARGV[1])
local stored = last and math.max(cjson.decode(last).events - ARGV[3], 0) or 0
add_events(ARGV[4], 1 + stored)
redis.call('HSET', servers, ARGV[1], ARGV[2])
return {'ok'}
