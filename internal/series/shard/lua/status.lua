-- Reads what upkeep and reports need to know of a shard.
--
-- KEYS[2,3]  sequences, generations 0 and 1
-- ARGV[2..]  sequences to look up
-- Reply      {'ok', entry, folded, backlog, pages, generation, trimmed, bytes,
--             swept, ms since the backlog began, ms since the last rotation,
--             written, queues, keyed, moves, each sequence's number...}

local reply = read_marker('entry', 'folded', 'backlog', 'pages', 'generation', 'trimmed', 'bytes', 'swept', 'since', 'rotated', 'written', 'queues', 'keyed', 'moves')
if not reply then
  return {'gone'}
end
local generation, time = reply[5], now()
-- A time that was stored while the clock was far ahead must not put upkeep off.
reply[9], reply[10] = math.abs(time - reply[9]), math.abs(time - reply[10])
table.insert(reply, 1, 'ok')
for i = 2, #ARGV do
  reply[#reply + 1] = redis.call('HGET', KEYS[2 + generation], ARGV[i])
    or redis.call('HGET', KEYS[3 - generation], ARGV[i]) or 0
end
return reply
