# Untested: no container engine has run this file.
#
#   docker compose run --rm redoubt token create admin --scope admin
#   docker compose up

services:
  redoubt:
    build:
      context: ../..
      dockerfile: deploy/docker/Dockerfile
    environment:
      REDOUBT_REDIS: redis://valkey:6379
      REDOUBT_ACK: disk
    ports:
      - 127.0.0.1:7379:7379
    volumes:
      - redoubt:/var/lib/redoubt
    depends_on:
      - valkey
    restart: unless-stopped
    stop_grace_period: 20s

  valkey:
    image: valkey/valkey:9
    command: valkey-server --appendonly yes --appendfsync always --maxmemory-policy noeviction
    volumes:
      - valkey:/data
    restart: unless-stopped

volumes:
  redoubt:
  valkey:
