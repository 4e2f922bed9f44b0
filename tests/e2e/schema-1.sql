-- A dump of a database of schema 1. Never change it: later releases must open it as it is.
BEGIN TRANSACTION;
CREATE TABLE api_keys (
  id TEXT PRIMARY KEY, project TEXT NOT NULL, sha256 TEXT NOT NULL UNIQUE, label TEXT NOT NULL,
  created_at INTEGER NOT NULL);
INSERT INTO "api_keys" VALUES('sl_da78596c','shop','542ff6f7e4890e14ce9c2d01960c9d560d2c96486cacc1a5be1ec21824d4c743','',1798239615556218);
CREATE TABLE executions (
  project TEXT NOT NULL, id TEXT NOT NULL, expires_at INTEGER NOT NULL, PRIMARY KEY (project, id));
INSERT INTO "executions" VALUES('shop','e',9223372036854775807);
CREATE TABLE files (
  id TEXT PRIMARY KEY, project TEXT NOT NULL, name TEXT NOT NULL, size INTEGER NOT NULL,
  created_at INTEGER NOT NULL, expires_at INTEGER NOT NULL);
INSERT INTO "files" VALUES('file_06637d4981d7d4a7a557388b46d0b5','shop','表.txt',3,1798239615572749,9223372036854775807);
CREATE TABLE idempotency_keys (
  project TEXT NOT NULL, key TEXT NOT NULL, request_sha256 TEXT NOT NULL,
  expires_at INTEGER NOT NULL, sealed_reply BLOB, PRIMARY KEY (project, key));
CREATE TABLE projects (name TEXT PRIMARY KEY, concurrency INTEGER NOT NULL DEFAULT 0);
INSERT INTO "projects" VALUES('default',0);
INSERT INTO "projects" VALUES('shop',3);
CREATE TABLE runs (
  position INTEGER PRIMARY KEY, size INTEGER NOT NULL, id TEXT NOT NULL UNIQUE,
  project TEXT NOT NULL, status TEXT NOT NULL, error_kind TEXT NOT NULL, language TEXT NOT NULL,
  execution TEXT NOT NULL, node TEXT NOT NULL, summary TEXT NOT NULL, details TEXT NOT NULL);
INSERT INTO "runs" VALUES(0,483,'run_06637d4981e73a2ff7def3c4302d42','shop','ok','','python','e','a','{"created_at":"2026-12-25T23:00:15.575Z","finished_at":"2026-12-25T23:00:15.578Z","usage":{"wall_ms":0.936,"cpu_ms":0.826,"peak_memory_bytes":10141696}}','{"stdout":"","stderr":"","truncated":false,"code":"def run(): return {''n'': 1}","inputs":{},"outputs":{"n":1},"files":[]}');
CREATE TABLE secrets (
  project TEXT NOT NULL, name TEXT NOT NULL, updated_at INTEGER NOT NULL, sealed BLOB NOT NULL,
  PRIMARY KEY (project, name));
INSERT INTO "secrets" VALUES('shop','TOKEN',1798239615573914,X'AA306993790F9D728031DACE55F83C9ADB1C8C67A98DC70DBF7C872492D6374C');
CREATE TABLE variables (
  project TEXT NOT NULL, execution TEXT NOT NULL, node TEXT NOT NULL, fields TEXT NOT NULL,
  PRIMARY KEY (project, execution, node));
INSERT INTO "variables" VALUES('shop','e','code-a','{"n":1}');
CREATE INDEX files_by_project ON files (project, id);
CREATE INDEX files_by_expiry ON files (expires_at);
CREATE INDEX executions_by_expiry ON executions (expires_at);
CREATE INDEX runs_by_project ON runs (project, id);
CREATE INDEX runs_by_execution ON runs (project, execution, id) WHERE execution != '';
CREATE INDEX unfinished_runs ON runs (id) WHERE status = 'queued';
CREATE INDEX idempotency_keys_by_expiry ON idempotency_keys (expires_at);
COMMIT;
PRAGMA user_version = 1;
