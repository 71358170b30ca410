# Envoy in front of an application, asking Redoubt about every request.
# Run it with envoy -c envoy.yaml. See docs/reference/gate.md.

static_resources:
  listeners:
    - address:
        socket_address: { address: 0.0.0.0, port_value: 8080 }
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: web
                # Appends the connection's address to X-Forwarded-For.
                use_remote_address: true
                # Host and Authorization always reach Redoubt, which takes 64 KiB however busy
                # it is. Above that, a visitor could make it seem down.
                max_request_headers_kb: 32
                # Visitors may not name themselves. Behind a load balancer, keep
                # x-forwarded-for, and name the balancer in Redoubt's --trusted-proxy.
                early_header_mutation_extensions:
                  - name: drop-claims
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.http.early_header_mutation.header_mutation.v3.HeaderMutation
                      mutations:
                        - remove: x-forwarded-for
                        - remove: x-user-id
                        - remove: x-device-id
                http_filters:
                  # Whatever verifies ids goes here.
                  - name: envoy.filters.http.ext_authz
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
                      # While Redoubt is down, everyone gets status_on_error. To let
                      # them in instead, the banned too, set this to true.
                      failure_mode_allow: false
                      status_on_error: { code: ServiceUnavailable }
                      allowed_headers:
                        patterns:
                          - exact: x-forwarded-for
                          - exact: x-user-id
                          - exact: x-device-id
                      http_service:
                        server_uri: { uri: "http://127.0.0.1:7379", cluster: redoubt, timeout: 1s }
                        # Keeps the visitor's path from Redoubt. Where Envoy is too
                        # old to know this field, write path_prefix instead.
                        path_override: /gate/default
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
                route_config:
                  virtual_hosts:
                    - name: application
                      domains: ["*"]
                      routes:
                        - match: { prefix: / }
                          route: { cluster: application }

  clusters:
    - name: redoubt
      connect_timeout: 0.25s
      typed_extension_protocol_options:
        envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
          "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
          explicit_http_config: { http_protocol_options: {} }
          # Let go of an idle connection before Redoubt does.
          common_http_protocol_options: { idle_timeout: 60s }
      load_assignment:
        cluster_name: redoubt
        endpoints:
          - lb_endpoints:
              - endpoint:
                  address:
                    socket_address: { address: 127.0.0.1, port_value: 7379 }

    - name: application
      load_assignment:
        cluster_name: application
        endpoints:
          - lb_endpoints:
              - endpoint:
                  address:
                    socket_address: { address: 127.0.0.1, port_value: 3000 }
