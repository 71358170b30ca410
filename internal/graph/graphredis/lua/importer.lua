-- Opens, renews or closes an import on the shard, or notes a removal for those that are open.
--
-- KEYS[2,3]  the state and the notes
-- ARGV[2]    what to do, and then what follows:
--              'open'    the import's field in the state, its lease, and a note that says nothing
--              'renew'   the field, the lease, and the id of the last note that the caller has
--              'close'   the field, and the value that it must have, or '*' for any
--              'note'    the note
-- Reply      {'ok', marker}, then to 'open' and 'renew' the id of the last note, and the new notes.
--            It is {'lost', marker} if the import is no longer open

local state, notes, action, field = KEYS[2], KEYS[3], ARGV[2], ARGV[3]
local count, flags, bytes, rest = unpack_from(TABLE, marker, #ARGV[1] + 1)
local reply = {'ok', marker}

if action == 'note' then
  if flags >= IMPORTING then
    call('XADD', notes, '*', 'n', ARGV[3])
  end
  return reply
elseif action == 'open' then
  reply[3], reply[4] = call('XADD', notes, '*', 'n', ARGV[5]), ''
  call('HSET', state, field, ARGV[4] .. ' ' .. reply[3])
elseif action == 'renew' then
  local entries, texts = call('HGET', state, field) and notes_after(notes, ARGV[5]), {}
  if not entries then
    return {'lost', marker}
  end
  for i, entry in ipairs(entries) do
    texts[i] = entry[2][2]
  end
  reply[3], reply[4] = #entries > 0 and entries[#entries][1] or ARGV[5], table.concat(texts)
  call('HSET', state, field, ARGV[4] .. ' ' .. ARGV[5])
elseif ARGV[4] == '*' or call('HGET', state, field) == ARGV[4] then
  call('HDEL', state, field)
end

-- The notes that every import has taken go.
local fields, oldest = call('HGETALL', state), nil
for i = 1, #fields, 2 do
  if sub(fields[i], 1, 7) == 'import:' then
    oldest = math.min(oldest or math.huge, tonumber(string.match(fields[i + 1], ' (%d+)')))
  end
end
if oldest then
  call('XTRIM', notes, 'MINID', '~', string.format('%.0f', oldest))
else
  call('UNLINK', notes)
end
if (oldest ~= nil) ~= (flags >= IMPORTING) then
  reply[2] = ARGV[1] .. pack(TABLE, count, flags + (oldest and IMPORTING or -IMPORTING), bytes) .. sub(marker, rest)
  call('SET', KEYS[1], reply[2])
end
return reply
