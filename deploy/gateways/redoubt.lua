-- The action "http-request lua.redoubt ADDRESS:PORT PATH", for haproxy.cfg. It sets
-- txn.redoubt to the gate's status, or to "down" if the gate does not answer in time.

local timeout_seconds = 1
local id_headers = { ['X-User-Id'] = 'txn.redoubt_user', ['X-Device-Id'] = 'txn.redoubt_device' }

-- Nothing that the visitor wrote is sent, so nothing can be forged or malformed.
local function request_for(txn, path)
  local lines = { 'GET ' .. path .. ' HTTP/1.0', 'X-Forwarded-For: ' .. txn.f:src() }
  for header, variable in pairs(id_headers) do
    local id = txn:get_var(variable)
    if id then
      -- An error leaves txn.redoubt unset, which haproxy.cfg refuses.
      assert(not tostring(id):find('%c'), variable .. ' has a control character')
      lines[#lines + 1] = header .. ': ' .. id
    end
  end
  return table.concat(lines, '\r\n') .. '\r\n\r\n'
end

core.register_action('redoubt', { 'http-req' }, function(txn, gate, path)
  local request, socket = request_for(txn, path), core.tcp()
  socket:settimeout(timeout_seconds)
  local line = socket:connect(gate) and socket:send(request) and socket:receive('*l')
  socket:close()
  txn:set_var('txn.redoubt', line and (line:match('^HTTP/%S+ (%d+)') or 'unreadable') or 'down')
end, 2)
