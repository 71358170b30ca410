-- Deletes the keys that a lost head or a lost directory has left behind.
--
-- KEYS[2..]  for each key: itself, and its user's head and directory
-- ARGV[2..]  for each key, its number if it is a piece, or else ''
-- Reply      {'ok'}

local listed = {}

local function lists(directory, number)
  if not listed[directory] then
    listed[directory] = {}
    for _, member in ipairs(call('ZRANGE', directory, 0, -1)) do
      listed[directory][unpack_from('>I4', member, #member - 3)] = true
    end
  end
  return listed[directory][tonumber(number)]
end

for i = 2, #ARGV do
  local key, head, directory = unpack(KEYS, 3 * i - 4, 3 * i - 2)
  if call('EXISTS', head) == 0 or ARGV[i] ~= '' and not lists(directory, ARGV[i]) then
    call('UNLINK', key)
  end
end
return {'ok'}
