"""A Fail2ban action that puts a jail's bans in a Redoubt blocklist.

Copy it to /etc/fail2ban/action.d/, and add it to a jail. See docs/reference/firewalls.md.

    action = redoubt.py[url="http://127.0.0.1:7379", token_file="/etc/fail2ban/redoubt.token"]

It runs no shell, so no name or address can become a command.
"""

import http.client
import json
import math
import socket
import time
import urllib.parse
import uuid

from fail2ban.server.actions import ActionBase
from fail2ban.server.mytime import MyTime

# Redoubt refuses a longer term, which bantime.increment can reach.
LONGEST_TERM = 99 * 365 * 24 * 3600
SOURCE_BYTES = 128
RETRY_PAUSES = (0, 1, 4)


class Action(ActionBase):
    # With this, Fail2ban calls prolong once bantime.increment has lengthened a ban.
    _prolongable = True

    def __init__(self, jail, name, url="http://127.0.0.1:7379", list="default", token_file="", source=""):
        super().__init__(jail, name)
        self.url = urllib.parse.urlsplit(url)
        if self.url.scheme not in ("http", "https") or not self.url.hostname:
            raise ValueError("url must be like http://127.0.0.1:7379")
        self.list = list
        self.token_file = token_file
        # Each jail of each host has a source of its own, so none lifts another's ban.
        source = source or "fail2ban/%s/%s" % (socket.gethostname(), jail.name)
        self.source = source.encode()[:SOURCE_BYTES].decode(errors="ignore")

    def ban(self, ticket):
        change = {"reason": "%d failures in jail %s" % (ticket["failures"], self._jail.name), "operator": "fail2ban"}
        # A bantime of -1 is for ever. A ban that is restored at a start has been served in part.
        if 0 <= ticket["bantime"] <= LONGEST_TERM:
            left = ticket["time"] + ticket["bantime"] - MyTime.time()
            change["for"] = "%ds" % max(math.ceil(left), 1)
        self._send("add", ticket, change)

    prolong = ban

    def unban(self, ticket):
        self._send("remove", ticket, {"operator": "fail2ban"})

    def flush(self):
        """Keeps the bans in force while a jail stops. For "unban --all", it lets Fail2ban lift each."""
        return not self._jail.actions.active

    def _send(self, verb, ticket, change):
        path = "%s/v1/block/%s/%s" % (self.url.path.rstrip("/"), urllib.parse.quote(self.list, safe=""), verb)
        body = json.dumps(dict(change, kind="ip", value=str(ticket["ip"]), source=self.source))
        headers = {"Content-Type": "application/json", "Idempotency-Key": uuid.uuid4().hex}
        if self.token_file:
            with open(self.token_file, encoding="utf-8-sig") as file:
                headers["Authorization"] = "Bearer " + file.read().strip()
        for pause in RETRY_PAUSES:
            time.sleep(pause)
            status, reply = self._post(path, body, headers)
            if status < 300:
                return
            if status < 500:
                break
        raise RuntimeError("Redoubt did not %s %s: %s" % (verb, ticket["ip"], reply))

    def _post(self, path, body, headers):
        """Follows no redirect and uses no proxy, so the token goes only to the url."""
        connect = http.client.HTTPSConnection if self.url.scheme == "https" else http.client.HTTPConnection
        connection = connect(self.url.hostname, self.url.port, timeout=15)
        try:
            connection.request("POST", path, body, headers)
            response = connection.getresponse()
            return response.status, response.read(1000).decode(errors="replace")
        except (OSError, http.client.HTTPException) as error:
            return 503, str(error)
        finally:
            connection.close()
