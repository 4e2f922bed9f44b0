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
INSERT INTO "clouds" VALUES('default',X'EA55CCA132C9D26E92185802407AC93318CC5356D8BB1EFF5ED203E2A4FC8BC1365E7680E29819DCC26D9F0FBF56457D461354122BE51847F325EC445C68732EB0D737B1AE8E60FD9D591655C11560051341A9834807E50CB0DBDC734BFD43F63F8CB0B15CB7F04D4BBF7C3CEE1DEBD3E8981A58D944D106FF388060');
CREATE TABLE deployments (
  name TEXT PRIMARY KEY, project TEXT NOT NULL, is_on_own_cloud INTEGER NOT NULL,
  used_at INTEGER NOT NULL);
INSERT INTO "deployments" VALUES('sandlot-76f0d192b7bd-24bcd6155fe1c011f3fcd49b62ef2572cdb8d574','default',1,1798578673263582);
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
CREATE TABLE projects (name TEXT PRIMARY KEY, concurrency INTEGER NOT NULL DEFAULT 0, has_workspaces INTEGER NOT NULL DEFAULT 1, prefers_own_cloud INTEGER NOT NULL DEFAULT 0);
INSERT INTO "projects" VALUES('default',0,1,1);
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
CREATE TABLE secrets (
  project TEXT NOT NULL, name TEXT NOT NULL, updated_at INTEGER NOT NULL, sealed BLOB NOT NULL,
  PRIMARY KEY (project, name));
CREATE TABLE skills (
  project TEXT NOT NULL, name TEXT NOT NULL, version TEXT NOT NULL, published_at INTEGER NOT NULL,
  archive TEXT NOT NULL, has_entrypoint INTEGER NOT NULL, contents TEXT NOT NULL,
  PRIMARY KEY (project, name, version));
CREATE TABLE store (id TEXT NOT NULL, history_size INTEGER NOT NULL);
INSERT INTO "store" VALUES('76f0d192b7bd',0);
CREATE TABLE usage_totals (
  project TEXT NOT NULL, is_on_own_cloud INTEGER NOT NULL, runs INTEGER NOT NULL,
  cpu_us INTEGER NOT NULL, memory_mib_ms INTEGER NOT NULL, PRIMARY KEY (project, is_on_own_cloud));
INSERT INTO "usage_totals" VALUES('default',0,1,2275,66);
INSERT INTO "usage_totals" VALUES('default',1,1,57794,1349);
CREATE TABLE variables (
  project TEXT NOT NULL, execution TEXT NOT NULL, node TEXT NOT NULL, fields TEXT NOT NULL,
  PRIMARY KEY (project, execution, node));
CREATE TABLE vault (sealed BLOB NOT NULL);
INSERT INTO "vault" VALUES(X'05D6EB56C9E442CB5C3532112C14B34DDCFCC6D51229F4575D2D9452');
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
PRAGMA user_version = 6;
