-- These three come first. Without the old names, version 1 can neither change nor load a
-- user, nor publish an update, nor take a backup.
{{if .MySQL}}ALTER TABLE {{.Prefix}}edges CHANGE COLUMN following_position unused {{.Bytes 142}} NOT NULL
{{- else}}ALTER TABLE {{.Prefix}}edges RENAME COLUMN following_position TO unused{{end}};

-- A list's number is twice that of its kind, plus that of its side.
{{if .MySQL}}ALTER TABLE {{.Prefix}}updates CHANGE COLUMN side list BIGINT NOT NULL
{{- else}}ALTER TABLE {{.Prefix}}updates RENAME COLUMN side TO list{{end}};

ALTER TABLE {{.Prefix}}removals RENAME TO {{.Prefix}}erasures;

-- A user's followees are bounded, so the primary key serves for them. The column stays,
-- empty in new rows, since dropping it would rewrite the table.
DROP INDEX {{.Prefix}}edges_following{{if .MySQL}} ON {{.Prefix}}edges{{end}};

ALTER TABLE {{.Prefix}}requests RENAME TO {{.Prefix}}receipts;

-- No user who was erased had a later version than this, so a new row starts from it.
ALTER TABLE {{.Prefix}}graphs ADD COLUMN erased_version BIGINT NOT NULL DEFAULT 0;

-- This is 1 while a graph may have the rows that version 1 kept of removed users.
ALTER TABLE {{.Prefix}}graphs ADD COLUMN leftovers BIGINT NOT NULL DEFAULT 1;

-- A hash of the names of the Redis servers on which a removal last swept the copies.
ALTER TABLE {{.Prefix}}graphs ADD COLUMN swept_on BIGINT NOT NULL DEFAULT 0;

{{$next := printf ";\nALTER TABLE %susers" .Prefix}}{{if .MySQL}}{{$next = ","}}{{end -}}
ALTER TABLE {{.Prefix}}users
  ADD COLUMN requesting BIGINT NOT NULL DEFAULT 0{{$next}}
  ADD COLUMN requesters BIGINT NOT NULL DEFAULT 0{{$next}}
  ADD COLUMN blocking BIGINT NOT NULL DEFAULT 0{{$next}}
  ADD COLUMN blockers BIGINT NOT NULL DEFAULT 0{{$next}}
  ADD COLUMN muting BIGINT NOT NULL DEFAULT 0{{$next}}
  ADD COLUMN muters BIGINT NOT NULL DEFAULT 0{{$next}}
  ADD COLUMN private BIGINT NOT NULL DEFAULT 0;

-- The edges that are not follows. The kind is request, block, mute or private, and a
-- private account is both source and target. These positions have the kind after the graph.
CREATE TABLE {{.Prefix}}ties (
  graph           BIGINT NOT NULL,
  source          {{.Name 64}} NOT NULL,
  target          {{.Name 64}} NOT NULL,
  kind            {{.Name 8}} NOT NULL,
  since           BIGINT NOT NULL,
  source_position {{.Bytes 143}} NOT NULL,
  target_position {{.Bytes 143}} NOT NULL,
  PRIMARY KEY (graph, source, target, kind)
) {{.Table}};

CREATE INDEX {{.Prefix}}ties_sources ON {{.Prefix}}ties (source_position);

CREATE INDEX {{.Prefix}}ties_targets ON {{.Prefix}}ties (target_position);

-- The outbox of large transactions: the users whose copies must go, one on each line.
CREATE TABLE {{.Prefix}}notices (
  graph BIGINT NOT NULL,
  id    {{.Name 32}} NOT NULL,
  users {{.Name 60000}} NOT NULL,
  PRIMARY KEY (graph, id)
) {{.Table}};

-- The imports that are open, and when each is to be taken for dead.
CREATE TABLE {{.Prefix}}imports (
  graph      BIGINT NOT NULL,
  id         {{.Name 32}} NOT NULL,
  held_until BIGINT NOT NULL,
  PRIMARY KEY (graph, id)
) {{.Table}};

-- What users have done since the import of an id began. They are named by hashes.
CREATE TABLE {{.Prefix}}notes (
  graph    BIGINT NOT NULL,
  id       {{.Name 32}} NOT NULL,
  follower BIGINT NOT NULL,
  followee BIGINT NOT NULL,
  verb     BIGINT NOT NULL,
  kind     BIGINT NOT NULL,
  since    BIGINT NOT NULL,
  PRIMARY KEY (graph, id, follower, followee, verb, kind, since)
) {{.Table}};
