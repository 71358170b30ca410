-- Reads the ends of a shard's outboxes, and the numbers of some sequences.
--
-- KEYS[2,3]  the sequences, new and old
-- KEYS[4..]  the outboxes
-- ARGV[2..]  the sequences to look up
-- Reply      {'ok', each outbox's length and last entry..., each sequence's number...}

local reply = {'ok'}
for i = 4, #KEYS do
  reply[#reply + 1] = tostring(call('LLEN', KEYS[i]))
  reply[#reply + 1] = call('LINDEX', KEYS[i], -1) or ''
end
for i = 2, #ARGV do
  reply[#reply + 1] = string.match(call('HGET', KEYS[2], ARGV[i]) or call('HGET', KEYS[3], ARGV[i]) or '0', '^%d+')
end
return reply
