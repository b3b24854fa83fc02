-- acktable, schema version 2, for SQLite.
-- It only adds things, so processes that know version 1 keep running.

-- +goose Up

-- waits_for is why a message is not due, and not_before keeps its due time while it is parked. due_set_at is when the
-- engine last set that time, which shows one that a wrong clock has set. It shares unique_key with its repeats.
-- group_key is its tenant or other group, and run_key the id of the run that travels as this message.
ALTER TABLE ack_message ADD COLUMN waits_for TEXT NOT NULL DEFAULT '';
ALTER TABLE ack_message ADD COLUMN not_before INTEGER NOT NULL DEFAULT 0;
ALTER TABLE ack_message ADD COLUMN due_set_at INTEGER NOT NULL DEFAULT 0;
ALTER TABLE ack_message ADD COLUMN unique_key TEXT NOT NULL DEFAULT '';
ALTER TABLE ack_message ADD COLUMN group_key TEXT NOT NULL DEFAULT '';
ALTER TABLE ack_message ADD COLUMN run_key TEXT NOT NULL DEFAULT '';
-- Finds each group's due rows, so that groups can take turns.
CREATE INDEX IF NOT EXISTS ack_message_group ON ack_message
  (table_name, queue, poller, priority, crashes, group_key, due_at);

-- The same keys stay with it in history.
ALTER TABLE ack_history ADD COLUMN unique_key TEXT NOT NULL DEFAULT '';
ALTER TABLE ack_history ADD COLUMN group_key TEXT NOT NULL DEFAULT '';
ALTER TABLE ack_history ADD COLUMN run_key TEXT NOT NULL DEFAULT '';

-- The group_ columns are the limits of each group. group_rules is 1 if ack_group has a pause or limit for one of
-- them, and 2 if it has a rate; group_changes counts the changes to those. broadcast is 1 if each process gets every
-- message. dead_letter_to is the routing key under which dead letters are published again. A breaker is a number of
-- failures in a row, or -1 if it was removed. outage is 1 if ack_outage has rows, and 2 if one holds messages back.
ALTER TABLE ack_queue ADD COLUMN group_concurrency INTEGER NOT NULL DEFAULT 0;
ALTER TABLE ack_queue ADD COLUMN group_rate INTEGER NOT NULL DEFAULT 0;
ALTER TABLE ack_queue ADD COLUMN group_rate_per INTEGER NOT NULL DEFAULT 0;
ALTER TABLE ack_queue ADD COLUMN group_rules INTEGER NOT NULL DEFAULT 0;
ALTER TABLE ack_queue ADD COLUMN group_changes INTEGER NOT NULL DEFAULT 0;
ALTER TABLE ack_queue ADD COLUMN broadcast INTEGER NOT NULL DEFAULT 0;
ALTER TABLE ack_queue ADD COLUMN dead_letter_to TEXT NOT NULL DEFAULT '';
ALTER TABLE ack_queue ADD COLUMN breaker INTEGER NOT NULL DEFAULT 0;
ALTER TABLE ack_queue ADD COLUMN breaker_per_group INTEGER NOT NULL DEFAULT 0;
ALTER TABLE ack_queue ADD COLUMN outage INTEGER NOT NULL DEFAULT 0;

-- rebound_at is when a retired binding was last brought back. pattern is 1 if its table_name has wildcards.
ALTER TABLE ack_binding ADD COLUMN rebound_at INTEGER NOT NULL DEFAULT 0;
ALTER TABLE ack_binding ADD COLUMN pattern INTEGER NOT NULL DEFAULT 0;
CREATE INDEX IF NOT EXISTS ack_binding_pattern ON ack_binding (pattern);

-- declared is 0 for a schedule that was set at run time. planned_at is when its next tick was worked out.
ALTER TABLE ack_schedule ADD COLUMN declared INTEGER NOT NULL DEFAULT 1;
ALTER TABLE ack_schedule ADD COLUMN group_key TEXT NOT NULL DEFAULT '';
ALTER TABLE ack_schedule ADD COLUMN planned_at INTEGER NOT NULL DEFAULT 0;
CREATE INDEX IF NOT EXISTS ack_schedule_next ON ack_schedule (declared, next_at);
CREATE INDEX IF NOT EXISTS ack_schedule_planned ON ack_schedule (planned_at);
CREATE INDEX IF NOT EXISTS ack_schedule_group ON ack_schedule (group_key, name);

-- When the window was opened, which shows one that a wrong clock has set.
ALTER TABLE ack_unique ADD COLUMN opened_at INTEGER NOT NULL DEFAULT 0;

-- The length of a node's lease, which shows an expiry that a wrong clock has set.
ALTER TABLE ack_node ADD COLUMN lease INTEGER NOT NULL DEFAULT 0;

-- A digest of the key, which still finds a resend once Erase has replaced the key.
ALTER TABLE ack_idempotency ADD COLUMN digest TEXT;
CREATE UNIQUE INDEX IF NOT EXISTS ack_idempotency_digest ON ack_idempotency (queue, digest);

-- Finds the place of a message that waits for its key.
CREATE INDEX IF NOT EXISTS ack_turn_message ON ack_turn (message_id);

-- Finds the messages with a unique key, by a digest of that and their routing key.
-- deadline is the end of a debounced one's longest wait.
CREATE TABLE IF NOT EXISTS ack_repeat (
  id       INTEGER PRIMARY KEY AUTOINCREMENT,
  digest   TEXT NOT NULL,
  uid      TEXT NOT NULL,
  biz_key  TEXT NOT NULL,
  deadline INTEGER NOT NULL DEFAULT 0,
  sweep_at INTEGER NOT NULL
) STRICT;
CREATE INDEX IF NOT EXISTS ack_repeat_key ON ack_repeat (digest, id);
CREATE INDEX IF NOT EXISTS ack_repeat_sweep ON ack_repeat (sweep_at);

-- Messages that have left an ordered queue, as JSON, and whose keys a node is still to free.
CREATE TABLE IF NOT EXISTS ack_recheck (
  id         INTEGER PRIMARY KEY AUTOINCREMENT,
  queue      TEXT NOT NULL,
  departures TEXT NOT NULL,
  node       INTEGER NOT NULL,
  due_at     INTEGER NOT NULL
) STRICT;

-- What operators asked for, and what came of it. selection and preview are JSON. Until it is confirmed,
-- marks names the messages that it covers.
CREATE TABLE IF NOT EXISTS ack_operation (
  id          TEXT NOT NULL PRIMARY KEY,
  actor       TEXT NOT NULL,
  action      TEXT NOT NULL,
  selection   TEXT NOT NULL,
  total       INTEGER NOT NULL,
  preview     TEXT NOT NULL,
  marks       TEXT NOT NULL,
  changed     INTEGER NOT NULL DEFAULT 0,
  running     INTEGER NOT NULL DEFAULT 0,
  done        INTEGER NOT NULL DEFAULT 0,
  failure     TEXT NOT NULL DEFAULT '',
  proposed_at INTEGER NOT NULL,
  started_at  INTEGER NOT NULL DEFAULT 0,
  reported_at INTEGER NOT NULL DEFAULT 0,
  finished_at INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX IF NOT EXISTS ack_operation_start ON ack_operation (started_at);

-- The groups that are paused, have limits of their own or have used a rate. queue is its first name.
-- A limit of 0 is the queue's, and -1 is none.
CREATE TABLE IF NOT EXISTS ack_group (
  queue        TEXT NOT NULL,
  group_key    TEXT NOT NULL,
  paused       INTEGER NOT NULL DEFAULT 0,
  concurrency  INTEGER NOT NULL DEFAULT 0,
  rate         INTEGER NOT NULL DEFAULT 0,
  rate_per     INTEGER NOT NULL DEFAULT 0,
  rate_next_at INTEGER NOT NULL DEFAULT 0,
  PRIMARY KEY (queue, group_key)
) STRICT;

-- The routing keys that, in the last hour, only a pattern for any key has matched.
CREATE TABLE IF NOT EXISTS ack_caught (
  table_name TEXT NOT NULL PRIMARY KEY,
  caught_at  INTEGER NOT NULL
) STRICT;

-- What each process reads of a broadcast queue, for an hour. seq is the time of the insert, or else one more than the
-- last.
CREATE TABLE IF NOT EXISTS ack_broadcast (
  queue      TEXT NOT NULL,
  seq        INTEGER NOT NULL,
  uid        TEXT NOT NULL,
  table_name TEXT NOT NULL,
  msg        TEXT NOT NULL,
  remark     TEXT NOT NULL,
  biz_key    TEXT NOT NULL,
  group_key  TEXT NOT NULL,
  headers    TEXT NOT NULL,
  created_at INTEGER NOT NULL,
  PRIMARY KEY (queue, seq)
) STRICT;
CREATE INDEX IF NOT EXISTS ack_broadcast_age ON ack_broadcast (seq);

-- Each run of a workflow. workflow is its queue's first name, and run_key the id that it was started with.
CREATE TABLE IF NOT EXISTS ack_run (
  run_key         TEXT NOT NULL,
  workflow        TEXT NOT NULL,
  id              TEXT NOT NULL,
  uid             TEXT NOT NULL,
  biz_key         TEXT NOT NULL,
  parent_key      TEXT NOT NULL,
  parent_workflow TEXT NOT NULL,
  cancel          INTEGER NOT NULL,
  created_at      INTEGER NOT NULL,
  state           TEXT NOT NULL,
  waits_for       TEXT NOT NULL,
  step            TEXT NOT NULL,
  ending          TEXT NOT NULL,
  result          TEXT NOT NULL,
  error           TEXT NOT NULL,
  progress        TEXT NOT NULL,
  changed_at      INTEGER NOT NULL,
  finished_at     INTEGER NOT NULL,
  PRIMARY KEY (run_key, workflow)
) STRICT;
CREATE INDEX IF NOT EXISTS ack_run_state ON ack_run (workflow, state, changed_at);
CREATE INDEX IF NOT EXISTS ack_run_parent ON ack_run (parent_key, parent_workflow, finished_at) WHERE parent_key <> '';

-- Each step, undo and wait that a run has come to.
CREATE TABLE IF NOT EXISTS ack_step (
  run_id      TEXT NOT NULL,
  name        TEXT NOT NULL,
  seq         INTEGER NOT NULL,
  kind        TEXT NOT NULL,
  state       TEXT NOT NULL,
  attempts    INTEGER NOT NULL,
  children    INTEGER NOT NULL,
  result      TEXT NOT NULL,
  error       TEXT NOT NULL,
  started_at  INTEGER NOT NULL,
  until_at    INTEGER NOT NULL,
  finished_at INTEGER NOT NULL,
  PRIMARY KEY (run_id, name)
) STRICT;

-- Signals to runs. A sender sets workflow, run_key, name and body, which is JSON.
CREATE TABLE IF NOT EXISTS ack_signal (
  id         INTEGER PRIMARY KEY AUTOINCREMENT,
  workflow   TEXT NOT NULL,
  run_key    TEXT NOT NULL,
  name       TEXT NOT NULL,
  body       TEXT NOT NULL,
  created_at INTEGER NOT NULL DEFAULT (CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER) * 1000),
  seen       INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX IF NOT EXISTS ack_signal_run ON ack_signal (run_key, name);
CREATE INDEX IF NOT EXISTS ack_signal_seen ON ack_signal (seen, created_at);

-- The queues and groups that have failed since their last success, or are catching up. queue is its first name,
-- scope is empty or 'group:' and a name, and detail is JSON.
CREATE TABLE IF NOT EXISTS ack_outage (
  queue    TEXT NOT NULL,
  scope    TEXT NOT NULL,
  since    INTEGER NOT NULL,
  last_at  INTEGER NOT NULL,
  failures INTEGER NOT NULL,
  error    TEXT NOT NULL,
  alarm    TEXT NOT NULL,
  held_at  INTEGER NOT NULL,
  trial_at INTEGER NOT NULL,
  trials   INTEGER NOT NULL,
  ramp_at  INTEGER NOT NULL,
  ramp_end INTEGER NOT NULL,
  admitted INTEGER NOT NULL,
  due_at   INTEGER NOT NULL,
  detail   TEXT NOT NULL,
  PRIMARY KEY (queue, scope)
) STRICT;
CREATE INDEX IF NOT EXISTS ack_outage_due ON ack_outage (queue, due_at);
CREATE INDEX IF NOT EXISTS ack_outage_held ON ack_outage (queue, held_at, ramp_end);

INSERT INTO ack_migration (version, min_version) VALUES (2, 1) ON CONFLICT DO NOTHING;
