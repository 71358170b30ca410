-- Takes, renews or ends the lease of a job.
--
-- KEYS[1]    the lease: token, and in ms until, began, and done, when the last
--            holder that did the job began
-- ARGV[1]    'take', 'renew', or to end it 'done' or 'undone'
-- ARGV[2,3]  the holder's token, and the ms for which nobody else may take it
-- ARGV[4]    a period in ms, in each of which the job is done once, or 0
-- ARGV[5]    the time, or '' for Redis's
-- Reply      {'ok'} or {'refused'}

local time = redis.call('TIME')
local now = tonumber(ARGV[5]) or time[1] * 1000 + math.floor(time[2] / 1000)
local token, held_until, began, done = unpack(redis.call('HMGET', KEYS[1], 'token', 'until', 'began', 'done'))
local period = tonumber(ARGV[4])

if token ~= ARGV[2] then
  local is_done = period > 0 and done and math.floor(done / period) == math.floor(now / period)
  if ARGV[1] ~= 'take' or is_done or tonumber(held_until or 0) > now then
    return {'refused'}
  end
  redis.call('HSET', KEYS[1], 'token', ARGV[2], 'began', string.format('%d', now))
elseif ARGV[1] == 'done' then
  redis.call('HSET', KEYS[1], 'done', began)
end
redis.call('HSET', KEYS[1], 'until', string.format('%d', now + ARGV[3]))
return {'ok'}
