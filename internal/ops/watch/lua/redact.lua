-- Replaces the summaries of some events, and cuts the labels from their subjects. A stream's
-- entries cannot be changed, so each call adds some to a copy, with the same ids. The call
-- that reaches the end puts the copy in the stream's place. Any server may go on with it.
--
-- ARGV[1]  a JSON object whose keys are the ids of those entries
-- ARGV[2]  their new summary
-- ARGV[3]  how many entries to copy
-- Reply    {'more'} or {'ok'}

local due = cjson.decode(ARGV[1])
local last = redis.call('XREVRANGE', copy, '+', '-', 'COUNT', 1)[1]
local entries = redis.call('XRANGE', events, last and '(' .. last[1] or '-', '+', 'COUNT', ARGV[3])
for _, entry in ipairs(entries) do
  local id, fields = unpack(entry)
  for i = 1, #fields, 2 do
    if due[id] and fields[i] == 'summary' then
      fields[i + 1] = ARGV[2]
    elseif due[id] and fields[i] == 'subject' then
      fields[i + 1] = string.match(fields[i + 1], '^[^{]*')
    end
  end
  redis.call('XADD', copy, 'MAXLEN', '~', '1000', id, unpack(fields))
end
if #entries == tonumber(ARGV[3]) then
  return {'more'}
elseif last or #entries > 0 then
  redis.call('RENAME', copy, events)
end
return {'ok'}
