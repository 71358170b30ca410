-- This comes first, since a running process of version 1 can do nothing without the column.
{{if .MySQL}}ALTER TABLE {{.Prefix}}lists CHANGE COLUMN batch_revision unsettled BIGINT NOT NULL
{{- else}}ALTER TABLE {{.Prefix}}lists RENAME COLUMN batch_revision TO unsettled{{end}};

-- An import that was published, and then cut short, is finished.
DELETE FROM {{.Prefix}}entries WHERE list IN (SELECT id FROM {{.Prefix}}lists WHERE unsettled > 0) AND (
  SELECT 1 FROM {{.Prefix}}staged s
  WHERE s.list = {{.Prefix}}entries.list AND s.batch = (SELECT batch FROM {{.Prefix}}lists WHERE id = {{.Prefix}}entries.list)
    AND s.place = {{.Prefix}}entries.place AND s.kind = {{.Prefix}}entries.kind
    AND s.value = {{.Prefix}}entries.value AND s.source = {{.Prefix}}entries.source) = 1;

INSERT INTO {{.Prefix}}audit (list, revision, place, kind, value, source, action, reason, operator, created, expires)
  SELECT s.list, l.unsettled, s.place, s.kind, s.value, s.source, s.action, s.reason, s.operator, s.created, s.expires
  FROM {{.Prefix}}lists l JOIN {{.Prefix}}staged s ON s.list = l.id AND s.batch = l.batch WHERE l.unsettled > 0;

INSERT INTO {{.Prefix}}entries (list, place, kind, value, source, action, reason, operator, created, expires)
  SELECT s.list, s.place, s.kind, s.value, s.source, s.action, s.reason, s.operator, s.created, s.expires
  FROM {{.Prefix}}lists l JOIN {{.Prefix}}staged s ON s.list = l.id AND s.batch = l.batch
  WHERE l.unsettled > 0 AND l.live_name IS NOT NULL AND s.action <> 'remove';

DROP TABLE {{.Prefix}}staged;

UPDATE {{.Prefix}}lists SET batch = 0;

ALTER TABLE {{.Prefix}}lists DROP COLUMN unsettled;

-- These two keep what they have, and from now on take only single changes.
ALTER TABLE {{.Prefix}}entries RENAME TO {{.Prefix}}singles;

ALTER TABLE {{.Prefix}}audit RENAME TO {{.Prefix}}changes;

ALTER TABLE {{.Prefix}}revisions ADD COLUMN renewed BIGINT NOT NULL DEFAULT 0;

-- A large import. Its revision is 0 until it counts, and -1 once it never will.
CREATE TABLE {{.Prefix}}batches (
  list     BIGINT NOT NULL,
  batch    BIGINT NOT NULL,
  revision BIGINT NOT NULL,
  steps    BIGINT NOT NULL,
  PRIMARY KEY (list, batch)
) {{.Table}};

CREATE INDEX {{.Prefix}}batches_by_revision ON {{.Prefix}}batches (list, revision);

-- What the rows of a batch have in common, as it was then.
CREATE TABLE {{.Prefix}}notes (
  list     BIGINT NOT NULL,
  note     BIGINT NOT NULL,
  batch    BIGINT NOT NULL,
  source   {{.Name 128}} NOT NULL,
  action   {{.Name 8}} NOT NULL,
  reason   {{.Text 512}} NOT NULL,
  operator {{.Text 128}} NOT NULL,
  created  BIGINT NOT NULL,
  expires  BIGINT NOT NULL,
  term     BIGINT NOT NULL,
  dated    BIGINT NOT NULL,
  kept     BIGINT NOT NULL,
  PRIMARY KEY (list, note)
) {{.Table}};

-- A term's last renewal overrides its notes, all but the time of those that are dated.
CREATE TABLE {{.Prefix}}renewals (
  list     BIGINT NOT NULL,
  term     BIGINT NOT NULL,
  revision BIGINT NOT NULL,
  operator {{.Text 128}} NOT NULL,
  created  BIGINT NOT NULL,
  expires  BIGINT NOT NULL,
  PRIMARY KEY (list, term, revision)
) {{.Table}};

-- The rows of batches. Each is both an entry, or its removal, and its own audit record.
CREATE TABLE {{.Prefix}}imported (
  list  BIGINT NOT NULL,
  place BIGINT NOT NULL,
  kind  {{.Name 8}} NOT NULL,
  value {{.Bytes 256}} NOT NULL,
  note  BIGINT NOT NULL,
  PRIMARY KEY (list, place, kind, value, note)
) {{.Table}};

-- Those that are now only audit records.
CREATE TABLE {{.Prefix}}retired (
  list  BIGINT NOT NULL,
  place BIGINT NOT NULL,
  kind  {{.Name 8}} NOT NULL,
  value {{.Bytes 256}} NOT NULL,
  note  BIGINT NOT NULL,
  PRIMARY KEY (list, place, kind, value, note)
) {{.Table}};

-- The views are for people and their programs. Redoubt itself reads the tables.
CREATE {{if .MySQL}}SQL SECURITY INVOKER {{end}}VIEW {{.Prefix}}entries AS
  SELECT s.list, s.place, s.kind, s.value, s.source, s.action, s.reason, s.operator, s.created, s.expires
  FROM {{.Prefix}}singles s
  WHERE NOT EXISTS (
    SELECT 1 FROM {{.Prefix}}imported j
    JOIN {{.Prefix}}notes m ON m.list = j.list AND m.note = j.note
    JOIN {{.Prefix}}batches c ON c.list = m.list AND c.batch = m.batch
    WHERE j.list = s.list AND j.place = s.place AND j.kind = s.kind AND j.value = s.value AND m.source = s.source AND c.revision > 0)
  UNION ALL
  SELECT i.list, i.place, i.kind, i.value, n.source, n.action, n.reason, COALESCE(r.operator, n.operator),
    CASE WHEN n.dated = 1 THEN n.created ELSE COALESCE(r.created, n.created) END, COALESCE(r.expires, n.expires)
  FROM {{.Prefix}}imported i
  JOIN {{.Prefix}}lists l ON l.id = i.list AND l.live_name IS NOT NULL
  JOIN {{.Prefix}}notes n ON n.list = i.list AND n.note = i.note
  JOIN {{.Prefix}}batches b ON b.list = n.list AND b.batch = n.batch AND b.revision > 0
  LEFT JOIN {{.Prefix}}renewals r ON r.list = n.list AND r.term = n.term
    AND r.revision = (SELECT MAX(q.revision) FROM {{.Prefix}}renewals q WHERE q.list = n.list AND q.term = n.term)
  WHERE n.action <> 'remove' AND NOT EXISTS (
    SELECT 1 FROM {{.Prefix}}imported j
    JOIN {{.Prefix}}notes m ON m.list = j.list AND m.note = j.note
    JOIN {{.Prefix}}batches c ON c.list = m.list AND c.batch = m.batch
    WHERE j.list = i.list AND j.place = i.place AND j.kind = i.kind AND j.value = i.value AND m.source = n.source AND c.revision > b.revision);

CREATE {{if .MySQL}}SQL SECURITY INVOKER {{end}}VIEW {{.Prefix}}audit AS
  SELECT list, revision, place, kind, value, source, action, reason, operator, created, expires FROM {{.Prefix}}changes
  UNION ALL
  SELECT i.list, b.revision, i.place, i.kind, i.value, n.source, n.action, n.reason, n.operator, n.created, n.expires
  FROM {{.Prefix}}imported i
  JOIN {{.Prefix}}notes n ON n.list = i.list AND n.note = i.note AND n.kept = 0
  JOIN {{.Prefix}}batches b ON b.list = n.list AND b.batch = n.batch AND b.revision > 0
  UNION ALL
  SELECT i.list, b.revision, i.place, i.kind, i.value, n.source, n.action, n.reason, n.operator, n.created, n.expires
  FROM {{.Prefix}}retired i
  JOIN {{.Prefix}}notes n ON n.list = i.list AND n.note = i.note AND n.kept = 0
  JOIN {{.Prefix}}batches b ON b.list = n.list AND b.batch = n.batch;
