-- Makes one user's keys readable again, if they still are as they were found.
--
-- ARGV[4]    what is wrong, and then what follows:
--              'head'   its bytes, which go with the directory
--              'piece'  the side, the member and the bytes, which go
--              'ends'   the side, whose directory lacks its oldest piece or all
--              'count'  the side, the wrong count and the right one
-- Reply      {'ok'}

local fault, head, members = ARGV[4], KEYS[2], KEYS[3]
if fault == 'head' then
  if redis.call('GET', head) == ARGV[5] then
    redis.call('UNLINK', head, members)
  end
  return {'ok'}
end

local u = user(1)
local side = u[tonumber(ARGV[5])]
if fault == 'count' then
  if side.count == tonumber(ARGV[6]) then
    side.count = tonumber(ARGV[7])
    store_head(u)
  end
elseif side.deep then
  -- Removing a piece, even one that is not listed, gives the oldest left its place.
  local p = piece(side, fault == 'piece' and ARGV[6] or side.tag .. OLDEST .. '\0\0\0\0', true)
  if #needed > 0 then
    return {'need', table.concat(needed)}
  elseif fault == 'ends' or p.body == ARGV[7] then
    replace(p, '')
    store_pieces(side)
    store_head(u)
  end
end
return {'ok'}
