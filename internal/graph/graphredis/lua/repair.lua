-- Makes one user's keys readable again, if they still are as they were found.
--
-- ARGV[5]  what is wrong, and then what follows:
--            'user'      the entry, the head and the body as they were, and as they are to be.
--                        Pieces go if the user is to have no head
--            'unlisted'  nothing. Each of several users has a head, which the bucket may not know
--            'count'     the side, the wrong count and the right one
--            'piece'     the side, the member and the bytes, which go
--            'ends'      the side, whose directory lacks its oldest piece or all
-- Reply    {'ok', marker}

local fault, u = ARGV[5], users[1]
if fault == 'user' then
  fetch(u)
  local found = not stale and (u.entry or '') == ARGV[6] and u.head == ARGV[7] and body_of(u) == ARGV[8] and bucket_of(u)
  if found and not stale and (ARGV[10] ~= '' or discard_pieces(u)) then
    put(u, ARGV[9], ARGV[10], ARGV[11])
  end
elseif fault == 'unlisted' then
  for _, each in ipairs(users) do
    if call('EXISTS', KEYS[each.keys]) == 1 and entry_of(each) ~= each.id then
      set_entry(each, each.id)
    end
  end
elseif fault == 'count' then
  local side = user(1)[tonumber(ARGV[6])]
  if side and u.head ~= '' and side.count == tonumber(ARGV[7]) then
    side.count = tonumber(ARGV[8])
    u.new_head = head_text(u)
  end
else
  local side = user(1)[tonumber(ARGV[6])]
  -- Removing a piece, even one that is not listed, gives the oldest left its place.
  local p = side and side.deep and piece(side, fault == 'piece' and ARGV[7] or char(side.number) .. OLDEST .. '\0\0\0\0', true)
  if p and #needed == 0 and (fault == 'ends' or p.text == ARGV[8]) then
    replace(p, '')
    store_pieces(side)
    -- This leaves out arrange, which might read other pieces that are lost.
    u.new_head = head_text(u)
  end
end
return store() and {'ok', marker} or again()
