-- Gives a list a new marker and an empty feed, if its epoch is the one expected.
--
-- KEYS[1-6]  the marker, the feed, the receipts and the plain sets
-- KEYS[7,8]  the first page, and the subscriptions
-- KEYS[9..]  other keys to remove
-- ARGV[1,2]  the epoch expected, '' for no marker, and the new one
-- ARGV[3]    'keep' to keep the plain sets
-- ARGV[4]    the first page, or ''
-- ARGV[5]    the token at which the feed must end, or '' for any
-- ARGV[6..]  the marker's other fields and values
-- Reply      {'ok'} or {'stale'}

local epoch = redis.call('HGET', KEYS[1], 'epoch') or ''
if epoch == ARGV[1] and (ARGV[5] == '' or ARGV[5] == redis.call('HGET', KEYS[1], 'seq_token')) then
  redis.call('UNLINK', unpack(KEYS, 1, ARGV[3] == 'keep' and 3 or 6))
  redis.call('UNLINK', unpack(KEYS, 8))
  redis.call('HSET', KEYS[1], unpack(ARGV, 6))
  if ARGV[4] ~= '' then
    redis.call('SET', KEYS[7], ARGV[4])
  end
elseif epoch ~= ARGV[2] then
  return {'stale'}
end
-- A repeat writes too, so that WAIT has something to confirm.
redis.call('HSET', KEYS[1], 'epoch', ARGV[2])
return {'ok'}
