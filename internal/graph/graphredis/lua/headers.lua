-- Reads the headers of copies, without their records.
--
-- KEYS[2..]  the heads
-- ARGV[2]    how many bytes a header has
-- Reply      {'ok', marker, the headers...}

local reply = {'ok', marker}
for i = 2, #KEYS do
  reply[i + 1] = redis.call('GETRANGE', KEYS[i], 0, ARGV[2] - 1)
end
return reply
