-- Makes, uses and discards one user's copy of what SQL holds.
--
-- A loader first leaves a placeholder, then reads SQL, then fills it. The
-- placeholder notes the versions that are published meanwhile, and a loader that
-- finds it gone has missed some.
--
-- Pieces     for 'fill', those to write; for the others, all are needed in turn
-- ARGV[5,6]  the action, and the time now in seconds
--   'touch'    notes that the copy is in use
--   'claim'    with a token. Reply {'ok', marker, the placeholder's token, or '' if it is loaded}
--   'fill'     with that token, the head, the body, and each piece's member and records
--   'discard'  with the time since which it must have been unused, or ''

local action, now, u = ARGV[5], tonumber(ARGV[6]), users[1]
local head_key, body_key = KEYS[u.keys], KEYS[u.keys + 1]
local copy = pcall(user, 1) and u.copy
local current = copy and copy.epoch == epoch

---@return boolean done false if pieces are left
local function discard()
  return discard_pieces(u) and call('UNLINK', head_key, body_key) >= 0
end

if action == 'touch' and copy then
  copy.used = now
  call('SET', head_key, head_text(u))
elseif action == 'discard' and not (current and ARGV[7] ~= '' and copy.used >= tonumber(ARGV[7])) then
  if not discard() then
    return again()
  end
elseif action == 'claim' and current then
  return {'ok', marker, copy.loaded and '' or copy.claim}
elseif action == 'claim' then
  if not discard() then
    return again()
  end
  local placeholder = {flags = IS_COPY, epoch = epoch, claim = ARGV[7], version = 0, wanted = 0, used = now, followers = 0}
  call('SET', head_key, head_text({id = u.id, last = 0, next_piece = 1, copy = placeholder}))
  return {'ok', marker, ARGV[7]}
elseif action == 'fill' and current and not copy.loaded and copy.claim == ARGV[7] then
  for i = 10, #ARGV, 2 do
    call('SET', KEYS[first_piece_key + (i - 10) / 2], ARGV[i + 1])
    call('ZADD', KEYS[u.keys + 2], 0, ARGV[i])
  end
  u.head = ARGV[8]
  parse_head(u)
  u.copy.epoch, u.copy.wanted, u.copy.used = epoch, copy.wanted, now
  call('SET', head_key, head_text(u))
  write(body_key, ARGV[9])
end
return {'ok', marker}
