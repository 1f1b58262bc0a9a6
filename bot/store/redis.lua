-- Every operation of the Redis store. Redis runs a script alone, which makes each one a transaction.
-- ARGV is the operation's name and its arguments as JSON. All keys start with "remend:".
--
--   thread:T       hash   state, alias, unfinished, pinned, token, until, claimed, commits, failures
--   inbox:T        hash   item id -> item as JSON          times:T   zset  item ids by when they came
--   runs:T         set    the thread's runs                aliases:T set   the threads that lead to it
--   journal:RUN    list   entries                          runs      hash  run -> thread
--   blobs:RUN      hash   hash -> a long string of its entries
--   due:REPO       zset   threads by when they are due     held:REPO zset  threads by the end of their lease
--   repositories   zset   by their earliest thread         served    hash  repository -> when it was last served
--   touched        zset   threads by their latest change   keys      zset  used keys by when they expire
--   counts         hash   totals for the metrics           spent:DAY hash  repository -> total
--   rows           hash   run -> its row as JSON           statuses  hash  name -> text and end, as JSON
--   listed:OUTCOME:NAME   zset  runs by their start; an empty outcome or repository's name stands for all
--   listed-repositories   set   the names that have a run
--   item, depth           the latest inbox item's id, and how many items wait

local clock = redis.call('TIME')
local now = clock[1] + math.floor(clock[2] / 1000) / 1000 -- cjson keeps only 14 digits

local function call(command, key, ...)
  return redis.call(command, 'remend:' .. key, ...)
end

local function get(thread, field)
  return call('HGET', 'thread:' .. thread, field)
end

local function set(thread, ...)
  call('HSET', 'thread:' .. thread, ...)
end

-- Store a boolean field of a thread as 1 or 0. nil leaves it unchanged.
local function flag(thread, field, value)
  if value ~= nil then set(thread, field, value and 1 or 0) end
end

-- Return a thread's repository id, or false for a terminal's thread.
local function repository_of(thread)
  return string.sub(thread, 1, 6) ~= 'local:' and string.match(thread, '^[^#]*')
end

local function resolve(thread)
  return get(thread, 'alias') or thread
end

local function is_held(thread)
  return get(thread, 'token') and tonumber(get(thread, 'until')) > now
end

-- Scheduling

-- Set when a thread is due (nil for never), and update its repository's earliest time.
local function set_due(thread, due)
  local repository = repository_of(thread)
  if not repository then return end
  if due then call('ZADD', 'due:' .. repository, due, thread) else call('ZREM', 'due:' .. repository, thread) end
  local earliest = call('ZRANGE', 'due:' .. repository, 0, 0, 'WITHSCORES')[2]
  if earliest then call('ZADD', 'repositories', earliest, repository) else call('ZREM', 'repositories', repository) end
end

-- Make a thread due at `due`, unless it is due sooner. A held thread is scheduled when it is released.
local function bring_forward(thread, due)
  local repository = repository_of(thread)
  if repository and not get(thread, 'token') then
    call('ZADD', 'due:' .. repository, 'LT', due, thread)
    call('ZADD', 'repositories', 'LT', due, repository)
  end
end

-- Make a thread due at the time of its oldest inbox item received at or after `since`.
local function schedule_items(thread, since)
  local earliest = call('ZRANGEBYSCORE', 'times:' .. thread, since, '+inf', 'WITHSCORES', 'LIMIT', 0, 1)[2]
  if earliest then bring_forward(thread, earliest) end
end

-- Inboxes

-- Reserve a key for `seconds`. Returns false if it is already reserved.
local function first(key, seconds)
  if tonumber(call('ZSCORE', 'keys', key) or 0) > now then return false end
  call('ZADD', 'keys', now + seconds, key)
  return true
end

-- Add an item to a thread's inbox, and schedule the thread.
local function put(thread, item)
  call('HSET', 'inbox:' .. thread, item.id, cjson.encode(item))
  call('ZADD', 'times:' .. thread, item.received, item.id)
  call('INCR', 'depth')
  call('ZADD', 'touched', 'NX', now, thread)
  bring_forward(thread, item.received)
end

-- Remove an item from a thread's inbox.
local function take(thread, id)
  call('ZREM', 'times:' .. thread, id)
  call('DECRBY', 'depth', call('HDEL', 'inbox:' .. thread, id))
end

-- Add a new item to its thread and return 1, or return 0 if its key was used before.
local function post(p, key_seconds)
  if p.key and not first(p.key, key_seconds) then return 0 end
  local id = call('INCR', 'item')
  put(resolve(p.thread), {id = id, body = p.body, received = now, key = p.key})
  return 1
end

local function move_items(from, to)
  for _, text in ipairs(call('HVALS', 'inbox:' .. from)) do
    local item = cjson.decode(text)
    take(from, item.id)
    put(to, item)
  end
end

-- Move an alias's items on. Not while it is held: its worker may be acting on them.
local function forward(thread)
  local target = get(thread, 'alias')
  if not target or get(thread, 'token') then return end
  move_items(thread, target)
  if get(thread, 'unfinished') ~= '1' then set_due(thread, nil) end
end

-- Point `alias`, and any aliases of it, at `thread`, and forward its inbox items.
local function lead(alias, thread)
  if alias == thread then return end
  set(alias, 'alias', thread)
  call('SADD', 'aliases:' .. thread, alias)
  call('ZADD', 'touched', 'NX', now, alias)
  for _, earlier in ipairs(call('SMEMBERS', 'aliases:' .. alias)) do
    if get(earlier, 'alias') == alias then lead(earlier, thread) end
  end
  call('DEL', 'aliases:' .. alias)
  forward(alias)
end

-- The list of runs

-- Add amounts to the counters, or subtract them if `sign` is -1.
local function count(counts, sign)
  for name, amount in pairs(counts) do call('HINCRBYFLOAT', 'counts', name, sign * amount) end
end

-- Return the keys of the filtered lists that a run's row belongs to.
local function lists_of(row)
  local outcome = 'listed:' .. row.outcome .. ':'
  return {'listed::', 'listed::' .. row.repository, outcome, outcome .. row.repository}
end

local function list(row)
  call('HSET', 'rows', row.run, cjson.encode(row))
  for _, key in ipairs(lists_of(row)) do call('ZADD', key, row.started, row.run) end
  call('SADD', 'listed-repositories', row.repository)
end

-- Remove a run from the lists. Returns the row that it had, if any.
local function unlist(run)
  local stored = call('HGET', 'rows', run)
  if not stored then return nil end
  local row = cjson.decode(stored)
  call('HDEL', 'rows', run)
  for _, key in ipairs(lists_of(row)) do call('ZREM', key, run) end
  if call('EXISTS', 'listed::' .. row.repository) == 0 then call('SREM', 'listed-repositories', row.repository) end
  return row
end

-- Insert or replace a run's row, and update the counters by the difference.
local function put_row(row)
  local last = unlist(row.run)
  if last then count(last.counts, -1) end
  count(row.counts, 1)
  list(row)
end

-- Leases and journals

-- Set a thread's lease to end `seconds` from now.
local function extend(thread, seconds)
  set(thread, 'until', now + seconds)
  set_due(thread, now + seconds)
  local repository = repository_of(thread)
  if repository then call('ZADD', 'held:' .. repository, now + seconds, thread) end
end

local function drop_lease(thread)
  call('HDEL', 'thread:' .. thread, 'token', 'until')
  set_due(thread, nil)
  local repository = repository_of(thread)
  if repository then call('ZREM', 'held:' .. repository, thread) end
end

-- Lease a thread unless it is held. Taking over a lease that ran out counts as a failure.
local function claim(thread, a)
  if is_held(thread) then return false end
  local crashed = get(thread, 'token') and 1 or 0
  local failures = call('HINCRBY', 'thread:' .. thread, 'failures', crashed)
  set(thread, 'token', a.token, 'claimed', now, 'commits', 0)
  call('ZADD', 'touched', 'NX', now, thread)
  extend(thread, a.seconds)
  return {thread, failures, get(thread, 'unfinished') == '1'}
end

local function held_in(repository)
  return call('ZCOUNT', 'held:' .. repository, string.format('(%.17g', now), '+inf')
end

local function append(thread, runs, blobs)
  for run, entries in pairs(runs) do
    call('HSET', 'runs', run, thread)
    call('SADD', 'runs:' .. thread, run)
    for _, entry in ipairs(entries) do call('RPUSH', 'journal:' .. run, entry) end
    for hash, text in pairs(blobs[run] or {}) do call('HSETNX', 'blobs:' .. run, hash, text) end
  end
end

local function is_idle(thread)
  local alias = get(thread, 'alias')
  return get(thread, 'pinned') ~= '1' and get(thread, 'unfinished') ~= '1' and not is_held(thread)
    and call('EXISTS', 'inbox:' .. thread) == 0 and not (alias and call('ZSCORE', 'touched', alias))
end

-- Delete a thread with its runs and their rows.
local function forget(thread)
  for _, run in ipairs(call('SMEMBERS', 'runs:' .. thread)) do
    call('UNLINK', 'journal:' .. run)
    call('UNLINK', 'blobs:' .. run)
    call('HDEL', 'runs', run)
    unlist(run)
  end
  drop_lease(thread)
  for _, kind in ipairs({'thread:', 'runs:', 'aliases:'}) do call('UNLINK', kind .. thread) end
  call('ZREM', 'touched', thread)
end

-- Operations

local operations = {}

-- Returns the format that the store then has.
function operations.upgrade(format)
  local found = tonumber(call('GET', 'format') or 0)
  if found >= format then return found end
  call('SET', 'format', format)
  if call('EXISTS', 'letter') == 1 then call('RENAME', 'letter', 'remend:item') end -- its name in format 1
  return format
end

function operations.rename(a)
  local moved, aliases = {}, {}
  for old, new in pairs(a.names) do
    local touched = call('ZSCORE', 'touched', old)
    if touched and not get(new, 'state') then
      moved[old], aliases[new] = new, get(old, 'alias') or nil
      call('ZADD', 'touched', 'NX', touched, new)
      for _, field in ipairs({'state', 'unfinished', 'pinned'}) do
        if get(old, field) then set(new, field, get(old, field)) end
      end
      for _, run in ipairs(call('SMEMBERS', 'runs:' .. old)) do append(new, {[run] = {}}, {}) end
      call('DEL', 'runs:' .. old)
      move_items(old, new)
      if get(new, 'unfinished') == '1' then bring_forward(new, now) end
      forget(old)
    end
  end
  for alias, thread in pairs(aliases) do lead(alias, moved[thread] or thread) end
end

function operations.post(a)
  local arrived = {}
  for i, p in ipairs(a.posts) do arrived[i] = post(p, a.key_seconds) end
  return arrived
end

function operations.once(a)
  return first(a.key, a.seconds)
end

function operations.claim(a)
  return claim(a.thread, a)
end

function operations.claim_next(a)
  local best, fewest, longest_ago
  for _, repository in ipairs(call('ZRANGEBYSCORE', 'repositories', '-inf', now)) do
    local held, served = held_in(repository), tonumber(call('HGET', 'served', repository) or 0)
    if not best or held < fewest or (held == fewest and served < longest_ago) then
      best, fewest, longest_ago = repository, held, served
    end
  end
  if not best or (a.idle_only and fewest > 0) then return false end
  call('HSET', 'served', best, clock[1] * 1000000 + clock[2])
  return claim(call('ZRANGE', 'due:' .. best, 0, 0)[1], a)
end

function operations.renew(a)
  if get(a.thread, 'token') ~= a.token then return false end
  extend(a.thread, a.seconds)
  return true
end

function operations.apply(a)
  local thread, change = a.thread, a.change
  if get(thread, 'token') ~= a.token then return false end
  if tonumber(get(thread, 'commits')) >= a.number then return true end
  for run in pairs(change.append) do -- before any write, because Redis does not roll back
    if (call('HGET', 'runs', run) or thread) ~= thread then return run end
  end
  set(thread, 'commits', a.number)
  call('ZADD', 'touched', now, thread)
  flag(thread, 'unfinished', change.unfinished)
  flag(thread, 'pinned', change.pinned)
  for _, id in ipairs(change.take) do take(thread, id) end
  append(thread, change.append, change.blobs)
  if change.state then set(thread, 'state', change.state) end
  for _, alias in ipairs(change.aliases) do lead(alias, resolve(thread)) end
  for _, p in ipairs(change.post) do post(p, a.key_seconds) end
  for _, row in ipairs(change.rows) do put_row(row) end
  count(change.counts, 1)
  return true
end

function operations.release(a)
  if get(a.thread, 'token') ~= a.token then return end
  drop_lease(a.thread)
  set(a.thread, 'failures', a.failures)
  forward(a.thread)
  if a.retry or get(a.thread, 'unfinished') == '1' then bring_forward(a.thread, now + (a.retry or 0)) end
  schedule_items(a.thread, a.retry and get(a.thread, 'claimed') or '-inf')
end

function operations.add_rows(a)
  for _, row in ipairs(a.rows) do
    if call('HEXISTS', 'runs', row.run) == 1 and call('HEXISTS', 'rows', row.run) == 0 then put_row(row) end
  end
end

function operations.set_status(a)
  call('HSET', 'statuses', a.name, cjson.encode({text = a.text, ends = now + a.seconds}))
end

function operations.statuses()
  local found = {}
  for _, name in ipairs(call('HKEYS', 'statuses')) do
    local status = cjson.decode(call('HGET', 'statuses', name))
    if status.ends > now then table.insert(found, {name, status.text}) else call('HDEL', 'statuses', name) end
  end
  return found
end

function operations.backlog()
  local due, held = 0, 0
  for _, repository in ipairs(call('ZRANGE', 'repositories', 0, -1)) do
    due = due + call('ZCOUNT', 'due:' .. repository, '-inf', now)
    held = held + held_in(repository)
  end
  return {tonumber(call('GET', 'depth') or 0), due, held}
end

-- One page of old threads. Returns how many were looked at, and how many of those went.
function operations.expire(a)
  call('ZREMRANGEBYSCORE', 'keys', '-inf', now)
  local page = call('ZRANGEBYSCORE', 'touched', '-inf', now - a.idle_seconds, 'LIMIT', a.skip, 100)
  local gone = 0
  for _, thread in ipairs(page) do
    if is_idle(thread) then
      forget(thread)
      gone = gone + 1
    end
  end
  return {#page, gone}
end

function operations.restore(t)
  local touched = call('ZSCORE', 'touched', t.name)
  if touched then return get(t.name, 'copied') and 'copied before' or 'in use' end
  call('ZADD', 'touched', t.touched, t.name)
  set(t.name, 'copied', 1)
  flag(t.name, 'unfinished', t.unfinished)
  flag(t.name, 'pinned', t.pinned)
  if t.state then set(t.name, 'state', t.state) end
  if t.alias then lead(t.name, t.alias) end
  if t.unfinished then bring_forward(t.name, now) end
  append(t.name, t.runs, t.blobs)
  for _, row in ipairs(t.rows) do list(row) end -- their counts come with the totals
  for _, item in ipairs(t.items) do
    if item.id > tonumber(call('GET', 'item') or 0) then call('SET', 'item', item.id) end
    put(t.name, item)
  end
  return 'copied'
end

return operations[ARGV[1]](cjson.decode(ARGV[2]))
