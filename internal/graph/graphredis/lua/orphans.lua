-- Deletes keys of format 1 that belong to no head.
--
-- KEYS[2..]  pairs of a key and its user's head. A key that is paired with itself always goes
-- Reply      {'ok'}

for i = 2, #KEYS, 2 do
  if KEYS[i] == KEYS[i + 1] or call('EXISTS', KEYS[i + 1]) == 0 then
    call('UNLINK', KEYS[i])
  end
end
return {'ok'}
