-- The record is JSON: where a source is fetched from, how often, and how the last fetch went.
CREATE TABLE {{.Prefix}}subscriptions (
  list   BIGINT NOT NULL,
  source {{.Name 128}} NOT NULL,
  record {{.Text 8192}} NOT NULL,
  PRIMARY KEY (list, source)
) {{.Table}};
