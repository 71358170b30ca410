-- Has the log keep its entries for a migration, and reads what tells it of a gap.
--
-- KEYS[2]    the groups
-- ARGV[2,3]  the migration's group, and the first entry that it still needs
-- Reply      {'ok', entry, token, trimmed, bypassed}

local reply = read_marker('entry', 'token', 'trimmed', 'bypassed')
if not reply then
  return {'gone'}
end
redis.call('HSET', KEYS[2], ARGV[2], '{"next":' .. ARGV[3] .. ',"pending":{}}')
table.insert(reply, 1, 'ok')
return reply
