-- Tells the layout's size. Redis refuses to run it at maxmemory, where a step would run.
--
-- Reply  {'ok', bytes}

local state = read_marker('bytes')
if not state then
  return {'gone'}
end
return {'ok', state[1]}
