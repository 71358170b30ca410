-- Makes the script that follows one step of a load, which is applied at most once.
--
-- Last KEYS  the state and the journal
-- Last ARGV  the load's field in the state, the step's number, the lease, the id of the last
--            entry of the journal that the caller has, and digests of the halves to add
-- Reply      {'ok', marker, results, the id of the last entry read, the digests of those read}, or
--            {'lost', marker} if the load has been taken over, or its last step rolled back

local ENTRIES_PER_STEP = 1000
local state, journal = KEYS[#KEYS - 1], KEYS[#KEYS]
local field, step, lease, seen, digests = unpack(ARGV, #ARGV - 4)

-- A step is overtaken if one of its follows may have ended since the caller looked.
local entries, ended = call('XRANGE', journal, '(' .. seen, '+', 'COUNT', ENTRIES_PER_STEP), {}
local overtaken = digests ~= '' and #entries == ENTRIES_PER_STEP
for i, entry in ipairs(entries) do
  seen, ended[i] = entry[1], entry[2][2]
  overtaken = overtaken or find(digests, ended[i], 1, true)
end

local function finish(results)
  call('HSET', state, field, lease .. ' ' .. step .. ' ' .. results)
  return {'ok', marker, results, seen, table.concat(ended)}
end

local last_step, last_results = string.match(call('HGET', state, field) or '', '^%d+ (%d+) (.*)')
if last_step == step then
  return finish(last_results)
elseif tonumber(last_step) ~= step - 1 then
  return {'lost', marker}
end

