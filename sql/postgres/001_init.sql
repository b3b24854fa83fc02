-- acktable, schema version 1, for PostgreSQL.
-- Times are microseconds since 1970-01-01 UTC, by this server's clock.
-- The "C" collation compares byte for byte.

-- +goose Up

-- Messages that are waiting or running. A publisher sets table_name and msg.
CREATE TABLE IF NOT EXISTS ack_message (
  id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  -- A UUIDv7, unless the publisher gives a uid.
  uid        varchar(64)   COLLATE "C" NOT NULL DEFAULT (
               lpad(to_hex((date_part('epoch', statement_timestamp()) * 1000)::bigint), 12, '0')
               || '7' || substr(gen_random_uuid()::text, 16))::uuid::text,
  table_name varchar(100)  COLLATE "C" NOT NULL,
  msg        text          NOT NULL,
  remark     varchar(1000) NOT NULL DEFAULT '',
  ack        integer       NOT NULL DEFAULT 0,
  biz_key    varchar(191)  COLLATE "C" NOT NULL DEFAULT '',
  headers    varchar(4000) NOT NULL DEFAULT '',
  priority   smallint      NOT NULL DEFAULT 0,
  created_at bigint        NOT NULL DEFAULT (date_part('epoch', statement_timestamp()) * 1000000)::bigint,
  due_at     bigint        NOT NULL DEFAULT (date_part('epoch', statement_timestamp()) * 1000000)::bigint,
  expires_at bigint        NOT NULL DEFAULT 0,
  queue      varchar(100)  COLLATE "C" NOT NULL DEFAULT '',
  attempts   integer       NOT NULL DEFAULT 0,
  crashes    smallint      NOT NULL DEFAULT 0,
  error      varchar(2000) NOT NULL DEFAULT '',
  skip_queues varchar(2000) NOT NULL DEFAULT '',
  -- The lowest ack that the row's poller takes: 0, 2, 100, 102 and so on.
  poller     integer GENERATED ALWAYS AS (
               CASE WHEN ack < 0 THEN -1 WHEN ack % 100 < 2 THEN ack - ack % 100 ELSE ack - ack % 100 + 2 END) STORED
) WITH (autovacuum_vacuum_scale_factor = 0.02);
-- lz4 is several times as fast as the default, where the server has it. PostgreSQL 13 cannot even parse this.
DO $$ BEGIN EXECUTE 'ALTER TABLE ack_message ALTER msg SET COMPRESSION lz4'; EXCEPTION
  WHEN feature_not_supported OR syntax_error THEN NULL; END $$;
CREATE INDEX IF NOT EXISTS ack_message_poll ON ack_message (table_name, queue, poller, priority, crashes, due_at, id);
CREATE INDEX IF NOT EXISTS ack_message_uid ON ack_message (uid);
CREATE INDEX IF NOT EXISTS ack_message_key ON ack_message (biz_key) WHERE biz_key <> '';

-- One row for each message and queue that is finished, dead letters included.
CREATE TABLE IF NOT EXISTS ack_history (
  hisid       bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  uid         varchar(64)   COLLATE "C" NOT NULL,
  table_name  varchar(100)  COLLATE "C" NOT NULL,
  msg         text          NOT NULL,
  remark      varchar(1000) NOT NULL,
  ack         integer       NOT NULL,
  queue       varchar(100)  COLLATE "C" NOT NULL,
  outcome     varchar(16)   COLLATE "C" NOT NULL,
  attempts    integer       NOT NULL,
  error       varchar(2000) NOT NULL,
  biz_key     varchar(191)  COLLATE "C" NOT NULL,
  headers     varchar(4000) NOT NULL,
  priority    smallint      NOT NULL,
  created_at  bigint        NOT NULL,
  expires_at  bigint        NOT NULL,
  finished_at bigint        NOT NULL
);
-- A body arrives compressed if it can be, so a second try would only cost time.
ALTER TABLE ack_history ALTER msg SET STORAGE EXTERNAL;
CREATE INDEX IF NOT EXISTS ack_history_outcome ON ack_history (outcome, queue, finished_at);
CREATE INDEX IF NOT EXISTS ack_history_uid ON ack_history (uid);
CREATE INDEX IF NOT EXISTS ack_history_key ON ack_history (biz_key) WHERE biz_key <> '';

-- The idempotency keys that each queue has seen. token tells a writer which rows it added.
CREATE TABLE IF NOT EXISTS ack_idempotency (
  queue      varchar(100) COLLATE "C" NOT NULL,
  idem_key   varchar(191) COLLATE "C" NOT NULL,
  uid        varchar(64)  COLLATE "C" NOT NULL,
  token      bigint       NOT NULL,
  created_at bigint       NOT NULL,
  PRIMARY KEY (queue, idem_key)
);
CREATE INDEX IF NOT EXISTS ack_idempotency_age ON ack_idempotency (queue, created_at);

-- The last message that took each unique key.
CREATE TABLE IF NOT EXISTS ack_unique (
  table_name     varchar(100) COLLATE "C" NOT NULL,
  unique_key     varchar(191) COLLATE "C" NOT NULL,
  uid            varchar(64)  COLLATE "C" NOT NULL,
  biz_key        varchar(191) COLLATE "C" NOT NULL,
  token          bigint       NOT NULL,
  window_ends_at bigint       NOT NULL,
  sweep_at       bigint       NOT NULL,
  PRIMARY KEY (table_name, unique_key)
);
CREATE INDEX IF NOT EXISTS ack_unique_sweep ON ack_unique (sweep_at);

-- In an ordered queue, the message that holds each business key.
CREATE TABLE IF NOT EXISTS ack_key (
  queue      varchar(100) COLLATE "C" NOT NULL,
  biz_key    varchar(191) COLLATE "C" NOT NULL,
  uid        varchar(64) COLLATE "C"  NOT NULL,
  message_id bigint                   NOT NULL,
  PRIMARY KEY (queue, biz_key)
);

-- The messages that wait behind it, in the order of id.
CREATE TABLE IF NOT EXISTS ack_turn (
  id         bigint                   GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  queue      varchar(100) COLLATE "C" NOT NULL,
  biz_key    varchar(191) COLLATE "C" NOT NULL,
  uid        varchar(64) COLLATE "C"  NOT NULL,
  message_id bigint                   NOT NULL
);
CREATE INDEX IF NOT EXISTS ack_turn_line ON ack_turn (queue, biz_key, id);

-- What all nodes must agree on about a queue. keyspace is its first name, after a rename.
CREATE TABLE IF NOT EXISTS ack_queue (
  name         varchar(100) COLLATE "C" NOT NULL,
  keyspace     varchar(100) COLLATE "C" NOT NULL DEFAULT '',
  renamed_to   varchar(100) COLLATE "C" NOT NULL DEFAULT '',
  ordering     varchar(16) COLLATE "C"  NOT NULL DEFAULT '',
  paused       integer                  NOT NULL DEFAULT 0,
  concurrency  integer                  NOT NULL DEFAULT 0,
  rate         integer                  NOT NULL DEFAULT 0,
  rate_per     bigint                   NOT NULL DEFAULT 0,
  rate_next_at bigint                   NOT NULL DEFAULT 0,
  PRIMARY KEY (name)
);

-- Which queue receives which routing key.
CREATE TABLE IF NOT EXISTS ack_binding (
  table_name     varchar(100) COLLATE "C" NOT NULL,
  queue          varchar(100) COLLATE "C" NOT NULL,
  retired        integer                  NOT NULL DEFAULT 0,
  purged         integer                  NOT NULL DEFAULT 0,
  created_at     bigint                   NOT NULL DEFAULT 0,
  backfill_since bigint                   NOT NULL DEFAULT 0,
  backfill_after bigint                   NOT NULL DEFAULT 0,
  PRIMARY KEY (table_name, queue)
);

-- The lowest ack of each lane.
CREATE TABLE IF NOT EXISTS ack_lane (
  ack    integer                  NOT NULL,
  name   varchar(100) COLLATE "C" NOT NULL UNIQUE,
  paused integer                  NOT NULL DEFAULT 0,
  PRIMARY KEY (ack)
);

INSERT INTO ack_lane (ack, name) VALUES (0, 'general'), (2, 'retry') ON CONFLICT DO NOTHING;

-- The special lane of each routing key that has one.
CREATE TABLE IF NOT EXISTS ack_lane_assignment (
  table_name varchar(100) COLLATE "C" NOT NULL,
  lane       varchar(100) COLLATE "C" NOT NULL,
  PRIMARY KEY (table_name)
);

-- Each schedule, as JSON, and its ticks.
CREATE TABLE IF NOT EXISTS ack_schedule (
  name       varchar(100) COLLATE "C" NOT NULL,
  definition text                     NOT NULL,
  last_at    bigint                   NOT NULL,
  next_at    bigint                   NOT NULL,
  PRIMARY KEY (name)
);

-- The environment that this database is pinned to, if any, in a row with id 1.
CREATE TABLE IF NOT EXISTS ack_environment (
  id   integer                  NOT NULL,
  name varchar(100) COLLATE "C" NOT NULL,
  PRIMARY KEY (id)
);

-- What each queue's handlers did in 10 s, for charts. The empty queue has the totals.
CREATE TABLE IF NOT EXISTS ack_activity (
  queue  varchar(100) COLLATE "C" NOT NULL,
  at     bigint                   NOT NULL,
  runs   bigint                   NOT NULL,
  done   bigint                   NOT NULL,
  failed bigint                   NOT NULL,
  dead   bigint                   NOT NULL,
  waited bigint                   NOT NULL,
  PRIMARY KEY (queue, at)
);

-- What was alerted lately, and how much is held back, so that all processes alert as one.
CREATE TABLE IF NOT EXISTS ack_alert (
  subject     varchar(64) NOT NULL PRIMARY KEY,
  latest      text        NOT NULL,
  held        bigint      NOT NULL,
  raised_at   bigint      NOT NULL,
  turn        bigint      NOT NULL DEFAULT 0,
  taken_until bigint      NOT NULL DEFAULT 0,
  sent_at     bigint      NOT NULL DEFAULT 0,
  quiet_until bigint      NOT NULL DEFAULT 0
);

-- Each consuming process and its lease.
CREATE TABLE IF NOT EXISTS ack_node (
  id         bigint       PRIMARY KEY,
  name       varchar(300) NOT NULL,
  serves     text         NOT NULL,
  expires_at bigint       NOT NULL,
  stopped    integer      NOT NULL DEFAULT 0
);

-- The ids of the messages that each node holds, such as '7,10-19', and its shares of queues' limits.
CREATE TABLE IF NOT EXISTS ack_claim (
  node   bigint PRIMARY KEY,
  ids    text   NOT NULL,
  shares text   NOT NULL,
  writes bigint NOT NULL DEFAULT 0
);

-- Applied versions. Code written for a version below min_version must not run.
CREATE TABLE IF NOT EXISTS ack_migration (
  version     integer PRIMARY KEY,
  min_version integer NOT NULL
);

INSERT INTO ack_migration (version, min_version) VALUES (1, 1) ON CONFLICT DO NOTHING;
