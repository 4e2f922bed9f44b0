-- A dump of a database of schema 1. Never change it: later releases must open it as it is.
BEGIN TRANSACTION;
CREATE TABLE api_keys (
  id TEXT PRIMARY KEY, project TEXT NOT NULL, sha256 TEXT NOT NULL UNIQUE, label TEXT NOT NULL,
  created_at INTEGER NOT NULL);
INSERT INTO "api_keys" VALUES('sl_3b523314','shop','4b192f74ea5dd8865a84a5bdac172f8d51a3810c71daaf02859ce6414e8dbfcc','',1798249153818195);
CREATE TABLE executions (
  project TEXT NOT NULL, id TEXT NOT NULL, expires_at INTEGER NOT NULL, PRIMARY KEY (project, id));
INSERT INTO "executions" VALUES('shop','e',9223372036854775807);
CREATE TABLE files (
  id TEXT PRIMARY KEY, project TEXT NOT NULL, name TEXT NOT NULL, size INTEGER NOT NULL,
  created_at INTEGER NOT NULL, expires_at INTEGER NOT NULL);
INSERT INTO "files" VALUES('file_06637f820843966390731b396c834a','shop','表.txt',3,1798249153844101,9223372036854775807);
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
INSERT INTO "runs" VALUES(0,483,'run_06637f8208641698d05b6cdaee7c99','shop','ok','','python','e','a','{"created_at":"2026-12-26T01:39:13.848Z","finished_at":"2026-12-26T01:39:13.852Z","usage":{"wall_ms":2.611,"cpu_ms":2.339,"peak_memory_bytes":10149888}}','{"stdout":"","stderr":"","truncated":false,"code":"def run(): return {''n'': 1}","inputs":{},"outputs":{"n":1},"files":[]}');
CREATE TABLE secrets (
  project TEXT NOT NULL, name TEXT NOT NULL, updated_at INTEGER NOT NULL, sealed BLOB NOT NULL,
  PRIMARY KEY (project, name));
INSERT INTO "secrets" VALUES('shop','TOKEN',1798249153846501,X'A8F633A3CA88655064CB0708E777417ADF37DA9C22D81600DF3EC922B74ED0B4');
CREATE TABLE variables (
  project TEXT NOT NULL, execution TEXT NOT NULL, node TEXT NOT NULL, fields TEXT NOT NULL,
  PRIMARY KEY (project, execution, node));
INSERT INTO "variables" VALUES('shop','e','code-a','{"n":1}');
CREATE TABLE vault (sealed BLOB NOT NULL);
INSERT INTO "vault" VALUES(X'BDF737DEA8FD798524FA4306C0078E2E2779A4EF2C70F32FBA28795E');
CREATE INDEX files_by_project ON files (project, id);
CREATE INDEX files_by_expiry ON files (expires_at);
CREATE INDEX executions_by_expiry ON executions (expires_at);
CREATE INDEX runs_by_project ON runs (project, id);
CREATE INDEX runs_by_execution ON runs (project, execution, id) WHERE execution != '';
CREATE INDEX unfinished_runs ON runs (id) WHERE status = 'queued';
CREATE INDEX idempotency_keys_by_expiry ON idempotency_keys (expires_at);
COMMIT;
PRAGMA user_version = 1;
