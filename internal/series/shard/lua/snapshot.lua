-- Reads the log's position and some series' heads at one instant.
--
-- KEYS[2..]  heads
-- ARGV[2]    bytes after which to return no more of them
-- Reply      {'ok', entry, token, folded, backlog, queues, head...}

local reply = read_marker('entry', 'token', 'folded', 'backlog', 'queues')
if not reply then
  return {'gone'}
end
table.insert(reply, 1, 'ok')
return append_strings(reply, 2, ARGV[2])
