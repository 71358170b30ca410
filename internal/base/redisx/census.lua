-- Raises the counts of a primary's replicas and Sentinels, and returns them.
--
-- KEYS[1]  the census
-- ARGV     the primary's history, the one that it took over from, its replicas, its Sentinels,
--          and 'store' unless nothing may be written
-- Reply    {replicas, Sentinels}
local stored = redis.call('HMGET', KEYS[1], 'history', 'replicas', 'sentinels')
local replicas, sentinels = tonumber(stored[2]) or 0, tonumber(stored[3]) or 0
if stored[1] == ARGV[2] then
  replicas = replicas - 1 -- It was one of them.
end
replicas = tostring(math.max(replicas, tonumber(ARGV[3])))
sentinels = tostring(math.max(sentinels, tonumber(ARGV[4])))
if ARGV[5] == 'store' and (stored[1] ~= ARGV[1] or stored[2] ~= replicas or stored[3] ~= sentinels) then
  redis.call('HSET', KEYS[1], 'history', ARGV[1], 'replicas', replicas, 'sentinels', sentinels)
end
return {replicas, sentinels}
