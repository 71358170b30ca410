-- Notes that a user is being removed, if a load is open.
--
-- KEYS[2]    the users removed during loads
-- ARGV[2,3]  the user's id, and the time now
-- Reply      {'ok'}

if select(2, unpack_from(TABLE, marker, #ARGV[1] + 1)) % 8 >= LOADING then
  call('HSET', KEYS[2], ARGV[2], ARGV[3])
end
return {'ok'}
