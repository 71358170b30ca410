-- Does what transact.lua does for one entry of points, if nothing stands in its way. A client
-- that waits for each point waits for this, so it has no prelude. The log's token identifies
-- the store too, and no repeat can match it.
--
-- KEYS[1,2]   the shard's marker, and its log
-- KEYS[3,4]   sequences, generations 0 and 1
-- ARGV[1,2]   the log's token and the catalog's, as the caller has seen them
-- ARGV[3..6]  the entry's number, token, weight and data
-- ARGV[7,8]   the caller's sequence, and this write's number in it
-- ARGV[9]     the backlog at which to refuse it
-- ARGV[10]    the marker's bypassed, as the caller has seen it
-- Reply       {'ok', backlog}, or {'unusual'} to leave it to transact.lua

local call, format, marker, arg = redis.call, string.format, KEYS[1], ARGV
local token, revision_token, turn, backlog, written, generation, bypassed =
  unpack(call('HMGET', marker, 'token', 'revision_token', 'turn', 'backlog', 'written', 'generation', 'bypassed'))
if token ~= arg[1] or revision_token ~= arg[2] or (bypassed or '') ~= arg[10] or turn or backlog == '0' or backlog - arg[9] >= 0 then
  return {'unusual'}
end
call('XADD', KEYS[2], arg[3], 'after', token, 'token', arg[4], 'weight', arg[5], 'data', arg[6])
backlog = format('%d', backlog + arg[5])
call('HSET', marker, 'entry', arg[3], 'token', arg[4], 'backlog', backlog, 'written', format('%d', written + arg[5]))
call('HSET', KEYS[3 + generation], arg[7], arg[8])
return {'ok', backlog}
