-- Notes a backup's end, or the schedule, at Redis's time.
--
-- KEYS[1]  the outcome
-- ARGV[1]  'good', 'failed', 'idle' or 'period'
-- ARGV[2]  the error, or the period in ms
-- Reply    {'ok'}

local time = redis.call('TIME')
local now = string.format('%d', time[1] * 1000 + math.floor(time[2] / 1000))
if ARGV[1] == 'good' then
  redis.call('HSET', KEYS[1], 'ended', now, 'good', now, 'error', '')
elseif ARGV[1] == 'failed' then
  redis.call('HSET', KEYS[1], 'ended', now, 'error', ARGV[2])
elseif ARGV[1] == 'idle' then
  redis.call('HSET', KEYS[1], 'since', now)
elseif ARGV[2] == '0' then
  redis.call('HDEL', KEYS[1], 'period', 'since')
elseif redis.call('HGET', KEYS[1], 'period') ~= ARGV[2] then
  redis.call('HSET', KEYS[1], 'period', ARGV[2], 'since', now)
end
return {'ok'}
