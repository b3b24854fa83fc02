-- acktable, schema version 2, for PostgreSQL.
-- It only adds things, so processes that know version 1 keep running.
-- Run it outside a transaction. A concurrent build has no IF NOT EXISTS, which would accept a half-built index.

-- +goose NO TRANSACTION
-- +goose Up

-- waits_for is why a message is not due, and not_before keeps its due time while it is parked. due_set_at is when the
-- engine last set that time, which shows one that a wrong clock has set. It shares unique_key with its repeats.
-- group_key is its tenant or other group, and run_key the id of the run that travels as this message.
ALTER TABLE ack_message
  ADD COLUMN IF NOT EXISTS waits_for varchar(16) COLLATE "C" NOT NULL DEFAULT '',
  ADD COLUMN IF NOT EXISTS not_before bigint NOT NULL DEFAULT 0,
  ADD COLUMN IF NOT EXISTS due_set_at bigint NOT NULL DEFAULT 0,
  ADD COLUMN IF NOT EXISTS unique_key varchar(191) COLLATE "C" NOT NULL DEFAULT '',
  ADD COLUMN IF NOT EXISTS group_key varchar(191) COLLATE "C" NOT NULL DEFAULT '',
  ADD COLUMN IF NOT EXISTS run_key varchar(191) COLLATE "C" NOT NULL DEFAULT '';
-- Finds each group's due rows, so that groups can take turns.
-- The expression keeps the planner from taking ack_message_poll, and stepping over other groups.
CREATE INDEX CONCURRENTLY ack_message_group ON ack_message
  (table_name, queue, poller, priority, crashes, group_key, (due_at + 0), id);

-- The same keys stay with it in history.
ALTER TABLE ack_history
  ADD COLUMN IF NOT EXISTS unique_key varchar(191) COLLATE "C" NOT NULL DEFAULT '',
  ADD COLUMN IF NOT EXISTS group_key varchar(191) COLLATE "C" NOT NULL DEFAULT '',
  ADD COLUMN IF NOT EXISTS run_key varchar(191) COLLATE "C" NOT NULL DEFAULT '';

-- The group_ columns are the limits of each group. group_rules is 1 if ack_group has a pause or limit for one of
-- them, and 2 if it has a rate; group_changes counts the changes to those. broadcast is 1 if each process gets every
-- message. dead_letter_to is the routing key under which dead letters are published again. A breaker is a number of
-- failures in a row, or -1 if it was removed. outage is 1 if ack_outage has rows, and 2 if one holds messages back.
ALTER TABLE ack_queue
  ADD COLUMN IF NOT EXISTS group_concurrency integer NOT NULL DEFAULT 0,
  ADD COLUMN IF NOT EXISTS group_rate integer NOT NULL DEFAULT 0,
  ADD COLUMN IF NOT EXISTS group_rate_per bigint NOT NULL DEFAULT 0,
  ADD COLUMN IF NOT EXISTS group_rules integer NOT NULL DEFAULT 0,
  ADD COLUMN IF NOT EXISTS group_changes bigint NOT NULL DEFAULT 0,
  ADD COLUMN IF NOT EXISTS broadcast integer NOT NULL DEFAULT 0,
  ADD COLUMN IF NOT EXISTS dead_letter_to varchar(100) COLLATE "C" NOT NULL DEFAULT '',
  ADD COLUMN IF NOT EXISTS breaker integer NOT NULL DEFAULT 0,
  ADD COLUMN IF NOT EXISTS breaker_per_group integer NOT NULL DEFAULT 0,
  ADD COLUMN IF NOT EXISTS outage integer NOT NULL DEFAULT 0;

-- rebound_at is when a retired binding was last brought back. pattern is 1 if its table_name has wildcards.
ALTER TABLE ack_binding
  ADD COLUMN IF NOT EXISTS rebound_at bigint NOT NULL DEFAULT 0,
  ADD COLUMN IF NOT EXISTS pattern integer NOT NULL DEFAULT 0;
CREATE INDEX CONCURRENTLY ack_binding_pattern ON ack_binding (pattern);

-- declared is 0 for a schedule that was set at run time. planned_at is when its next tick was worked out.
ALTER TABLE ack_schedule
  ADD COLUMN IF NOT EXISTS declared integer NOT NULL DEFAULT 1,
  ADD COLUMN IF NOT EXISTS group_key varchar(191) COLLATE "C" NOT NULL DEFAULT '',
  ADD COLUMN IF NOT EXISTS planned_at bigint NOT NULL DEFAULT 0;
CREATE INDEX CONCURRENTLY ack_schedule_next ON ack_schedule (declared, next_at);
CREATE INDEX CONCURRENTLY ack_schedule_planned ON ack_schedule (planned_at);
CREATE INDEX CONCURRENTLY ack_schedule_group ON ack_schedule (group_key, name);

-- When the window was opened, which shows one that a wrong clock has set.
ALTER TABLE ack_unique ADD COLUMN IF NOT EXISTS opened_at bigint NOT NULL DEFAULT 0;

-- The length of a node's lease, which shows an expiry that a wrong clock has set.
ALTER TABLE ack_node ADD COLUMN IF NOT EXISTS lease bigint NOT NULL DEFAULT 0;

-- A digest of the key, which still finds a resend once Erase has replaced the key.
ALTER TABLE ack_idempotency ADD COLUMN IF NOT EXISTS digest varchar(64) COLLATE "C";
CREATE UNIQUE INDEX CONCURRENTLY ack_idempotency_digest ON ack_idempotency (queue, digest);

-- Finds the place of a message that waits for its key.
CREATE INDEX CONCURRENTLY ack_turn_message ON ack_turn (message_id);

-- Finds the messages with a unique key, by a digest of that and their routing key.
-- deadline is the end of a debounced one's longest wait.
CREATE TABLE IF NOT EXISTS ack_repeat (
  id       bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  digest   varchar(64) COLLATE "C" NOT NULL,
  uid      varchar(64) COLLATE "C" NOT NULL,
  biz_key  varchar(191) COLLATE "C" NOT NULL,
  deadline bigint NOT NULL DEFAULT 0,
  sweep_at bigint NOT NULL
);
CREATE INDEX IF NOT EXISTS ack_repeat_key ON ack_repeat (digest, id);
CREATE INDEX IF NOT EXISTS ack_repeat_sweep ON ack_repeat (sweep_at);

-- Messages that have left an ordered queue, as JSON, and whose keys a node is still to free.
CREATE TABLE IF NOT EXISTS ack_recheck (
  id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  queue      varchar(100) COLLATE "C" NOT NULL,
  departures text NOT NULL,
  node       bigint NOT NULL,
  due_at     bigint NOT NULL
);

-- What operators asked for, and what came of it. selection and preview are JSON. Until it is confirmed,
-- marks names the messages that it covers.
CREATE TABLE IF NOT EXISTS ack_operation (
  id          varchar(64) COLLATE "C" NOT NULL PRIMARY KEY,
  actor       varchar(191) COLLATE "C" NOT NULL,
  action      varchar(32) COLLATE "C" NOT NULL,
  selection   text NOT NULL,
  total       bigint NOT NULL,
  preview     text NOT NULL,
  marks       text NOT NULL,
  changed     bigint NOT NULL DEFAULT 0,
  running     bigint NOT NULL DEFAULT 0,
  done        bigint NOT NULL DEFAULT 0,
  failure     varchar(2000) COLLATE "C" NOT NULL DEFAULT '',
  proposed_at bigint NOT NULL,
  started_at  bigint NOT NULL DEFAULT 0,
  reported_at bigint NOT NULL DEFAULT 0,
  finished_at bigint NOT NULL DEFAULT 0
);
CREATE INDEX IF NOT EXISTS ack_operation_start ON ack_operation (started_at);

-- The groups that are paused, have limits of their own or have used a rate. queue is its first name.
-- A limit of 0 is the queue's, and -1 is none.
CREATE TABLE IF NOT EXISTS ack_group (
  queue        varchar(100) COLLATE "C" NOT NULL,
  group_key    varchar(191) COLLATE "C" NOT NULL,
  paused       integer NOT NULL DEFAULT 0,
  concurrency  integer NOT NULL DEFAULT 0,
  rate         integer NOT NULL DEFAULT 0,
  rate_per     bigint NOT NULL DEFAULT 0,
  rate_next_at bigint NOT NULL DEFAULT 0,
  PRIMARY KEY (queue, group_key)
);

-- The routing keys that, in the last hour, only a pattern for any key has matched.
CREATE TABLE IF NOT EXISTS ack_caught (
  table_name varchar(100) COLLATE "C" NOT NULL PRIMARY KEY,
  caught_at  bigint NOT NULL
);

-- What each process reads of a broadcast queue, for an hour. seq is the time of the insert, or else one more than the
-- last.
CREATE TABLE IF NOT EXISTS ack_broadcast (
  queue      varchar(100) COLLATE "C" NOT NULL,
  seq        bigint NOT NULL,
  uid        varchar(64) COLLATE "C" NOT NULL,
  table_name varchar(100) COLLATE "C" NOT NULL,
  msg        text NOT NULL,
  remark     varchar(1000) COLLATE "C" NOT NULL,
  biz_key    varchar(191) COLLATE "C" NOT NULL,
  group_key  varchar(191) COLLATE "C" NOT NULL,
  headers    varchar(4000) COLLATE "C" NOT NULL,
  created_at bigint NOT NULL,
  PRIMARY KEY (queue, seq)
);
CREATE INDEX IF NOT EXISTS ack_broadcast_age ON ack_broadcast (seq);

-- Each run of a workflow. workflow is its queue's first name, and run_key the id that it was started with.
CREATE TABLE IF NOT EXISTS ack_run (
  run_key         varchar(191) COLLATE "C" NOT NULL,
  workflow        varchar(100) COLLATE "C" NOT NULL,
  id              varchar(64) COLLATE "C" NOT NULL,
  uid             varchar(64) COLLATE "C" NOT NULL,
  biz_key         varchar(191) COLLATE "C" NOT NULL,
  parent_key      varchar(191) COLLATE "C" NOT NULL,
  parent_workflow varchar(100) COLLATE "C" NOT NULL,
  cancel          integer NOT NULL,
  created_at      bigint NOT NULL,
  state           varchar(16) COLLATE "C" NOT NULL,
  waits_for       varchar(16) COLLATE "C" NOT NULL,
  step            varchar(191) COLLATE "C" NOT NULL,
  ending          varchar(16) COLLATE "C" NOT NULL,
  result          text NOT NULL,
  error           text NOT NULL,
  progress        varchar(1000) COLLATE "C" NOT NULL,
  changed_at      bigint NOT NULL,
  finished_at     bigint NOT NULL,
  PRIMARY KEY (run_key, workflow)
);
CREATE INDEX IF NOT EXISTS ack_run_state ON ack_run (workflow, state, changed_at);
CREATE INDEX IF NOT EXISTS ack_run_parent ON ack_run (parent_key, parent_workflow, finished_at) WHERE parent_key <> '';

-- Each step, undo and wait that a run has come to.
CREATE TABLE IF NOT EXISTS ack_step (
  run_id      varchar(64) COLLATE "C" NOT NULL,
  name        varchar(191) COLLATE "C" NOT NULL,
  seq         integer NOT NULL,
  kind        varchar(16) COLLATE "C" NOT NULL,
  state       varchar(16) COLLATE "C" NOT NULL,
  attempts    integer NOT NULL,
  children    integer NOT NULL,
  result      text NOT NULL,
  error       text NOT NULL,
  started_at  bigint NOT NULL,
  until_at    bigint NOT NULL,
  finished_at bigint NOT NULL,
  PRIMARY KEY (run_id, name)
);

-- Signals to runs. A sender sets workflow, run_key, name and body, which is JSON.
CREATE TABLE IF NOT EXISTS ack_signal (
  id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  workflow   varchar(100) COLLATE "C" NOT NULL,
  run_key    varchar(191) COLLATE "C" NOT NULL,
  name       varchar(191) COLLATE "C" NOT NULL,
  body       text NOT NULL,
  created_at bigint NOT NULL DEFAULT (date_part('epoch', statement_timestamp()) * 1000000)::bigint,
  seen       integer NOT NULL DEFAULT 0
);
CREATE INDEX IF NOT EXISTS ack_signal_run ON ack_signal (run_key, name);
CREATE INDEX IF NOT EXISTS ack_signal_seen ON ack_signal (seen, created_at);

-- The queues and groups that have failed since their last success, or are catching up. queue is its first name,
-- scope is empty or 'group:' and a name, and detail is JSON.
CREATE TABLE IF NOT EXISTS ack_outage (
  queue    varchar(100) COLLATE "C" NOT NULL,
  scope    varchar(200) COLLATE "C" NOT NULL,
  since    bigint NOT NULL,
  last_at  bigint NOT NULL,
  failures bigint NOT NULL,
  error    varchar(200) COLLATE "C" NOT NULL,
  alarm    varchar(16) COLLATE "C" NOT NULL,
  held_at  bigint NOT NULL,
  trial_at bigint NOT NULL,
  trials   bigint NOT NULL,
  ramp_at  bigint NOT NULL,
  ramp_end bigint NOT NULL,
  admitted bigint NOT NULL,
  due_at   bigint NOT NULL,
  detail   text NOT NULL,
  PRIMARY KEY (queue, scope)
);
CREATE INDEX IF NOT EXISTS ack_outage_due ON ack_outage (queue, due_at);
CREATE INDEX IF NOT EXISTS ack_outage_held ON ack_outage (queue, held_at, ramp_end);

INSERT INTO ack_migration (version, min_version) VALUES (2, 1) ON CONFLICT DO NOTHING;
