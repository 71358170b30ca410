-- Reads the log's position and some heads or manifests at one instant.
--
-- KEYS[2]    the catalog's revisions
-- KEYS[3..]  the strings
-- ARGV[2]    bytes after which to return no more of them
-- ARGV[3,4]  the catalog revision that numbered their series, and its token; '' for any
-- Reply      {'ok', entry, token, folded, backlog, queues, keyed, lease, string...}, or
--            {'stale'} if the series' numbers may have changed
local reply = read_marker('revision_token', 'entry', 'token', 'folded', 'backlog', 'queues', 'keyed', 'lease')
if not reply then
  return {'gone'}
elseif ARGV[4] ~= '' and ARGV[4] ~= reply[1] and not still_numbers(KEYS[2], ARGV[3], ARGV[4]) then
  return {'stale'}
end
reply[1] = 'ok'
return append_strings(reply, 3, ARGV[2])
