-- Times are Unix milliseconds, and 9223372036854775807 is never.
-- Each write to a list first locks its row here, so revisions commit in order.
CREATE TABLE {{.Prefix}}lists (
  id             BIGINT NOT NULL PRIMARY KEY,
  name           {{.Name 64}} NOT NULL,
  live_name      {{.Name 64}} UNIQUE,
  settings       {{.Text 512}} NOT NULL,
  revision       BIGINT NOT NULL,
  imported       BIGINT NOT NULL,
  batch          BIGINT NOT NULL,
  batch_revision BIGINT NOT NULL,
  batch_until    BIGINT NOT NULL
) {{.Table}};

CREATE TABLE {{.Prefix}}entries (
  list     BIGINT NOT NULL,
  place    BIGINT NOT NULL,
  kind     {{.Name 8}} NOT NULL,
  value    {{.Bytes 256}} NOT NULL,
  source   {{.Name 128}} NOT NULL,
  action   {{.Name 8}} NOT NULL,
  reason   {{.Text 512}} NOT NULL,
  operator {{.Text 128}} NOT NULL,
  created  BIGINT NOT NULL,
  expires  BIGINT NOT NULL,
  PRIMARY KEY (list, place, kind, value, source)
) {{.Table}};

-- An import's differences, on their way to the entries and the audit log.
CREATE TABLE {{.Prefix}}staged (
  list     BIGINT NOT NULL,
  batch    BIGINT NOT NULL,
  place    BIGINT NOT NULL,
  kind     {{.Name 8}} NOT NULL,
  value    {{.Bytes 256}} NOT NULL,
  source   {{.Name 128}} NOT NULL,
  action   {{.Name 8}} NOT NULL,
  reason   {{.Text 512}} NOT NULL,
  operator {{.Text 128}} NOT NULL,
  created  BIGINT NOT NULL,
  expires  BIGINT NOT NULL,
  PRIMARY KEY (list, batch, place, kind, value, source)
) {{.Table}};

-- The audit log is these two tables. Rows are only ever added to them.
CREATE TABLE {{.Prefix}}revisions (
  list     BIGINT NOT NULL,
  revision BIGINT NOT NULL,
  token    {{.Name 16}} NOT NULL,
  request  {{.Name 32}} NOT NULL,
  digest   {{.Name 32}} NOT NULL,
  made     BIGINT NOT NULL,
  caller   {{.Text 128}} NOT NULL,
  staged   BIGINT NOT NULL,
  source   {{.Name 128}} NOT NULL,
  reason   {{.Text 512}} NOT NULL,
  operator {{.Text 128}} NOT NULL,
  added    BIGINT NOT NULL,
  changed  BIGINT NOT NULL,
  removed  BIGINT NOT NULL,
  PRIMARY KEY (list, revision),
  UNIQUE (list, request)
) {{.Table}};

CREATE TABLE {{.Prefix}}audit (
  list     BIGINT NOT NULL,
  revision BIGINT NOT NULL,
  place    BIGINT NOT NULL,
  kind     {{.Name 8}} NOT NULL,
  value    {{.Bytes 256}} NOT NULL,
  source   {{.Name 128}} NOT NULL,
  action   {{.Name 8}} NOT NULL,
  reason   {{.Text 512}} NOT NULL,
  operator {{.Text 128}} NOT NULL,
  created  BIGINT NOT NULL,
  expires  BIGINT NOT NULL,
  PRIMARY KEY (list, revision, place, kind, value, source)
) {{.Table}};

CREATE INDEX {{.Prefix}}audit_by_place ON {{.Prefix}}audit (list, place, revision);
