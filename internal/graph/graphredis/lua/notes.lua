-- Reads the notes that an import has not seen, as importer.go describes. A note is a verb, a kind,
-- a time, and the aliases of the follower and the followee.

local NOTE, NOTES_PER_CALL = '>c1BI4c8c8', 1000

---@return table? entries the next after one, unless some of those are gone
local function notes_after(key, seen)
  if call('XREVRANGE', key, seen, '-', 'COUNT', 1)[1] then
    return call('XRANGE', key, '(' .. seen, '+', 'COUNT', NOTES_PER_CALL)
  end
end

---@return table? touched has the hash of each follower, and the aliases of each pair, on whom
---those notes bear. It is nil if they may bear on anybody
local function touched_since(key, seen)
  local entries, touched = notes_after(key, seen), {}
  if not entries or #entries == NOTES_PER_CALL then
    return nil
  end
  for _, entry in ipairs(entries) do
    local verb, kind, _, follower, followee = unpack_from(NOTE, entry[2][2])
    if verb == 'x' then
      return nil
    end
    touched[sub(follower, 1, 4)], touched[follower .. followee] = true, true
    if kind == 2 then -- A block ends follows both ways.
      touched[sub(followee, 1, 4)], touched[followee .. follower] = true, true
    end
  end
  return touched
end

