CREATE TABLE days (
  server TEXT NOT NULL,
  database TEXT NOT NULL,
  day TEXT NOT NULL,
  statements INTEGER NOT NULL,
  time_us INTEGER NOT NULL,
  quartz_statements INTEGER NOT NULL,
  lock_wait_us INTEGER NOT NULL,
  polls INTEGER NOT NULL,
  poll_us INTEGER NOT NULL,
  measured_polls INTEGER NOT NULL,
  poll_rows INTEGER NOT NULL,
  peak_connections REAL,
  PRIMARY KEY (server, database, day)
) WITHOUT ROWID;

CREATE TABLE snapshots (
  server TEXT NOT NULL,
  database TEXT NOT NULL,
  taken_us INTEGER NOT NULL,
  triggers INTEGER,
  overdue_triggers INTEGER,
  counted_since_s INTEGER,
  polls INTEGER,
  poll_us INTEGER,
  poll_rows INTEGER,
  PRIMARY KEY (server, database, taken_us)
) WITHOUT ROWID;

CREATE TABLE problems (
  id INTEGER NOT NULL,
  server TEXT NOT NULL,
  database TEXT NOT NULL,
  table_prefix TEXT NOT NULL,
  rule TEXT NOT NULL,
  cause TEXT NOT NULL,
  severity TEXT NOT NULL,
  status TEXT NOT NULL,
  first_seen_us INTEGER NOT NULL,
  last_seen_us INTEGER,
  last_reported_us INTEGER,
  fixed_us INTEGER,
  measure TEXT,
  reported_value REAL,
  PRIMARY KEY (server, id)
) WITHOUT ROWID;

CREATE TABLE servers (
  server TEXT NOT NULL PRIMARY KEY,
  last_record_us INTEGER
) WITHOUT ROWID;

CREATE TABLE documents (
  name TEXT NOT NULL PRIMARY KEY,
  json TEXT NOT NULL
);
