-- Finds and edits entries in a shard's buckets, as buckets.go describes them.

---@return integer number of the user's bucket, among so many
local function address(id, buckets)
  local span = 2 ^ select(2, math.frexp(buckets - 1))
  local number = tonumber(sub(redis.sha1hex(ARGV[1] .. id), 1, 8), 16) % span
  return number < buckets and number or number - span / 2
end

---@return integer? at where the length of a user's entry is
local function find_entry(text, id)
  local at, hit = 2, find(text, id, 3, true)
  while hit do
    -- The same bytes may be in the lists of others.
    while at + 1 < hit do
      at = at + 1 + byte(text, at)
    end
    if at + 1 == hit then
      return at
    end
    hit = find(text, id, at + 1, true)
  end
end

