-- Makes a change to a list, if all that it was based on still holds.
--
-- KEYS[1-6]  the marker, the feed, the receipts and the plain sets
-- KEYS[7..]  pages
-- ARGV[1]    the plan, as JSON: see type plan
-- ARGV[2]    an event for the feed, or ''
-- ARGV[3]    for each page, the head that it must have ('*' for any) and then its
--            new bytes ('' to remove it, '=' to leave it)
-- ARGV[4]    changes to the plain sets: '+' or '-', the set's number, the member
--            Both have texts end to end, each behind its length in four bytes.
-- Reply      {'ok', revision, seq, members changed}, {'repeat', digest, revision},
--            {'stale'} if anything has changed, or {'busy'} if the lease is another's

local marker, feed, receipts = KEYS[1], KEYS[2], KEYS[3]
local plan, event = cjson.decode(ARGV[1]), ARGV[2]
local first_page = 7
local feed_limit, entry_overhead, most_trimmed = 768 * 1024, 100, 200

local function texts_in(packed)
  local texts, at = {}, 1
  while at <= #packed do
    texts[#texts + 1], at = struct.unpack('>I4c0', packed, at)
  end
  return texts
end
local pages, set_changes = texts_in(ARGV[3]), texts_in(ARGV[4])

local function field(name)
  return redis.call('HGET', marker, name) or ''
end

-- Some Redis releases pass a round number to a command as 1e+8.
local function digits(number)
  return string.format('%d', number)
end

-- A repeat writes too, so that WAIT has something to confirm.
local function touch()
  redis.call('HSET', marker, 'epoch', plan.epoch)
end

if field('epoch') ~= plan.epoch then
  return {'stale'}
end

local receipt = plan.request and redis.call('HGET', receipts, plan.request)
if receipt then
  touch()
  return {'repeat', receipt:match('(.*) (.*)')}
end

local job, now = plan.job, nil
if job then
  local time, holder = redis.call('TIME'), field('job')
  now = time[1] * 1000 + math.floor(time[2] / 1000)
  if holder == job.to then
    touch()
    return {'ok', field('revision'), field('seq'), '0'}
  end
  -- A lease that ends more than a term from now was set by another server's clock.
  local left = field('job_until') - now
  local free = job.from == '' and (left <= 0 or left > job.term)
  if not free and (job.from == '' or holder ~= job.from) then
    return {'busy'}
  end
end

for name, value in pairs(plan.expect or {}) do
  if field(name) ~= value then
    return {'stale'}
  end
end
for i = first_page, #KEYS do
  local expected = pages[1 + 2 * (i - first_page)]
  if expected ~= '*' then
    -- A key of another type reads as missing, so that it can be repaired.
    local head = redis.pcall('GETRANGE', KEYS[i], 0, 8)
    if (type(head) == 'string' and head or '') ~= expected then
      return {'stale'}
    end
  end
end
-- A script's writes stay when it fails, so fail now if a later command would.
redis.call('XLEN', feed)
for i = 4, #set_changes > 0 and 6 or 0 do
  redis.call('SCARD', KEYS[i])
end

local function append_event()
  local seq = digits(field('seq') + 1)
  if plan.revise then
    local revision = digits(field('revision') + 1)
    redis.call('HSET', marker, 'revision', revision, 'imported', plan.import and revision or field('imported'))
    redis.call('HSET', receipts, plan.request, plan.digest .. ' ' .. revision)
  end
  redis.call('XADD', feed, seq, 'token', plan.token, 'after', field('seq_token'),
    'revision', field('revision'), 'request', plan.request or '', 'event', event)

  local bytes = field('feed_bytes') + #event + entry_overhead
  for _ = 1, most_trimmed do
    local oldest = bytes > feed_limit and redis.call('XRANGE', feed, '-', '+', 'COUNT', 1)[1]
    if not oldest or oldest[1] == seq .. '-0' then
      break
    end
    redis.call('XTRIM', feed, 'MINID', oldest[1]:match('%d+') .. '-1')
    redis.call('HDEL', receipts, oldest[2][8])
    bytes = bytes - #oldest[2][10] - entry_overhead
  end
  redis.call('HSET', marker, 'seq', seq, 'seq_token', plan.token, 'feed_bytes', digits(bytes))
end

touch()
for i = first_page, #KEYS do
  local page = pages[2 + 2 * (i - first_page)]
  if page == '' then
    redis.call('UNLINK', KEYS[i])
  elseif page ~= '=' then
    redis.call('SET', KEYS[i], page)
  end
end
local members = 0
for _, change in ipairs(set_changes) do
  members = members + redis.call(change:sub(1, 1) == '+' and 'SADD' or 'SREM', KEYS[4 + change:sub(2, 2)], change:sub(3))
end
for name, value in pairs(plan.set or {}) do
  redis.call('HSET', marker, name, value)
end
if plan.weight then
  redis.call('HINCRBY', marker, 'weight', plan.weight)
end
if plan.depths then
  redis.call('HSET', marker, 'depths', digits(bit.bor(field('depths'), plan.depths)))
end
if plan.sweep_at and tonumber(plan.sweep_at) < tonumber(field('sweep_at')) then
  redis.call('HSET', marker, 'sweep_at', plan.sweep_at)
end
if job then
  redis.call('HSET', marker, 'job', job.to, 'job_until', digits(now + job.term))
end
if event ~= '' then
  append_event()
end
return {'ok', field('revision'), field('seq'), digits(members)}
