-- Reads one user, and pieces of one side, as they are at one moment.
--
-- ARGV[5,6]  the side, and the record from whose piece to start
-- ARGV[7]    the most pieces
-- Reply      {'ok', marker, entry, head, body, then for each piece its member and its records...}

local u = fetch(users[1])
local reply, side = {'ok', marker, u.entry or '', u.head, body_of(u)}, {user = u, number = tonumber(ARGV[5])}
for _, member in ipairs(directory(side, ARGV[6], 0, ARGV[7])) do
  reply[#reply + 1] = member
  reply[#reply + 1] = piece(side, member, true).text
end
return (stale or #needed > 0 or #unconverted > 0) and again() or reply
