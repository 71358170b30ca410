# Untested: no container engine has built this file.
#
#   docker build -f deploy/docker/Dockerfile -t redoubt .

FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags '-s -w' -o /redoubt ./cmd/redoubt

FROM debian:stable-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/* \
	&& useradd --system --create-home --home-dir /var/lib/redoubt redoubt
COPY --from=build /redoubt /usr/bin/redoubt
USER redoubt
# The image has no Redis: set REDOUBT_REDIS.
ENV REDOUBT_DATA=/var/lib/redoubt REDOUBT_TOKENS=/var/lib/redoubt/tokens.toml
VOLUME /var/lib/redoubt
EXPOSE 7379
ENTRYPOINT ["redoubt"]
CMD ["serve", "--listen", ":7379"]
