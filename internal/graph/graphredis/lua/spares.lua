-- Reads about a thousand of a shard's spares.
--
-- KEYS[2..]  hashes of spares
-- ARGV[2]    the cursor in the first
-- Reply      {'ok', how many hashes are done, the cursor in the next, fields and values...}

local reply, done, cursor = {'ok', '', ''}, 0, ARGV[2]
while done < #KEYS - 1 and #reply < 2000 do
  local step = call('HSCAN', KEYS[done + 2], cursor, 'COUNT', 500)
  for _, text in ipairs(step[2]) do
    reply[#reply + 1] = text
  end
  cursor = step[1]
  done = cursor == '0' and done + 1 or done
end
reply[2], reply[3] = tostring(done), cursor
return reply
