-- Records the Influx database names whose points have no label, unless some are recorded.
--
-- ARGV[2]  the names, as a JSON array
-- Reply    {'ok', the array in force}

local state = read_marker('databases')
if not state then
  return {'gone'}
end
-- It writes in either case, so that WAIT covers a claim that another process made.
local names = state[1] or ARGV[2]
redis.call('HSET', marker, 'databases', names)
return {'ok', names}
