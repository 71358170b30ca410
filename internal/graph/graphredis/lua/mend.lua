-- Replaces a bucket that is lost or cannot be read, if it still is as it was found.
--
-- KEYS[2]    the bucket
-- ARGV[2,3]  what it had, or '' for nothing, and what it is to have
-- Reply      {'ok'}

if (call('GET', KEYS[2]) or '') == ARGV[2] then
  call('SET', KEYS[2], ARGV[3])
end
return {'ok'}
