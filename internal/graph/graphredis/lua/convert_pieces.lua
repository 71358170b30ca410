-- Replaces the next pieces of format 1 in a user's directory.
--
-- KEYS[2..4] the shard's state, and the user's head and directory of format 1
-- KEYS[5..]  pairs of an old piece and its successor
-- ARGV[2,3]  the state's field for how many are done, and how many must be
-- ARGV[4..]  for each piece, its member and the successor's. Then the successor's records,
--            or '' for a piece that was not there
-- Reply      {'ok', how many are done}, or {'ok', ''} if the user has been converted

if call('EXISTS', KEYS[3]) == 0 then
  return {'ok', ''}
end
local done = tonumber(call('HGET', KEYS[2], ARGV[2]) or 0)
if done == tonumber(ARGV[3]) then
  for i = 1, #ARGV / 3 - 1 do
    local old, member, next_member, records = KEYS[2 * i + 3], unpack(ARGV, 3 * i + 1, 3 * i + 3)
    if records ~= '' then
      call('SET', KEYS[2 * i + 4], records)
      call('UNLINK', old)
      call('ZREM', KEYS[4], member)
      call('ZADD', KEYS[4], 0, next_member)
    elseif call('EXISTS', old) == 1 then
      break -- A failover has brought it back.
    end
    done = done + 1
  end
  call('HSET', KEYS[2], ARGV[2], done)
end
return {'ok', tostring(done)}
