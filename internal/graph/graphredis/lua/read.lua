-- Reads one user's head, and pieces of one side, as they are at one moment.
--
-- ARGV[4,5]  the side, and the record from whose piece to start
-- ARGV[6]    the most pieces
-- Reply      {'ok', marker, head, then for each piece its member and its records...}

local u = user(1)
local side, reply = u[tonumber(ARGV[4])], {'ok', marker, u.stored}
for _, member in ipairs(side.deep and directory(side, ARGV[5], 0, ARGV[6]) or {}) do
  reply[#reply + 1] = member
  reply[#reply + 1] = piece(side, member, true).body
end
return #needed > 0 and {'need', table.concat(needed)} or reply
