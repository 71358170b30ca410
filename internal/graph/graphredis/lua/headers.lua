-- Reads the headers of heads, without their records.
--
-- KEYS[2..]  the heads
-- ARGV[2]    the most bytes that a header has
-- Reply      {'ok', marker, the headers...}

local reply = {'ok', marker}
for i = 2, #KEYS do
  reply[i + 1] = call('GETRANGE', KEYS[i], 0, ARGV[2] - 1)
end
return reply
