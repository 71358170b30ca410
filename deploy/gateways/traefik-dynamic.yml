# Traefik in front of an application, asking Redoubt about every request.
# This is dynamic configuration. See docs/reference/gate.md.
#
#   traefik --entryPoints.web.address=:8080 --providers.file.filename=traefik-dynamic.yml
#
# Traefik always fails closed: while Redoubt is down, everyone gets a 500.
# forwardAuth has no setting for that, for its time-out or for its keep-alive.

http:
  routers:
    application:
      rule: PathPrefix(`/`)
      service: application
      # Whatever verifies ids goes between these two.
      middlewares: [drop-ids, redoubt]

  middlewares:
    # Visitors may not name themselves. An empty value removes a header.
    drop-ids:
      headers:
        customRequestHeaders:
          X-User-Id: ""
          X-Device-Id: ""

    redoubt:
      forwardAuth:
        address: http://127.0.0.1:7379/gate/default
        # X-Forwarded-For is then the connection's address alone. Behind a load
        # balancer, set this to true, and name the balancer both in the entry
        # point's forwardedHeaders.trustedIPs and in Redoubt's --trusted-proxy.
        trustForwardHeader: false
        # The visitor's other headers stay behind. Its method, host and URI always go
        # along, and if they are too large for Redoubt, the visitor is refused.
        authRequestHeaders: [X-User-Id, X-Device-Id]

  services:
    application:
      loadBalancer:
        servers:
          - url: http://127.0.0.1:3000
