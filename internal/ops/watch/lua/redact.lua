-- Replaces the summaries of some events, and cuts the labels from their subjects. A
-- stream's entries cannot be changed, so it is written again with the same ids.
--
-- ARGV[1]  a JSON object whose keys are the ids of those entries
-- ARGV[2]  their new summary
-- Reply    {'ok'}

local due, entries = cjson.decode(ARGV[1]), redis.call('XRANGE', events, '-', '+')
redis.call('UNLINK', events)
for _, entry in ipairs(entries) do
  local id, fields = unpack(entry)
  for i = 1, #fields, 2 do
    if due[id] and fields[i] == 'summary' then
      fields[i + 1] = ARGV[2]
    elseif due[id] and fields[i] == 'subject' then
      fields[i + 1] = string.match(fields[i + 1], '^[^{]*')
    end
  end
  redis.call('XADD', events, id, unpack(fields))
end
return {'ok'}
