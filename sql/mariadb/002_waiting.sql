-- acktable, schema version 2, for MariaDB.
-- It only adds things, so processes that know version 1 keep running.
-- No statement copies a table or stops its writers: one that would have to fails instead.

-- +goose Up

-- waits_for is why a message is not due, and not_before keeps its due time while it is parked. due_set_at is when the
-- engine last set that time, which shows one that a wrong clock has set. It shares unique_key with its repeats.
-- group_key is its tenant or other group, and run_key the id of the run that travels as this message.
ALTER TABLE ack_message
  ADD COLUMN IF NOT EXISTS waits_for VARCHAR(16) NOT NULL DEFAULT '',
  ADD COLUMN IF NOT EXISTS not_before BIGINT NOT NULL DEFAULT 0,
  ADD COLUMN IF NOT EXISTS due_set_at BIGINT NOT NULL DEFAULT 0,
  ADD COLUMN IF NOT EXISTS unique_key VARCHAR(191) NOT NULL DEFAULT '',
  ADD COLUMN IF NOT EXISTS group_key VARCHAR(191) NOT NULL DEFAULT '',
  ADD COLUMN IF NOT EXISTS run_key VARCHAR(191) NOT NULL DEFAULT '',
  ALGORITHM = INSTANT;
-- Finds each group's due rows, so that groups can take turns.
CREATE INDEX IF NOT EXISTS ack_message_group ON ack_message
  (table_name, queue, poller, priority, crashes, group_key, due_at) LOCK = NONE;

-- The same keys stay with it in history.
ALTER TABLE ack_history
  ADD COLUMN IF NOT EXISTS unique_key VARCHAR(191) NOT NULL DEFAULT '',
  ADD COLUMN IF NOT EXISTS group_key VARCHAR(191) NOT NULL DEFAULT '',
  ADD COLUMN IF NOT EXISTS run_key VARCHAR(191) NOT NULL DEFAULT '',
  ALGORITHM = INSTANT;

-- The group_ columns are the limits of each group. group_rules is 1 if ack_group has a pause or limit for one of
-- them, and 2 if it has a rate; group_changes counts the changes to those. broadcast is 1 if each process gets every
-- message. dead_letter_to is the routing key under which dead letters are published again. A breaker is a number of
-- failures in a row, or -1 if it was removed. outage is 1 if ack_outage has rows, and 2 if one holds messages back.
ALTER TABLE ack_queue
  ADD COLUMN IF NOT EXISTS group_concurrency INT NOT NULL DEFAULT 0,
  ADD COLUMN IF NOT EXISTS group_rate INT NOT NULL DEFAULT 0,
  ADD COLUMN IF NOT EXISTS group_rate_per BIGINT NOT NULL DEFAULT 0,
  ADD COLUMN IF NOT EXISTS group_rules INT NOT NULL DEFAULT 0,
  ADD COLUMN IF NOT EXISTS group_changes BIGINT NOT NULL DEFAULT 0,
  ADD COLUMN IF NOT EXISTS broadcast INT NOT NULL DEFAULT 0,
  ADD COLUMN IF NOT EXISTS dead_letter_to VARCHAR(100) NOT NULL DEFAULT '',
  ADD COLUMN IF NOT EXISTS breaker INT NOT NULL DEFAULT 0,
  ADD COLUMN IF NOT EXISTS breaker_per_group INT NOT NULL DEFAULT 0,
  ADD COLUMN IF NOT EXISTS outage INT NOT NULL DEFAULT 0,
  ALGORITHM = INSTANT;

-- rebound_at is when a retired binding was last brought back. pattern is 1 if its table_name has wildcards.
ALTER TABLE ack_binding
  ADD COLUMN IF NOT EXISTS rebound_at BIGINT NOT NULL DEFAULT 0,
  ADD COLUMN IF NOT EXISTS pattern INT NOT NULL DEFAULT 0,
  ALGORITHM = INSTANT;
CREATE INDEX IF NOT EXISTS ack_binding_pattern ON ack_binding (pattern) LOCK = NONE;

-- declared is 0 for a schedule that was set at run time. planned_at is when its next tick was worked out.
ALTER TABLE ack_schedule
  ADD COLUMN IF NOT EXISTS declared INT NOT NULL DEFAULT 1,
  ADD COLUMN IF NOT EXISTS group_key VARCHAR(191) NOT NULL DEFAULT '',
  ADD COLUMN IF NOT EXISTS planned_at BIGINT NOT NULL DEFAULT 0,
  ALGORITHM = INSTANT;
CREATE INDEX IF NOT EXISTS ack_schedule_next ON ack_schedule (declared, next_at) LOCK = NONE;
CREATE INDEX IF NOT EXISTS ack_schedule_planned ON ack_schedule (planned_at) LOCK = NONE;
CREATE INDEX IF NOT EXISTS ack_schedule_group ON ack_schedule (group_key, name) LOCK = NONE;

-- When the window was opened, which shows one that a wrong clock has set.
ALTER TABLE ack_unique ADD COLUMN IF NOT EXISTS opened_at BIGINT NOT NULL DEFAULT 0, ALGORITHM = INSTANT;

-- The length of a node's lease, which shows an expiry that a wrong clock has set.
ALTER TABLE ack_node ADD COLUMN IF NOT EXISTS lease BIGINT NOT NULL DEFAULT 0, ALGORITHM = INSTANT;

-- A digest of the key, which still finds a resend once Erase has replaced the key.
ALTER TABLE ack_idempotency ADD COLUMN IF NOT EXISTS digest VARCHAR(64), ALGORITHM = INSTANT;
CREATE UNIQUE INDEX IF NOT EXISTS ack_idempotency_digest ON ack_idempotency (queue, digest) LOCK = NONE;

-- Finds the place of a message that waits for its key.
CREATE INDEX IF NOT EXISTS ack_turn_message ON ack_turn (message_id) LOCK = NONE;

-- Finds the messages with a unique key, by a digest of that and their routing key.
-- deadline is the end of a debounced one's longest wait.
CREATE TABLE IF NOT EXISTS ack_repeat (
  id       BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  digest   VARCHAR(64) NOT NULL,
  uid      VARCHAR(64) NOT NULL,
  biz_key  VARCHAR(191) NOT NULL,
  deadline BIGINT NOT NULL DEFAULT 0,
  sweep_at BIGINT NOT NULL,
  KEY ack_repeat_key (digest, id),
  KEY ack_repeat_sweep (sweep_at)
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin;

-- Messages that have left an ordered queue, as JSON, and whose keys a node is still to free.
CREATE TABLE IF NOT EXISTS ack_recheck (
  id         BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  queue      VARCHAR(100) NOT NULL,
  departures LONGTEXT NOT NULL,
  node       BIGINT NOT NULL,
  due_at     BIGINT NOT NULL
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin;

-- What operators asked for, and what came of it. selection and preview are JSON. Until it is confirmed,
-- marks names the messages that it covers.
CREATE TABLE IF NOT EXISTS ack_operation (
  id          VARCHAR(64) NOT NULL PRIMARY KEY,
  actor       VARCHAR(191) NOT NULL,
  action      VARCHAR(32) NOT NULL,
  selection   LONGTEXT NOT NULL,
  total       BIGINT NOT NULL,
  preview     LONGTEXT NOT NULL,
  marks       LONGTEXT NOT NULL,
  changed     BIGINT NOT NULL DEFAULT 0,
  running     BIGINT NOT NULL DEFAULT 0,
  done        BIGINT NOT NULL DEFAULT 0,
  failure     VARCHAR(2000) NOT NULL DEFAULT '',
  proposed_at BIGINT NOT NULL,
  started_at  BIGINT NOT NULL DEFAULT 0,
  reported_at BIGINT NOT NULL DEFAULT 0,
  finished_at BIGINT NOT NULL DEFAULT 0,
  KEY ack_operation_start (started_at)
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin;

-- The groups that are paused, have limits of their own or have used a rate. queue is its first name.
-- A limit of 0 is the queue's, and -1 is none.
CREATE TABLE IF NOT EXISTS ack_group (
  queue        VARCHAR(100) NOT NULL,
  group_key    VARCHAR(191) NOT NULL,
  paused       INT NOT NULL DEFAULT 0,
  concurrency  INT NOT NULL DEFAULT 0,
  rate         INT NOT NULL DEFAULT 0,
  rate_per     BIGINT NOT NULL DEFAULT 0,
  rate_next_at BIGINT NOT NULL DEFAULT 0,
  PRIMARY KEY (queue, group_key)
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin;

-- The routing keys that, in the last hour, only a pattern for any key has matched.
CREATE TABLE IF NOT EXISTS ack_caught (
  table_name VARCHAR(100) NOT NULL PRIMARY KEY,
  caught_at  BIGINT NOT NULL
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin;

-- What each process reads of a broadcast queue, for an hour. seq is the time of the insert, or else one more than the
-- last.
CREATE TABLE IF NOT EXISTS ack_broadcast (
  queue      VARCHAR(100) NOT NULL,
  seq        BIGINT NOT NULL,
  uid        VARCHAR(64) NOT NULL,
  table_name VARCHAR(100) NOT NULL,
  msg        LONGTEXT NOT NULL,
  remark     VARCHAR(1000) NOT NULL,
  biz_key    VARCHAR(191) NOT NULL,
  group_key  VARCHAR(191) NOT NULL,
  headers    VARCHAR(4000) NOT NULL,
  created_at BIGINT NOT NULL,
  PRIMARY KEY (queue, seq),
  KEY ack_broadcast_age (seq)
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin;

-- Each run of a workflow. workflow is its queue's first name, and run_key the id that it was started with.
CREATE TABLE IF NOT EXISTS ack_run (
  run_key         VARCHAR(191) NOT NULL,
  workflow        VARCHAR(100) NOT NULL,
  id              VARCHAR(64) NOT NULL,
  uid             VARCHAR(64) NOT NULL,
  biz_key         VARCHAR(191) NOT NULL,
  parent_key      VARCHAR(191) NOT NULL,
  parent_workflow VARCHAR(100) NOT NULL,
  cancel          INT NOT NULL,
  created_at      BIGINT NOT NULL,
  state           VARCHAR(16) NOT NULL,
  waits_for       VARCHAR(16) NOT NULL,
  step            VARCHAR(191) NOT NULL,
  ending          VARCHAR(16) NOT NULL,
  result          LONGTEXT NOT NULL,
  error           LONGTEXT NOT NULL,
  progress        VARCHAR(1000) NOT NULL,
  changed_at      BIGINT NOT NULL,
  finished_at     BIGINT NOT NULL,
  PRIMARY KEY (run_key, workflow),
  KEY ack_run_state (workflow, state, changed_at),
  KEY ack_run_parent (parent_key, parent_workflow, finished_at)
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin;

-- Each step, undo and wait that a run has come to.
CREATE TABLE IF NOT EXISTS ack_step (
  run_id      VARCHAR(64) NOT NULL,
  name        VARCHAR(191) NOT NULL,
  seq         INT NOT NULL,
  kind        VARCHAR(16) NOT NULL,
  state       VARCHAR(16) NOT NULL,
  attempts    INT NOT NULL,
  children    INT NOT NULL,
  result      LONGTEXT NOT NULL,
  error       LONGTEXT NOT NULL,
  started_at  BIGINT NOT NULL,
  until_at    BIGINT NOT NULL,
  finished_at BIGINT NOT NULL,
  PRIMARY KEY (run_id, name)
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin;

-- Signals to runs. A sender sets workflow, run_key, name and body, which is JSON.
CREATE TABLE IF NOT EXISTS ack_signal (
  id         BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  workflow   VARCHAR(100) NOT NULL,
  run_key    VARCHAR(191) NOT NULL,
  name       VARCHAR(191) NOT NULL,
  body       LONGTEXT NOT NULL,
  created_at BIGINT NOT NULL DEFAULT (TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))),
  seen       INT NOT NULL DEFAULT 0,
  KEY ack_signal_run (run_key, name),
  KEY ack_signal_seen (seen, created_at)
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin;

-- The queues and groups that have failed since their last success, or are catching up. queue is its first name,
-- scope is empty or 'group:' and a name, and detail is JSON.
CREATE TABLE IF NOT EXISTS ack_outage (
  queue    VARCHAR(100) NOT NULL,
  scope    VARCHAR(200) NOT NULL,
  since    BIGINT NOT NULL,
  last_at  BIGINT NOT NULL,
  failures BIGINT NOT NULL,
  error    VARCHAR(200) NOT NULL,
  alarm    VARCHAR(16) NOT NULL,
  held_at  BIGINT NOT NULL,
  trial_at BIGINT NOT NULL,
  trials   BIGINT NOT NULL,
  ramp_at  BIGINT NOT NULL,
  ramp_end BIGINT NOT NULL,
  admitted BIGINT NOT NULL,
  due_at   BIGINT NOT NULL,
  detail   LONGTEXT NOT NULL,
  PRIMARY KEY (queue, scope),
  KEY ack_outage_due (queue, due_at),
  KEY ack_outage_held (queue, held_at, ramp_end)
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin;

INSERT IGNORE INTO ack_migration (version, min_version) VALUES (2, 1);
