BEGIN TRANSACTION;
CREATE TABLE access_keys (
  id TEXT PRIMARY KEY, project TEXT NOT NULL, label TEXT NOT NULL, created_at INTEGER NOT NULL,
  sealed BLOB NOT NULL);
CREATE TABLE api_keys (
  id TEXT PRIMARY KEY, project TEXT NOT NULL, sha256 TEXT NOT NULL UNIQUE, label TEXT NOT NULL,
  created_at INTEGER NOT NULL);
CREATE TABLE apps (
  project TEXT NOT NULL, name TEXT NOT NULL, settings TEXT NOT NULL, PRIMARY KEY (project, name));
CREATE TABLE clouds (project TEXT PRIMARY KEY, sealed BLOB NOT NULL);
CREATE TABLE deployments (
  name TEXT PRIMARY KEY, project TEXT NOT NULL, is_on_own_cloud INTEGER NOT NULL,
  used_at INTEGER NOT NULL);
CREATE TABLE executions (
  project TEXT NOT NULL, id TEXT NOT NULL, expires_at INTEGER NOT NULL, flow TEXT NOT NULL DEFAULT '', flow_seen_at INTEGER NOT NULL DEFAULT 0, PRIMARY KEY (project, id));
INSERT INTO "executions" VALUES('default','e',9223372036854775807,'[{"id":"表","language":"python","depends_on":[],"status":"error","attempts":1,"run_id":"run_0663e32a59e2e9a65cb315a48d9b78"},{"id":"b","language":"python","depends_on":["表"],"status":"skipped","attempts":0}]',1798677179543515);
CREATE TABLE files (
  id TEXT PRIMARY KEY, project TEXT NOT NULL, name TEXT NOT NULL, size INTEGER NOT NULL,
  created_at INTEGER NOT NULL, expires_at INTEGER NOT NULL);
CREATE TABLE functions (
  project TEXT NOT NULL, name TEXT NOT NULL, code TEXT NOT NULL UNIQUE, code_size INTEGER NOT NULL,
  code_sha256 TEXT NOT NULL, updated_at INTEGER NOT NULL, settings TEXT NOT NULL,
  sealed_environment BLOB NOT NULL, PRIMARY KEY (project, name));
CREATE TABLE idempotency_keys (
  project TEXT NOT NULL, key TEXT NOT NULL, request_sha256 TEXT NOT NULL,
  expires_at INTEGER NOT NULL, sealed_reply BLOB, holder TEXT NOT NULL DEFAULT '', PRIMARY KEY (project, key));
CREATE TABLE projects (name TEXT PRIMARY KEY, concurrency INTEGER NOT NULL DEFAULT 0, has_workspaces INTEGER NOT NULL DEFAULT 1, prefers_own_cloud INTEGER NOT NULL DEFAULT 0);
INSERT INTO "projects" VALUES('default',0,1,0);
CREATE TABLE replicas (
  id TEXT PRIMARY KEY, address TEXT NOT NULL, home TEXT NOT NULL, shared TEXT NOT NULL,
  expires_at INTEGER NOT NULL);
CREATE TABLE runs (
  position INTEGER PRIMARY KEY, size INTEGER NOT NULL, id TEXT NOT NULL UNIQUE,
  project TEXT NOT NULL, status TEXT NOT NULL, error_kind TEXT NOT NULL, language TEXT NOT NULL,
  execution TEXT NOT NULL, node TEXT NOT NULL, summary TEXT NOT NULL, details TEXT NOT NULL);
INSERT INTO "runs" VALUES(0,801,'run_0663e32a59e2e9a65cb315a48d9b78','default','error','exception','python','e','表','{"created_at":"2026-12-31T00:32:59.523Z","finished_at":"2026-12-31T00:32:59.543Z","usage":{"wall_ms":19.169,"cpu_ms":10.107,"peak_memory_bytes":11960320}}','{"error":{"kind":"exception","message":"ZeroDivisionError: division by zero","line":1,"traceback":"Traceback (most recent call last):\n  File \"/sandbox/code/main.py\", line 1, in <module>\n    1/0\n    ~^~\nZeroDivisionError: division by zero\n"},"stdout":"","stderr":"","truncated":false,"code":"1/0","inputs":{},"request":{"output_fields":[{"name":"n","type":"integer"}],"fail_on_stderr":false,"network":"none","secrets":[]}}');
CREATE TABLE sandboxes (
  id TEXT PRIMARY KEY, project TEXT NOT NULL, created_at INTEGER NOT NULL,
  expires_at INTEGER NOT NULL, metadata TEXT NOT NULL, details TEXT NOT NULL);
CREATE TABLE secrets (
  project TEXT NOT NULL, name TEXT NOT NULL, updated_at INTEGER NOT NULL, sealed BLOB NOT NULL,
  PRIMARY KEY (project, name));
CREATE TABLE skills (
  project TEXT NOT NULL, name TEXT NOT NULL, version TEXT NOT NULL, published_at INTEGER NOT NULL,
  archive TEXT NOT NULL, has_entrypoint INTEGER NOT NULL, contents TEXT NOT NULL,
  PRIMARY KEY (project, name, version));
CREATE TABLE store (id TEXT NOT NULL, history_size INTEGER NOT NULL);
INSERT INTO "store" VALUES('',801);
CREATE TABLE usage_totals (
  project TEXT NOT NULL, is_on_own_cloud INTEGER NOT NULL, runs INTEGER NOT NULL,
  cpu_us INTEGER NOT NULL, memory_mib_ms INTEGER NOT NULL, PRIMARY KEY (project, is_on_own_cloud));
INSERT INTO "usage_totals" VALUES('default',0,1,10107,219);
CREATE TABLE variables (
  project TEXT NOT NULL, execution TEXT NOT NULL, node TEXT NOT NULL, fields TEXT NOT NULL,
  PRIMARY KEY (project, execution, node));
CREATE TABLE vault (sealed BLOB NOT NULL);
INSERT INTO "vault" VALUES(X'1C1D47B557D176F5FC807BEEB03AFA1CFB647D057CB20F4D0E8AF2DE');
CREATE TABLE volumes (
  id TEXT PRIMARY KEY, project TEXT NOT NULL, name TEXT NOT NULL, backend TEXT NOT NULL,
  size_mib INTEGER NOT NULL, created_at INTEGER NOT NULL, is_made INTEGER NOT NULL,
  UNIQUE (project, name));
CREATE TABLE workspaces (
  id TEXT PRIMARY KEY, project TEXT NOT NULL, app TEXT NOT NULL, "user" TEXT NOT NULL,
  chat TEXT NOT NULL, image TEXT NOT NULL, state TEXT NOT NULL, operation TEXT NOT NULL,
  step TEXT NOT NULL, generation INTEGER NOT NULL, disk_mib INTEGER NOT NULL,
  created_at INTEGER NOT NULL, used_at INTEGER NOT NULL, stop_reason TEXT NOT NULL,
  stop_message TEXT NOT NULL, merged_into TEXT NOT NULL, archive TEXT NOT NULL,
  failed_upgrade TEXT NOT NULL, settings TEXT NOT NULL, startup TEXT NOT NULL,
  skills TEXT NOT NULL, holder TEXT NOT NULL DEFAULT '', revision INTEGER NOT NULL DEFAULT 0, backend TEXT NOT NULL DEFAULT '', spare_backend TEXT NOT NULL DEFAULT '', spare_generation INTEGER NOT NULL DEFAULT 0, UNIQUE (project, app, "user", chat));
CREATE INDEX files_by_project ON files (project, id);
CREATE INDEX files_by_expiry ON files (expires_at);
CREATE INDEX executions_by_expiry ON executions (expires_at);
CREATE INDEX runs_by_project ON runs (project, id);
CREATE INDEX runs_by_execution ON runs (project, execution, id) WHERE execution != '';
CREATE INDEX unfinished_runs ON runs (id) WHERE status = 'queued';
CREATE INDEX idempotency_keys_by_expiry ON idempotency_keys (expires_at);
CREATE INDEX workspaces_by_project ON workspaces (project, id);
CREATE INDEX stopped_workspaces ON workspaces (used_at) WHERE state = 'stopped';
CREATE INDEX unsettled_workspaces ON workspaces (holder)
  WHERE state IN ('running', 'paused') OR operation != '';
CREATE INDEX sandboxes_by_project ON sandboxes (project, id);
CREATE INDEX sandboxes_by_expiry ON sandboxes (expires_at);
COMMIT;
PRAGMA user_version = 7;
