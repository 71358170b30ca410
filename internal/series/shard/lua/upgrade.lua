-- Makes a marker of format 1 one of format 2, which no format 1 script accepts.
--
-- ARGV[2]  a copy of the store's settings
-- ARGV[3]  how many heads share a page; 0 if they stay in keys of their own
-- Reply    {'ok'}
local state, old = read_marker('pages', 'swept')
if not state then
  return {'gone'}
elseif old then
  redis.call('HSET', marker, 'identity', identity, 'settings', ARGV[2])
  -- A sweep is due at once, to find how far points have expired.
  redis.call('HSET', marker, 'unsurveyed', 1, 'clock', state[2], 'swept', 0)
  if ARGV[3] ~= '0' then
    redis.call('HSET', marker, 'keyed', digits(state[1] * ARGV[3]))
  end
end
return {'ok'}
