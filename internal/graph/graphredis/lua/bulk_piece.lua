-- Replaces one piece of a user's followers with one or more, if it is as the caller read it.
-- The head may have changed meanwhile, so no number of new followers can hold this up.
--
-- ARGV[5,6]  the piece's member in the directory, and the records expected
-- ARGV[7,8]  how many records are new, and the oldest records, which stay in that piece
-- ARGV[9..]  for each further piece, its bound and its records
-- Results    '1' if it was, or else '0'

local u = user(1)
local side = u[2]
if overtaken or not (side and side.deep and directory(side, sub(ARGV[5], 2, -5), 0, 1)[1] == ARGV[5]) then
  return stale and again() or finish('0')
end
local p = piece(side, ARGV[5])
if p.key and p.text ~= ARGV[6] then
  return finish('0')
end
replace(p, ARGV[8])
for i = 9, #ARGV - 5, 2 do
  add_piece(side, ARGV[i + 1], ARGV[i])
end
side.count, u.changed = side.count + ARGV[7], true
return store() and finish('1') or again()
