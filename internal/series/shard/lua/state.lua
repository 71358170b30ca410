-- Reads all that a process must know to answer from its caches.
--
-- Reply      {'ok', entry, token, folded, backlog, queues, keyed, lease, the catalog's token}

local reply = read_marker('entry', 'token', 'folded', 'backlog', 'queues', 'keyed', 'lease', 'revision_token')
if not reply then
  return {'gone'}
end
table.insert(reply, 1, 'ok')
return reply
