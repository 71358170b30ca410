-- Forgets the older generation of sequences, receipts and rates, and starts to fill
-- it again. The newer one lasts until the next rotation, a whole window away.
-- Also forgets the tallies of imports that never finished.
--
-- KEYS[2]    tallies
-- KEYS[3..]  the older generation's keys
-- ARGV[2,3]  that generation, and the window in ms
-- ARGV[4]    how many days a tally lasts
-- Reply      {'ok'}

local state = read_marker('generation', 'rotated')
if not state then
  return {'gone'}
end
local time = now()
if time < tonumber(state[2]) then
  redis.call('HSET', marker, 'rotated', time) -- The clock was ahead, so the window starts again.
elseif state[1] ~= ARGV[2] and time - state[2] >= tonumber(ARGV[3]) then
  redis.call('UNLINK', unpack(KEYS, 3))
  redis.call('HSET', marker, 'generation', ARGV[2], 'rotated', time)
  for _, field in ipairs(redis.call('HKEYS', KEYS[2])) do
    if string.match(field, '^%d+') + ARGV[4] < time / 86400000 then
      redis.call('HDEL', KEYS[2], field)
    end
  end
end
return {'ok'}
