-- Brings copies up to date with changes that SQL has committed. A copy takes only
-- its user's next version.
--
-- ARGV[5]  the changes: the user's index, the version, the count of followers, the side,
--          1 to add or 0, and the record, which is empty if the copy must go
-- ARGV[6]  the most followers that a copy should hold
-- Reply    {'ok', marker, an answer for each change that was reached}: 'd' if it is dealt
--          with, 'g' if there is a gap before it, 'x' if the copy must be discarded

local FOLLOWERS = 2
local changes, hot = ARGV[5], tonumber(ARGV[6])

-- A copy holds the newest followers only, so one older than all of those is left out.
local function apply(u, side, record, present)
  local time, id = unpack_from('>I4', record), sub(record, 5)
  local spot, list = locate_in_side(side, time, id)
  local partial = side.number == FOLLOWERS and side.count < u.copy.followers
  local beyond = partial and spot.at > #list.text and (not list.member or sub(list.member, 2, -5) == OLDEST)
  if (spot.held or false) ~= present and not beyond then
    splice(side, list, spot, time, id, present)
  end
end

local answers, at = {}, 1
while at <= #changes and work < MOST_WORK do
  local user_index, version, followers, side, present, record
  user_index, version, followers, side, present, record, at = unpack_from('>I2I6I4BBBc0', changes, at)
  local u = user(user_index)
  local copy, answer = u.copy, 'd'
  if copy and copy.epoch == epoch and version > copy.version then
    if not copy.loaded then
      copy.wanted, u.changed = math.max(copy.wanted, version), true
    elseif record == '' then
      answer = 'x'
    elseif version > copy.version + 1 then
      answer = 'g'
    else
      -- Of the other kinds, a copy has only the edges that its user has made.
      if side == FOLLOWERS or side % 2 == 1 then
        apply(u, side_of(u, side), record, present == 1)
      end
      copy.version, copy.followers, u.changed = version, followers, true
      -- Loading it anew is how a copy sheds its oldest followers, or gains older ones.
      local held = side_of(u, FOLLOWERS).count
      if held > hot * 1.25 + 16 or held < math.min(followers, hot / 2) then
        answer = 'x'
      end
    end
  end
  answers[#answers + 1] = answer
end
return store() and {'ok', marker, table.concat(answers)} or again()
