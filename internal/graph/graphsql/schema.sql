-- Times are Unix seconds. Ids are their exact text.
CREATE TABLE {{.Prefix}}graphs (
  id        BIGINT NOT NULL PRIMARY KEY,
  name      {{.Name 64}} NOT NULL,
  live_name {{.Name 64}} UNIQUE,
  record    {{.Text 2048}} NOT NULL
) {{.Table}};

-- A write first locks the rows of both its users, so each one's versions commit in order.
CREATE TABLE {{.Prefix}}users (
  graph     BIGINT NOT NULL,
  id        {{.Name 64}} NOT NULL,
  version   BIGINT NOT NULL,
  following BIGINT NOT NULL,
  followers BIGINT NOT NULL,
  PRIMARY KEY (graph, id)
) {{.Table}};

-- A position is the graph, one end's packed id, the time and the other end's, so that
-- each list is one range of an index, in the order that Redis has it. No two indexes
-- start with the same column, so stale statistics cannot make a planner take the wrong one.
CREATE TABLE {{.Prefix}}edges (
  graph              BIGINT NOT NULL,
  follower           {{.Name 64}} NOT NULL,
  followee           {{.Name 64}} NOT NULL,
  since              BIGINT NOT NULL,
  following_position {{.Bytes 142}} NOT NULL,
  followers_position {{.Bytes 142}} NOT NULL,
  PRIMARY KEY (graph, follower, followee)
) {{.Table}};

CREATE INDEX {{.Prefix}}edges_following ON {{.Prefix}}edges (following_position);

CREATE INDEX {{.Prefix}}edges_followers ON {{.Prefix}}edges (followers_position);

-- The outbox: what Redis may not have heard yet.
CREATE TABLE {{.Prefix}}updates (
  graph     BIGINT NOT NULL,
  id        {{.Name 64}} NOT NULL,
  version   BIGINT NOT NULL,
  following BIGINT NOT NULL,
  followers BIGINT NOT NULL,
  side      BIGINT NOT NULL,
  present   BIGINT NOT NULL,
  record    {{.Bytes 69}},
  PRIMARY KEY (graph, id, version)
) {{.Table}};

CREATE TABLE {{.Prefix}}requests (
  graph  BIGINT NOT NULL,
  id     {{.Name 32}} NOT NULL,
  digest {{.Name 32}} NOT NULL,
  result BIGINT NOT NULL,
  made   BIGINT NOT NULL,
  PRIMARY KEY (graph, id)
) {{.Table}};

CREATE INDEX {{.Prefix}}requests_made ON {{.Prefix}}requests (made);

CREATE TABLE {{.Prefix}}removals (
  graph      BIGINT NOT NULL,
  id         {{.Name 64}} NOT NULL,
  held_until BIGINT NOT NULL,
  PRIMARY KEY (graph, id)
) {{.Table}};
