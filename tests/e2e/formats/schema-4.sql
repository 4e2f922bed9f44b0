-- A dump of a database of schema 4, whose code is in functions-4/. Never change it: later
-- releases must open it as it is.
BEGIN TRANSACTION;
CREATE TABLE access_keys (
  id TEXT PRIMARY KEY, project TEXT NOT NULL, label TEXT NOT NULL, created_at INTEGER NOT NULL,
  sealed BLOB NOT NULL);
INSERT INTO "access_keys" VALUES('SLAK98C401FD8BB6A9C1','shop','SmythOS',1798568475719197,X'F884CABC7682FD34562741B3FAE32069E4FCB6E1D4ECAF4EB80C484B409F27987A44CF4B71231CC5E1816829CA68BA1057B8B697FBF8187AB015CE06C3A69C92A7F8ED87');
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
INSERT INTO "functions" VALUES('shop','greet','code_0663c9db1a547a9291a589dc25d540.zip',185,'iq8hPT2/P+WQ3w1V+p4vaQR46C/sW6uCc2yQrG6qMrw=',1798568475778360,'{"Runtime":"nodejs18.x","Handler":"index.handler","Role":"arn:aws:iam::000000000000:role/r","Description":"","Timeout":900,"MemorySize":256}',X'73B1C268DB98AF22B38BBD04ECF5466CC90924DF0B21B84D371527C517E92AC32CAF6147070BA53B240A71');
CREATE TABLE idempotency_keys (
  project TEXT NOT NULL, key TEXT NOT NULL, request_sha256 TEXT NOT NULL,
  expires_at INTEGER NOT NULL, sealed_reply BLOB, holder TEXT NOT NULL DEFAULT '', PRIMARY KEY (project, key));
CREATE TABLE projects (name TEXT PRIMARY KEY, concurrency INTEGER NOT NULL DEFAULT 0, has_workspaces INTEGER NOT NULL DEFAULT 1);
INSERT INTO "projects" VALUES('default',0,1);
INSERT INTO "projects" VALUES('shop',0,1);
CREATE TABLE replicas (
  id TEXT PRIMARY KEY, address TEXT NOT NULL, home TEXT NOT NULL, shared TEXT NOT NULL,
  expires_at INTEGER NOT NULL);
CREATE TABLE runs (
  position INTEGER PRIMARY KEY, size INTEGER NOT NULL, id TEXT NOT NULL UNIQUE,
  project TEXT NOT NULL, status TEXT NOT NULL, error_kind TEXT NOT NULL, language TEXT NOT NULL,
  execution TEXT NOT NULL, node TEXT NOT NULL, summary TEXT NOT NULL, details TEXT NOT NULL);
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
INSERT INTO "vault" VALUES(X'84C0EBFBC24D668AE04FF76B90246EE6FF67304DA9440FB477072F7E');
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
COMMIT;
PRAGMA user_version = 4;
