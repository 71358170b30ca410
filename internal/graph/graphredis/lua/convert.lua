-- Replaces some users' heads of format 1, which nothing changes any more, once their
-- pieces have been converted.
--
-- Own KEYS   the shard's state, and each user's directory of format 1
-- ARGV[5]    the state's field that counts conversions
-- ARGV[6..]  for each user, the entry, the head and the body. Then the state's field
--            for how many pieces are done, or '' if the user has none
-- Reply      {'ok', marker}

local state, ready = KEYS[own_keys + 1], {}
for i = 1, keys_each == 5 and #users or 0 do
  local u, at = users[i], 2 + 4 * i
  u.old_directory, u.progress = KEYS[own_keys + 1 + i], ARGV[at + 3]
  u.pieces = u.progress ~= '' and call('ZCARD', u.old_directory) or 0
  if call('EXISTS', KEYS[u.keys + 4]) == 1 and (u.pieces == 0 or u.pieces == tonumber(call('HGET', state, u.progress))) then
    put(u, ARGV[at], ARGV[at + 1], ARGV[at + 2])
    ready[#ready + 1] = u
  end
end
if not store() then
  return again()
end
for _, u in ipairs(ready) do
  call('UNLINK', KEYS[u.keys + 4])
  if u.pieces > 0 then
    call('RENAME', u.old_directory, KEYS[u.keys + 2])
    call('HDEL', state, u.progress)
  end
end
if #ready > 0 then
  call('HINCRBY', state, ARGV[5], #ready)
end
return {'ok', marker}
