-- Takes tokens from senders' buckets. A bucket is stored as the time at which it
-- will be full again, so one that is not stored is full.
--
-- KEYS[2,3]  the buckets, generations 0 and 1
-- ARGV[2..4] the time now and between tokens, in microseconds, and a full bucket's tokens
-- ARGV[5..]  senders, each with the tokens it wants
-- Reply      {'ok', the tokens that each was given...}

local state = read_marker('generation')
if not state then
  return {'gone'}
end
local current, older = KEYS[2 + state[1]], KEYS[3 - state[1]]
local time, interval, burst = tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
local reply = {'ok'}
for i = 5, #ARGV, 2 do
  local full_at = redis.call('HGET', current, ARGV[i]) or redis.call('HGET', older, ARGV[i]) or 0
  local owed = math.max(full_at - time, 0)
  if owed > burst * interval + 600e6 then
    owed = 0 -- No sender can owe that much. It was stored while the clock was ahead.
  end
  local given = math.max(math.min(math.floor(burst - owed / interval + 1e-6), ARGV[i + 1]), 0)
  redis.call('HSET', current, ARGV[i], digits(time + owed + given * interval))
  reply[#reply + 1] = given
end
return reply
