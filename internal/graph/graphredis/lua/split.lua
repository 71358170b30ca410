-- Adds buckets to a shard, each of which takes about half the users of an older one.
--
-- KEYS[2..]  pairs of an older bucket and the new one
-- ARGV[2]    how many buckets the shard must have for those to be the next
-- Reply      {'ok', marker}

local MOST_ENTRIES = 1000

local count, flags, bytes, rest = unpack_from(TABLE, marker, #ARGV[1] + 1)
if count ~= tonumber(ARGV[2]) then
  return {'ok', marker}
end

---@return string[]? entries with their lengths, unless the bucket cannot be read
local function entries_of(text)
  local entries, at = {}, 2
  while at < #text and byte(text, at) > 0 do
    entries[#entries + 1] = sub(text, at, at + byte(text, at))
    at = at + 1 + byte(text, at)
  end
  return byte(text) == FORMAT and at == #text + 1 and entries or nil
end

local seen = 0
for i = 2, #KEYS, 2 do
  local entries, staying, moving = entries_of(call('GET', KEYS[i]) or ''), {char(FORMAT)}, {char(FORMAT)}
  count = count + 1
  for _, entry in ipairs(entries or {}) do
    local first = byte(entry, 2)
    local id = sub(entry, 2, 1 + (first < 8 and first + 1 or first < 135 and 8 or first == 135 and 9 or first == 136 and 17 or first - 135))
    table.insert(address(id, count) == count - 1 and moving or staying, entry)
  end
  if entries then
    call('MSET', KEYS[i], table.concat(staying), KEYS[i + 1], table.concat(moving))
    seen = seen + #entries
  else
    call('UNLINK', KEYS[i + 1]) -- Both halves of a lost bucket are lost.
  end
  if seen >= MOST_ENTRIES then
    break
  end
end
marker = ARGV[1] .. pack(TABLE, count, flags, bytes) .. sub(marker, rest)
call('SET', KEYS[1], marker)
return {'ok', marker}
