-- Makes, uses and discards one user's copy of what SQL holds.
--
-- A loader first leaves a placeholder, then reads SQL, then fills it. The
-- placeholder notes the versions that are published meanwhile, and a loader that
-- finds it gone has missed some.
--
-- Pieces     for 'fill', those to write; for the others, all are needed in turn
-- ARGV[4,5]  the action, and the time now in seconds
--   'touch'    notes that the copy is in use
--   'claim'    with a token. Reply {'ok', the placeholder's token, or '' if it is loaded}
--   'fill'     with that token, the head, and each piece's member and records
--   'discard'  with the time since which it must have been unused, or ''

local action, now, head, members = ARGV[4], tonumber(ARGV[5]), KEYS[2], KEYS[3]
local readable, u = pcall(user, 1)
local copy = readable and u.copy
local current = copy and copy.epoch == epoch

---@return boolean done false if pieces are needed
local function discard()
  local keys = {head, members}
  for _, member in ipairs(redis.call('ZRANGE', members, 0, -1)) do
    keys[#keys + 1] = piece({user = {index = 1}}, member, true).key
  end
  return #needed == 0 and redis.call('UNLINK', unpack(keys)) >= 0
end

if action == 'touch' and copy then
  copy.used = now
  store_head(u)
elseif action == 'discard' and not (current and ARGV[6] ~= '' and copy.used >= tonumber(ARGV[6])) then
  discard()
elseif action == 'claim' and current then
  return {'ok', copy.loaded and '' or copy.claim}
elseif action == 'claim' and discard() then
  users[1] = nil
  u = user(1, '')
  u.copy, u.header_bytes = {epoch = epoch, claim = ARGV[6], version = 0, wanted = 0, used = now, held = 0}, HEADER_BYTES + COPY_BYTES
  store_head(u)
  return {'ok', ARGV[6]}
elseif action == 'fill' and current and not copy.loaded and copy.claim == ARGV[6] then
  for i = 8, #ARGV, 2 do
    redis.call('SET', KEYS[first_piece_key + (i - 8) / 2], ARGV[i + 1])
    redis.call('ZADD', members, 0, ARGV[i])
  end
  users[1] = nil
  u = user(1, ARGV[7])
  u.stored, u.copy.epoch, u.copy.wanted, u.copy.used = '', epoch, copy.wanted, now
  store_head(u)
end
return #needed > 0 and {'need', table.concat(needed)} or {'ok'}
