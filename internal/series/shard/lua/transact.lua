-- Appends entries to a keyed store's log and replaces pages of its catalog, at most once, if
-- the caller has seen all that came before. With neither, it only checks that.
--
-- KEYS[2]      the log
-- KEYS[3,4]    sequences, generations 0 and 1
-- KEYS[5..]    those of store_pages, if there are pages
-- ARGV[2..4]   the log's token, the catalog's and the marker's bypassed, as the caller has seen them
-- ARGV[5]      the caller's claim, or ''
-- ARGV[6,7]    its sequence and this write's number in it, or '' twice for a check
-- ARGV[8,9]    the backlog at which to refuse it, and the layout's size at which to, or 0
-- ARGV[10,11]  how many entries and how many pages there are
-- ARGV[12]     1 if an entry is a delete
-- ARGV[13..]   each entry's token, weight and data. With pages, then come the catalog's next
--              token, 1 if a series loses its ref, 1 if the caller is a migration, and the
--              arguments of store_pages
-- Reply        {'ok', the sequence's previous number, backlog}, or
--              {'behind', entry, token, the catalog's token, bypassed}
--              {'wait'}  another has the turn
--              {'full'}  the fold is behind
--              {'over'}  the memory budget is spent

local state = read_marker('entry', 'token', 'revision_token', 'bypassed', 'turn', 'turn_until', 'backlog', 'written', 'bytes', 'generation')
if not state then
  return {'gone'}
end
local entry, token, revision_token, bypassed, turn, turn_until, backlog, written, bytes, generation = unpack(state)
local claim, sequence, number, entries, pages = ARGV[5], ARGV[6], ARGV[7], tonumber(ARGV[10]), tonumber(ARGV[11])
local checking, waits = sequence == '', must_wait(turn, turn_until, claim)
local previous = not checking and (redis.call('HGET', KEYS[3 + generation], sequence) or redis.call('HGET', KEYS[4 - generation], sequence)) or '0'

-- A repeat writes too: WAIT confirms nothing on a connection that has not written.
local function acknowledge()
  redis.call('HSET', KEYS[3 + generation], sequence, digits(math.max(number, previous)))
  return {'ok', previous, backlog}
end

if not checking and tonumber(previous) >= tonumber(number) then
  return acknowledge()
end
if waits and (not checking or claim ~= '') then
  return {'wait'}
end
if token ~= ARGV[2] or revision_token ~= ARGV[3] or (bypassed or '') ~= ARGV[4] then
  if claim ~= '' then
    redis.call('HSET', marker, 'log_turn', give_turn(claim))
  end
  return {'behind', entry, token, revision_token, bypassed}
elseif checking then
  return {'ok'}
elseif ARGV[9] ~= '0' and tonumber(bytes) >= tonumber(ARGV[9]) then
  return {'over'}
elseif tonumber(backlog) >= tonumber(ARGV[8]) then
  return {'full'}
end

local arg = 13 + 3 * entries
if entries > 0 then
  local weight = 0
  for i = 13, arg - 1, 3 do
    entry = entry + 1
    redis.call('XADD', KEYS[2], digits(entry), 'after', token, 'token', ARGV[i], 'weight', ARGV[i + 1], 'data', ARGV[i + 2])
    token, weight = ARGV[i], weight + ARGV[i + 1]
  end
  if tonumber(backlog) == 0 then
    redis.call('HSET', marker, 'since', now())
  end
  backlog = backlog + weight
  redis.call('HSET', marker, 'entry', digits(entry), 'token', token, 'backlog', digits(backlog), 'written', digits(written + weight))
  if ARGV[12] == '1' then
    redis.call('HSET', marker, 'deleted', token)
  end
end
if pages > 0 then
  local revision = store_pages(5, arg + 3, pages, ARGV[arg])
  if ARGV[arg + 1] == '1' then
    redis.call('HSET', marker, 'replaced', revision)
  end
  if ARGV[arg + 2] ~= '1' then
    redis.call('HSET', marker, 'own_keys', 1)
  end
end
return acknowledge()
