-- A dump of a database of schema 5, with a sandbox and its volume. Never change it: later releases
-- must open it as it is.
BEGIN TRANSACTION;
CREATE TABLE access_keys (
  id TEXT PRIMARY KEY, project TEXT NOT NULL, label TEXT NOT NULL, created_at INTEGER NOT NULL,
  sealed BLOB NOT NULL);
CREATE TABLE api_keys (
  id TEXT PRIMARY KEY, project TEXT NOT NULL, sha256 TEXT NOT NULL UNIQUE, label TEXT NOT NULL,
  created_at INTEGER NOT NULL);
CREATE TABLE apps (
  project TEXT NOT NULL, name TEXT NOT NULL, settings TEXT NOT NULL, PRIMARY KEY (project, name));
CREATE TABLE executions (
  project TEXT NOT NULL, id TEXT NOT NULL, expires_at INTEGER NOT NULL, PRIMARY KEY (project, id));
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
CREATE TABLE projects (name TEXT PRIMARY KEY, concurrency INTEGER NOT NULL DEFAULT 0, has_workspaces INTEGER NOT NULL DEFAULT 1);
INSERT INTO "projects" VALUES('default',0,1);
CREATE TABLE replicas (
  id TEXT PRIMARY KEY, address TEXT NOT NULL, home TEXT NOT NULL, shared TEXT NOT NULL,
  expires_at INTEGER NOT NULL);
CREATE TABLE runs (
  position INTEGER PRIMARY KEY, size INTEGER NOT NULL, id TEXT NOT NULL UNIQUE,
  project TEXT NOT NULL, status TEXT NOT NULL, error_kind TEXT NOT NULL, language TEXT NOT NULL,
  execution TEXT NOT NULL, node TEXT NOT NULL, summary TEXT NOT NULL, details TEXT NOT NULL);
CREATE TABLE sandboxes (
  id TEXT PRIMARY KEY, project TEXT NOT NULL, created_at INTEGER NOT NULL,
  expires_at INTEGER NOT NULL, metadata TEXT NOT NULL, details TEXT NOT NULL);
INSERT INTO "sandboxes" VALUES('ws_0663cbf127f56346c80b37a2766c25','default',1798577435702631,9223372036854775807,'{"team":"a"}','{"image":"python:3","entrypoint":["touch","/tmp/entered"],"own_volumes":[]}');
CREATE TABLE secrets (
  project TEXT NOT NULL, name TEXT NOT NULL, updated_at INTEGER NOT NULL, sealed BLOB NOT NULL,
  PRIMARY KEY (project, name));
CREATE TABLE skills (
  project TEXT NOT NULL, name TEXT NOT NULL, version TEXT NOT NULL, published_at INTEGER NOT NULL,
  archive TEXT NOT NULL, has_entrypoint INTEGER NOT NULL, contents TEXT NOT NULL,
  PRIMARY KEY (project, name, version));
CREATE TABLE store (id TEXT NOT NULL, history_size INTEGER NOT NULL);
INSERT INTO "store" VALUES('',0);
CREATE TABLE variables (
  project TEXT NOT NULL, execution TEXT NOT NULL, node TEXT NOT NULL, fields TEXT NOT NULL,
  PRIMARY KEY (project, execution, node));
CREATE TABLE vault (sealed BLOB NOT NULL);
INSERT INTO "vault" VALUES(X'7A82913247BC19B16600D3D65136CC351F1377524DA3AAA1FADED558');
CREATE TABLE volumes (
  id TEXT PRIMARY KEY, project TEXT NOT NULL, name TEXT NOT NULL, backend TEXT NOT NULL,
  size_mib INTEGER NOT NULL, created_at INTEGER NOT NULL, is_made INTEGER NOT NULL,
  UNIQUE (project, name));
INSERT INTO "volumes" VALUES('vol_0663cbf128051547323caaddfb3921','default','data','native',10240,1798577435706649,1);
CREATE TABLE workspaces (
  id TEXT PRIMARY KEY, project TEXT NOT NULL, app TEXT NOT NULL, "user" TEXT NOT NULL,
  chat TEXT NOT NULL, image TEXT NOT NULL, state TEXT NOT NULL, operation TEXT NOT NULL,
  step TEXT NOT NULL, generation INTEGER NOT NULL, disk_mib INTEGER NOT NULL,
  created_at INTEGER NOT NULL, used_at INTEGER NOT NULL, stop_reason TEXT NOT NULL,
  stop_message TEXT NOT NULL, merged_into TEXT NOT NULL, archive TEXT NOT NULL,
  failed_upgrade TEXT NOT NULL, settings TEXT NOT NULL, startup TEXT NOT NULL,
  skills TEXT NOT NULL, holder TEXT NOT NULL DEFAULT '', revision INTEGER NOT NULL DEFAULT 0, backend TEXT NOT NULL DEFAULT '', spare_backend TEXT NOT NULL DEFAULT '', spare_generation INTEGER NOT NULL DEFAULT 0, UNIQUE (project, app, "user", chat));
INSERT INTO "workspaces" VALUES('ws_0663cbf127f56346c80b37a2766c25','default','opensandbox','ws_0663cbf127f56346c80b37a2766c25','','b8603c9671a39151','stopped','','',0,10240,1798577435710356,1798577435731220,'requested','it was stopped on request','','null','null','{"limits":{},"environment":{"A":"表"},"startup_script":"(exec -- ''touch'' ''/tmp/entered'') >>/tmp/entrypoint.log 2>&1 &\n","idle_seconds":31536000,"backend":"native","mounts":[{"path":"/mnt/part","sub_path":"part","read_only":true,"disk":"vol_0663cbf128051547323caaddfb3921","disk_mib":10240}],"egress":{"defaultAction":"deny","egress":[{"action":"allow","target":"*.a.test"}]}}','{"id":"cmd_0663cbf1284fa62529a868a02a3a71","command":"(exec -- ''touch'' ''/tmp/entered'') >>/tmp/entrypoint.log 2>&1 &","started_at":"2026-12-29T20:50:35.725Z","status":"exited","exit_code":0,"wall_ms":3.437,"stdout":"","stdout_bytes":0,"stderr":"","stderr_bytes":0,"truncated":false}','[]','',7,'native','',0);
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
PRAGMA user_version = 5;
