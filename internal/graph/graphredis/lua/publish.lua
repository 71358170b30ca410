-- Brings copies up to date with changes that SQL has committed. A copy takes only
-- its user's next version.
--
-- ARGV[4]  the changes: the user's index, the version, both counts, the side, 1 to
--          add or 0, and the record, which is empty if the copy must go
-- ARGV[5]  the most followers that a copy should hold
-- Reply    {'ok', an answer for each change that was reached}: 'd' if it is dealt
--          with, 'g' if there is a gap before it, 'x' if the copy must be discarded

local changes, hot = ARGV[4], tonumber(ARGV[5])

-- A copy holds the newest followers only, so one older than all of those is left out.
local function apply(u, side, record, present)
  local list, offset, held = locate_in_side(side, record)
  local partial = side == u[FOLLOWERS] and u.copy.held < side.count
  local beyond = partial and offset == length(list) and (list == side or sub(list.member, 2, -5) == OLDEST)
  if held ~= present and not beyond then
    splice(side, list, offset, record, present)
    if side == u[FOLLOWERS] then
      u.copy.held = u.copy.held + (present and 1 or -1)
    end
  end
end

local answers, at = {}, 1
while at <= #changes and work < MOST_WORK do
  local user_index, version, following, followers, side, present, record
  user_index, version, following, followers, side, present, record, at = unpack_from('>I2I6I3I4BBBc0', changes, at)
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
      apply(u, u[side], record, present == 1)
      copy.version, u[FOLLOWING].count, u[FOLLOWERS].count, u.changed = version, following, followers, true
      -- Loading it anew is how a copy sheds its oldest followers, or gains older ones.
      if copy.held > hot * 1.25 + 16 or copy.held < math.min(followers, hot / 2) then
        answer = 'x'
      end
    end
  end
  answers[#answers + 1] = answer
end
return store() and {'ok', table.concat(answers)} or {'need', table.concat(needed)}
