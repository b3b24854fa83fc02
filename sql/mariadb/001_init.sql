-- acktable, schema version 1, for MariaDB.
-- Times are microseconds since 1970-01-01 UTC, by this server's clock.
-- The collation compares byte for byte, trailing spaces included.

-- +goose Up

-- Messages that are waiting or running. A publisher sets table_name and msg.
-- Its pages mostly empty from one end, so trying to merge them early is wasted work.
CREATE TABLE IF NOT EXISTS ack_message (
  id         BIGINT        NOT NULL AUTO_INCREMENT PRIMARY KEY,
  -- A UUIDv7, unless the publisher gives a uid.
  uid        VARCHAR(64)   NOT NULL DEFAULT (LOWER(CONCAT(
               INSERT(LPAD(HEX(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) DIV 1000), 12, '0'), 9, 0, '-'),
               '-7', SUBSTR(HEX(RANDOM_BYTES(2)), 2),
               '-', HEX(8 + ASCII(RANDOM_BYTES(1)) % 4), SUBSTR(HEX(RANDOM_BYTES(2)), 2),
               '-', HEX(RANDOM_BYTES(6))))),
  table_name VARCHAR(100)  NOT NULL,
  msg        LONGTEXT      NOT NULL,
  remark     VARCHAR(1000) NOT NULL DEFAULT '',
  ack        INT           NOT NULL DEFAULT 0,
  biz_key    VARCHAR(191)  NOT NULL DEFAULT '',
  headers    VARCHAR(4000) NOT NULL DEFAULT '',
  priority   TINYINT       NOT NULL DEFAULT 0,
  created_at BIGINT        NOT NULL DEFAULT (TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))),
  due_at     BIGINT        NOT NULL DEFAULT (TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))),
  expires_at BIGINT        NOT NULL DEFAULT 0,
  queue      VARCHAR(100)  NOT NULL DEFAULT '',
  attempts   INT           NOT NULL DEFAULT 0,
  crashes    TINYINT       NOT NULL DEFAULT 0,
  error      VARCHAR(2000) NOT NULL DEFAULT '',
  skip_queues VARCHAR(2000) NOT NULL DEFAULT '',
  -- The lowest ack that the row's poller takes: 0, 2, 100, 102 and so on.
  poller     INT AS (CASE WHEN ack < 0 THEN -1 WHEN ack % 100 < 2 THEN ack - ack % 100 ELSE ack - ack % 100 + 2 END) STORED,
  KEY ack_message_poll (table_name, queue, poller, priority, crashes, due_at),
  -- One index for both lookups, since each index slows the drain.
  KEY ack_message_key (biz_key, uid)
) COMMENT 'MERGE_THRESHOLD=10' ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin;

-- One row for each message and queue that is finished, dead letters included.
CREATE TABLE IF NOT EXISTS ack_history (
  hisid       BIGINT        NOT NULL AUTO_INCREMENT PRIMARY KEY,
  uid         VARCHAR(64)   NOT NULL,
  table_name  VARCHAR(100)  NOT NULL,
  msg         LONGTEXT      NOT NULL,
  remark      VARCHAR(1000) NOT NULL,
  ack         INT           NOT NULL,
  queue       VARCHAR(100)  NOT NULL,
  outcome     VARCHAR(16)   NOT NULL,
  attempts    INT           NOT NULL,
  error       VARCHAR(2000) NOT NULL,
  biz_key     VARCHAR(191)  NOT NULL,
  headers     VARCHAR(4000) NOT NULL,
  priority    TINYINT       NOT NULL,
  created_at  BIGINT        NOT NULL,
  expires_at  BIGINT        NOT NULL,
  finished_at BIGINT        NOT NULL,
  KEY ack_history_outcome (outcome, queue, finished_at),
  KEY ack_history_uid (uid),
  KEY ack_history_key (biz_key)
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin;

-- The idempotency keys that each queue has seen. token tells a writer which rows it added.
CREATE TABLE IF NOT EXISTS ack_idempotency (
  queue      VARCHAR(100) NOT NULL,
  idem_key   VARCHAR(191) NOT NULL,
  uid        VARCHAR(64)  NOT NULL,
  token      BIGINT       NOT NULL,
  created_at BIGINT       NOT NULL,
  PRIMARY KEY (queue, idem_key),
  KEY ack_idempotency_age (queue, created_at)
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin;

-- The last message that took each unique key.
CREATE TABLE IF NOT EXISTS ack_unique (
  table_name     VARCHAR(100) NOT NULL,
  unique_key     VARCHAR(191) NOT NULL,
  uid            VARCHAR(64)  NOT NULL,
  biz_key        VARCHAR(191) NOT NULL,
  token          BIGINT       NOT NULL,
  window_ends_at BIGINT       NOT NULL,
  sweep_at       BIGINT       NOT NULL,
  PRIMARY KEY (table_name, unique_key),
  KEY ack_unique_sweep (sweep_at)
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin;

-- In an ordered queue, the message that holds each business key.
CREATE TABLE IF NOT EXISTS ack_key (
  queue      VARCHAR(100) NOT NULL,
  biz_key    VARCHAR(191) NOT NULL,
  uid        VARCHAR(64)  NOT NULL,
  message_id BIGINT       NOT NULL,
  PRIMARY KEY (queue, biz_key)
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin;

-- The messages that wait behind it, in the order of id.
CREATE TABLE IF NOT EXISTS ack_turn (
  id         BIGINT       NOT NULL AUTO_INCREMENT PRIMARY KEY,
  queue      VARCHAR(100) NOT NULL,
  biz_key    VARCHAR(191) NOT NULL,
  uid        VARCHAR(64)  NOT NULL,
  message_id BIGINT       NOT NULL,
  KEY ack_turn_line (queue, biz_key, id)
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin;

-- What all nodes must agree on about a queue. keyspace is its first name, after a rename.
CREATE TABLE IF NOT EXISTS ack_queue (
  name         VARCHAR(100) NOT NULL,
  keyspace     VARCHAR(100) NOT NULL DEFAULT '',
  renamed_to   VARCHAR(100) NOT NULL DEFAULT '',
  ordering     VARCHAR(16)  NOT NULL DEFAULT '',
  paused       INT          NOT NULL DEFAULT 0,
  concurrency  INT          NOT NULL DEFAULT 0,
  rate         INT          NOT NULL DEFAULT 0,
  rate_per     BIGINT       NOT NULL DEFAULT 0,
  rate_next_at BIGINT       NOT NULL DEFAULT 0,
  PRIMARY KEY (name)
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin;

-- Which queue receives which routing key.
CREATE TABLE IF NOT EXISTS ack_binding (
  table_name     VARCHAR(100) NOT NULL,
  queue          VARCHAR(100) NOT NULL,
  retired        INT          NOT NULL DEFAULT 0,
  purged         INT          NOT NULL DEFAULT 0,
  created_at     BIGINT       NOT NULL DEFAULT 0,
  backfill_since BIGINT       NOT NULL DEFAULT 0,
  backfill_after BIGINT       NOT NULL DEFAULT 0,
  PRIMARY KEY (table_name, queue)
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin;

-- The lowest ack of each lane.
CREATE TABLE IF NOT EXISTS ack_lane (
  ack    INT          NOT NULL,
  name   VARCHAR(100) NOT NULL UNIQUE,
  paused INT          NOT NULL DEFAULT 0,
  PRIMARY KEY (ack)
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin;

INSERT IGNORE INTO ack_lane (ack, name) VALUES (0, 'general'), (2, 'retry');

-- The special lane of each routing key that has one.
CREATE TABLE IF NOT EXISTS ack_lane_assignment (
  table_name VARCHAR(100) NOT NULL,
  lane       VARCHAR(100) NOT NULL,
  PRIMARY KEY (table_name)
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin;

-- Each schedule, as JSON, and its ticks.
CREATE TABLE IF NOT EXISTS ack_schedule (
  name       VARCHAR(100) NOT NULL,
  definition LONGTEXT     NOT NULL,
  last_at    BIGINT       NOT NULL,
  next_at    BIGINT       NOT NULL,
  PRIMARY KEY (name)
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin;

-- The environment that this database is pinned to, if any, in a row with id 1.
CREATE TABLE IF NOT EXISTS ack_environment (
  id   INT          NOT NULL,
  name VARCHAR(100) NOT NULL,
  PRIMARY KEY (id)
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin;

-- What each queue's handlers did in 10 s, for charts. The empty queue has the totals.
CREATE TABLE IF NOT EXISTS ack_activity (
  queue  VARCHAR(100) NOT NULL,
  at     BIGINT       NOT NULL,
  runs   BIGINT       NOT NULL,
  done   BIGINT       NOT NULL,
  failed BIGINT       NOT NULL,
  dead   BIGINT       NOT NULL,
  waited BIGINT       NOT NULL,
  PRIMARY KEY (queue, at)
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin;

-- What was alerted lately, and how much is held back, so that all processes alert as one.
CREATE TABLE IF NOT EXISTS ack_alert (
  subject     VARCHAR(64) NOT NULL PRIMARY KEY,
  latest      MEDIUMTEXT  NOT NULL,
  held        BIGINT      NOT NULL,
  raised_at   BIGINT      NOT NULL,
  turn        BIGINT      NOT NULL DEFAULT 0,
  taken_until BIGINT      NOT NULL DEFAULT 0,
  sent_at     BIGINT      NOT NULL DEFAULT 0,
  quiet_until BIGINT      NOT NULL DEFAULT 0
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin;

-- Each consuming process and its lease.
CREATE TABLE IF NOT EXISTS ack_node (
  id         BIGINT       NOT NULL PRIMARY KEY,
  name       VARCHAR(300) NOT NULL,
  serves     MEDIUMTEXT   NOT NULL,
  expires_at BIGINT       NOT NULL,
  stopped    INT          NOT NULL DEFAULT 0
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin;

-- The ids of the messages that each node holds, such as '7,10-19', and its shares of queues' limits.
CREATE TABLE IF NOT EXISTS ack_claim (
  node   BIGINT     NOT NULL PRIMARY KEY,
  ids    MEDIUMTEXT NOT NULL,
  shares MEDIUMTEXT NOT NULL,
  writes BIGINT     NOT NULL DEFAULT 0
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin;

-- Applied versions. Code written for a version below min_version must not run.
CREATE TABLE IF NOT EXISTS ack_migration (
  version     INT NOT NULL PRIMARY KEY,
  min_version INT NOT NULL
) ENGINE = InnoDB;

INSERT IGNORE INTO ack_migration (version, min_version) VALUES (1, 1);
