-- Follows the prelude in the scripts that change the catalog.
--
-- A process that keeps writing never has to catch up, so it could win every race. One that
-- loses with a claim therefore gets the next turn, for which the others wait.

-- Reports whether another process has the turn. It ends the caller's own, or one that has lapsed.
local function must_wait(turn, turn_until, claim)
  if turn and turn ~= claim and turn_is_on(turn_until) then
    return true
  elseif turn then
    redis.call('HDEL', marker, 'turn', 'turn_until', 'log_turn')
  end
end

-- Returns when the turn ends.
local function give_turn(claim)
  local turn_until = digits(now() + turn_term)
  redis.call('HSET', marker, 'turn', claim, 'turn_until', turn_until)
  return turn_until
end

-- Stores some pages as the revision with a token, and returns its number.
--
-- From KEYS[key] on are the catalog's revisions, and for each page its own key, its group of
-- filters and its manifest. From ARGV[arg] on are how many revisions to remember, the manifest
-- of a new page, and for each page its contents, filter and number.
local function store_pages(key, arg, count, next_token)
  local revision, token, pages, keyed = unpack(redis.call('HMGET', marker, 'revision', 'revision_token', 'pages', 'keyed'))
  local numbers, page_count = {}, tonumber(pages)
  for n = 1, count do
    numbers[n] = ARGV[arg + 3 * n + 1]
  end
  redis.call('LPUSH', KEYS[key], token .. ':' .. table.concat(numbers, ' '))
  redis.call('LTRIM', KEYS[key], 0, ARGV[arg] - 1)
  for n, number in ipairs(numbers) do
    local page_key, contents = key + 3 * n - 2, arg + 3 * n - 1
    redis.call('SET', KEYS[page_key], ARGV[contents])
    redis.pcall('HSET', KEYS[page_key + 1], number, ARGV[contents + 1]) -- A key that is no hash rules no page out.
    if keyed and tonumber(number) >= tonumber(pages) then
      redis.call('SET', KEYS[page_key + 2], ARGV[arg + 1])
    end
    page_count = math.max(page_count, number + 1)
  end
  revision = digits(revision + 1)
  redis.call('HSET', marker, 'revision', revision, 'revision_token', next_token, 'pages', digits(page_count))
  return revision
end

