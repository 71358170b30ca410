-- Precedes every script of the watcher.
--
-- KEYS[1..3]  the state, the stream of events, and the servers' reports

local state, events, servers = unpack(KEYS)
local event_fields = {'id', 'state', 'kind', 'subject', 'summary', 'since', 'at', 'posted'}

-- Adds the events whose fields are ARGV[first..] to the stream.
local function add_events(first)
  for at = first, #ARGV, #event_fields do
    local entry = {}
    for i, name in ipairs(event_fields) do
      entry[2 * i - 1], entry[2 * i] = name, ARGV[at + i - 1]
    end
    redis.call('XADD', events, 'MAXLEN', '~', '1000', '*', unpack(entry))
  end
end

