-- Makes swaps, each of them whole and only if its keys are as the caller read them.
--
-- KEYS[2..]  a key for each edit, and then the notes
-- ARGV[2]    for each swap, the most buckets that the shard may have, a letter for each edit:
--              b  compare and set a bucket      s  compare and set, or delete, a string
--              c  only compare                  n  only set
--              r  empty a side of a directory   z  add a member to a directory
--            and the hashes of its users
-- ARGV[3..]  for each edit, the value expected and the next. Then the id of the last note that
--            the caller has, or '' if notes do not bear on these swaps
-- Results    '1' for each swap that was made, and '0' for each other

local count, flags, bytes, rest = unpack_from(TABLE, marker, #ARGV[1] + 1)
local B, C, N, R, Z = byte('bcnrz', 1, 5)

---@param first integer the index among KEYS of the first edit's
local function fits(letters, first)
  for i = 1, #letters do
    local letter, k = byte(letters, i), first + i - 1
    if letter ~= N and letter ~= R and letter ~= Z and (call('GET', KEYS[k]) or '') ~= ARGV[2 * k - 1] then
      return false
    end
  end
  return true
end

local last_note = ARGV[#ARGV - 5]
local touched = last_note == '' and {} or touched_since(KEYS[#KEYS - 2], last_note)

local function untouched(hashes)
  for at = 1, next(touched) and #hashes or 0, 4 do
    if touched[sub(hashes, at, at + 3)] then
      return false
    end
  end
  return true
end

local function apply(letter, key, old, next)
  if letter == R then
    call('ZREMRANGEBYLEX', key, '[' .. next, '(' .. char(byte(next) + 1))
  elseif letter == Z then
    call('ZADD', key, 0, next)
  elseif letter ~= C and next == '' then
    call('UNLINK', key)
  elseif letter ~= C then
    call('SET', key, next)
    bytes = letter == B and bytes + #next - #old or bytes
  end
end

local results, at, first, bytes_before = {}, 1, 2, bytes
while at <= #ARGV[2] do
  local most_buckets, letters, hashes
  most_buckets, letters, hashes, at = unpack_from('>I4I2c0I2c0', ARGV[2], at)
  local made = not overtaken and touched and untouched(hashes) and count <= most_buckets and fits(letters, first)
  for k = first, made and first + #letters - 1 or 0 do
    apply(byte(letters, k - first + 1), KEYS[k], ARGV[2 * k - 1], ARGV[2 * k])
  end
  results[#results + 1], first = made and '1' or '0', first + #letters
end
if bytes ~= bytes_before then
  marker = ARGV[1] .. pack(TABLE, count, flags, math.max(bytes, 0)) .. sub(marker, rest)
  call('SET', KEYS[1], marker)
end
return finish(table.concat(results))
