-- Precedes every script of the watcher.
--
-- KEYS[1..4]  the state, the stream of events, the servers' reports, and the stream's copy

local state, events, servers, copy = unpack(KEYS)

-- Adds to the stream the events of a JSON array, from the one at an index on. Each is
-- an array of fields and their values.
local function add_events(encoded, first)
  local entries = cjson.decode(encoded)
  for i = first, #entries do
    redis.call('XADD', events, 'MAXLEN', '~', '1000', '*', unpack(entries[i]))
  end
end

