#include "store/migrations.h"

#include <array>

namespace sandlot {
namespace {

// Times are microseconds since 1970, and ids sort by time.
constexpr std::array kSteps{R"(
CREATE TABLE projects (name TEXT PRIMARY KEY, concurrency INTEGER NOT NULL DEFAULT 0);
INSERT INTO projects (name) VALUES ('default');

CREATE TABLE api_keys (
  id TEXT PRIMARY KEY, project TEXT NOT NULL, sha256 TEXT NOT NULL UNIQUE, label TEXT NOT NULL,
  created_at INTEGER NOT NULL);

-- Has one row, which only the right key unseals.
CREATE TABLE vault (sealed BLOB NOT NULL);

CREATE TABLE secrets (
  project TEXT NOT NULL, name TEXT NOT NULL, updated_at INTEGER NOT NULL, sealed BLOB NOT NULL,
  PRIMARY KEY (project, name));

CREATE TABLE files (
  id TEXT PRIMARY KEY, project TEXT NOT NULL, name TEXT NOT NULL, size INTEGER NOT NULL,
  created_at INTEGER NOT NULL, expires_at INTEGER NOT NULL);
CREATE INDEX files_by_project ON files (project, id);
CREATE INDEX files_by_expiry ON files (expires_at);

CREATE TABLE executions (
  project TEXT NOT NULL, id TEXT NOT NULL, expires_at INTEGER NOT NULL, PRIMARY KEY (project, id));
CREATE INDEX executions_by_expiry ON executions (expires_at);

CREATE TABLE variables (
  project TEXT NOT NULL, execution TEXT NOT NULL, node TEXT NOT NULL, fields TEXT NOT NULL,
  PRIMARY KEY (project, execution, node));

-- A run's position is the size of all that had been written before it.
CREATE TABLE runs (
  position INTEGER PRIMARY KEY, size INTEGER NOT NULL, id TEXT NOT NULL UNIQUE,
  project TEXT NOT NULL, status TEXT NOT NULL, error_kind TEXT NOT NULL, language TEXT NOT NULL,
  execution TEXT NOT NULL, node TEXT NOT NULL, summary TEXT NOT NULL, details TEXT NOT NULL);
CREATE INDEX runs_by_project ON runs (project, id);
CREATE INDEX runs_by_execution ON runs (project, execution, id) WHERE execution != '';
CREATE INDEX unfinished_runs ON runs (id) WHERE status = 'queued';

CREATE TABLE idempotency_keys (
  project TEXT NOT NULL, key TEXT NOT NULL, request_sha256 TEXT NOT NULL,
  expires_at INTEGER NOT NULL, sealed_reply BLOB, PRIMARY KEY (project, key));
CREATE INDEX idempotency_keys_by_expiry ON idempotency_keys (expires_at);
)",
                            R"(
ALTER TABLE projects ADD COLUMN has_workspaces INTEGER NOT NULL DEFAULT 1;

CREATE TABLE apps (
  project TEXT NOT NULL, name TEXT NOT NULL, settings TEXT NOT NULL, PRIMARY KEY (project, name));

CREATE TABLE skills (
  project TEXT NOT NULL, name TEXT NOT NULL, version TEXT NOT NULL, published_at INTEGER NOT NULL,
  archive TEXT NOT NULL, has_entrypoint INTEGER NOT NULL, contents TEXT NOT NULL,
  PRIMARY KEY (project, name, version));

-- The chat is empty for the scope `user`. A skill's workspace has no app, and the skill for a user.
-- The operation and its step are empty unless one has been begun and not finished; the state is the
-- one before it.
CREATE TABLE workspaces (
  id TEXT PRIMARY KEY, project TEXT NOT NULL, app TEXT NOT NULL, user TEXT NOT NULL,
  chat TEXT NOT NULL, image TEXT NOT NULL, state TEXT NOT NULL, operation TEXT NOT NULL,
  step TEXT NOT NULL, generation INTEGER NOT NULL, disk_mib INTEGER NOT NULL,
  created_at INTEGER NOT NULL, used_at INTEGER NOT NULL, stop_reason TEXT NOT NULL,
  stop_message TEXT NOT NULL, merged_into TEXT NOT NULL, archive TEXT NOT NULL,
  failed_upgrade TEXT NOT NULL, settings TEXT NOT NULL, startup TEXT NOT NULL,
  skills TEXT NOT NULL, UNIQUE (project, app, user, chat));
CREATE INDEX workspaces_by_project ON workspaces (project, id);
CREATE INDEX stopped_workspaces ON workspaces (used_at) WHERE state = 'stopped';
)"};

}  // namespace

std::span<const char* const> Migrations() { return kSteps; }

}  // namespace sandlot
