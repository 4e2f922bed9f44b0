-- A dump of a database of schema 3, whose archives are in archives-1/. Never change it: later
-- releases must open it as it is.
BEGIN TRANSACTION;
CREATE TABLE api_keys (
  id TEXT PRIMARY KEY, project TEXT NOT NULL, sha256 TEXT NOT NULL UNIQUE, label TEXT NOT NULL,
  created_at INTEGER NOT NULL);
CREATE TABLE apps (
  project TEXT NOT NULL, name TEXT NOT NULL, settings TEXT NOT NULL, PRIMARY KEY (project, name));
INSERT INTO "apps" VALUES('default','app','{"enabled":true,"environment":{"A": "of the app"},"skills":["notes"]}');
CREATE TABLE executions (
  project TEXT NOT NULL, id TEXT NOT NULL, expires_at INTEGER NOT NULL, PRIMARY KEY (project, id));
CREATE TABLE files (
  id TEXT PRIMARY KEY, project TEXT NOT NULL, name TEXT NOT NULL, size INTEGER NOT NULL,
  created_at INTEGER NOT NULL, expires_at INTEGER NOT NULL);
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
CREATE TABLE secrets (
  project TEXT NOT NULL, name TEXT NOT NULL, updated_at INTEGER NOT NULL, sealed BLOB NOT NULL,
  PRIMARY KEY (project, name));
CREATE TABLE skills (
  project TEXT NOT NULL, name TEXT NOT NULL, version TEXT NOT NULL, published_at INTEGER NOT NULL,
  archive TEXT NOT NULL, has_entrypoint INTEGER NOT NULL, contents TEXT NOT NULL,
  PRIMARY KEY (project, name, version));
INSERT INTO "skills" VALUES('default','notes','83fc84634d2c',1798278045047062,'{"name":"skill_0663863c150aa92877199f4e4cce0c.tar.zst","sha256":"52e300da34ad979a00e9aa51c34fce62ffd336bc08988638642b18b8ee4d871f","size":240,"entries":2,"bytes":62}',1,'[{"name":"notes","description":"笔记","path":"SKILL.md"}]');
CREATE TABLE store (id TEXT NOT NULL, history_size INTEGER NOT NULL);
INSERT INTO "store" VALUES('',0);
CREATE TABLE variables (
  project TEXT NOT NULL, execution TEXT NOT NULL, node TEXT NOT NULL, fields TEXT NOT NULL,
  PRIMARY KEY (project, execution, node));
CREATE TABLE vault (sealed BLOB NOT NULL);
INSERT INTO "vault" VALUES(X'4860A0BFAC506F831CDA8A0554A5880C38D79D143DAE9DBA2872F882');
CREATE TABLE workspaces (
  id TEXT PRIMARY KEY, project TEXT NOT NULL, app TEXT NOT NULL, user TEXT NOT NULL,
  chat TEXT NOT NULL, image TEXT NOT NULL, state TEXT NOT NULL, operation TEXT NOT NULL,
  step TEXT NOT NULL, generation INTEGER NOT NULL, disk_mib INTEGER NOT NULL,
  created_at INTEGER NOT NULL, used_at INTEGER NOT NULL, stop_reason TEXT NOT NULL,
  stop_message TEXT NOT NULL, merged_into TEXT NOT NULL, archive TEXT NOT NULL,
  failed_upgrade TEXT NOT NULL, settings TEXT NOT NULL, startup TEXT NOT NULL,
  skills TEXT NOT NULL, holder TEXT NOT NULL DEFAULT '', revision INTEGER NOT NULL DEFAULT 0, backend TEXT NOT NULL DEFAULT '', spare_backend TEXT NOT NULL DEFAULT '', spare_generation INTEGER NOT NULL DEFAULT 0, UNIQUE (project, app, user, chat));
INSERT INTO "workspaces" VALUES('ws_0663863c1544dfc131758bdbccf95b','default','app','ann','c1','b8603c9671a39151','merged','','',0,10240,1798278045058275,1798278045183537,'consolidation','chats'' workspaces were being merged','ws_0663863c188154c4a3c3f120d0efae','{"name":"ws_0663863c1544dfc131758bdbccf95b_0663863c179c1facaf9d8bfafecd46.tar.zst","sha256":"6eeff2af091316627ad071a58c58f72ff07e571945fd15e63b4691d823e7a754","size":882,"entries":11,"bytes":1048649}','null','{"environment":{"B": "its own"}}','null','[{"package":"notes","version":"83fc84634d2c","path":"/workspace/projects/notes@83fc84634d2c","skills":[{"name":"notes","description":"笔记","path":"SKILL.md"}],"entrypoint":{"id":"cmd_0663863c164823320ecbc2429dbf6b","command":"bash ./entrypoint.sh","started_at":"2026-12-26T09:40:45.124Z","status":"exited","exit_code":0,"wall_ms":10.098,"stdout":"","stdout_bytes":0,"stderr":"","stderr_bytes":0,"truncated":false}}]','',0,'','',0);
INSERT INTO "workspaces" VALUES('ws_0663863c188154c4a3c3f120d0efae','default','app','ann','','b8603c9671a39151','archived','','',0,10240,1798278045270359,1798278045376759,'requested','it was stopped on request','','{"name":"ws_0663863c188154c4a3c3f120d0efae_0663863c1a708d945b0cd900709cee.tar.zst","sha256":"fa47aeca8312b2318df7c76b2ce6b12ec987a97315e5794f8f0afa5746af759f","size":970,"entries":13,"bytes":1048649}','null','{"environment":{"B": "its own"}}','null','[{"package":"notes","version":"83fc84634d2c","path":"/workspace/projects/notes@83fc84634d2c","skills":[{"name":"notes","description":"笔记","path":"SKILL.md"}],"entrypoint":{"id":"cmd_0663863c19e9116acd81834902d9d1","command":"bash ./entrypoint.sh","started_at":"2026-12-26T09:40:45.362Z","status":"exited","exit_code":0,"wall_ms":5.596,"stdout":"","stdout_bytes":0,"stderr":"","stderr_bytes":0,"truncated":false}}]','',0,'','',0);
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
PRAGMA user_version = 3;
