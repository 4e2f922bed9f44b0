#include "store/migrations.h"

#include <array>

namespace sandlot {
namespace {

// For PostgreSQL, the words for types are replaced.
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
  id TEXT PRIMARY KEY, project TEXT NOT NULL, app TEXT NOT NULL, "user" TEXT NOT NULL,
  chat TEXT NOT NULL, image TEXT NOT NULL, state TEXT NOT NULL, operation TEXT NOT NULL,
  step TEXT NOT NULL, generation INTEGER NOT NULL, disk_mib INTEGER NOT NULL,
  created_at INTEGER NOT NULL, used_at INTEGER NOT NULL, stop_reason TEXT NOT NULL,
  stop_message TEXT NOT NULL, merged_into TEXT NOT NULL, archive TEXT NOT NULL,
  failed_upgrade TEXT NOT NULL, settings TEXT NOT NULL, startup TEXT NOT NULL,
  skills TEXT NOT NULL, UNIQUE (project, app, "user", chat));
CREATE INDEX workspaces_by_project ON workspaces (project, id);
CREATE INDEX stopped_workspaces ON workspaces (used_at) WHERE state = 'stopped';
)",
                            R"(
-- Has one row. Its id is in the names and labels of containers and volumes, and is set when first
-- asked for. The size is that of all the history that has been written.
CREATE TABLE store (id TEXT NOT NULL, history_size INTEGER NOT NULL);
INSERT INTO store SELECT '', coalesce(max(position + size), 0) FROM runs;

-- A replica holds what names it for as long as it has a row. Its home stands for its data
-- directory, and `shared` is a digest of what all must agree on.
CREATE TABLE replicas (
  id TEXT PRIMARY KEY, address TEXT NOT NULL, home TEXT NOT NULL, shared TEXT NOT NULL,
  expires_at INTEGER NOT NULL);
ALTER TABLE idempotency_keys ADD COLUMN holder TEXT NOT NULL DEFAULT '';
ALTER TABLE workspaces ADD COLUMN holder TEXT NOT NULL DEFAULT '';
ALTER TABLE workspaces ADD COLUMN revision INTEGER NOT NULL DEFAULT 0;
CREATE INDEX unsettled_workspaces ON workspaces (holder)
  WHERE state IN ('running', 'paused') OR operation != '';

-- A back end is empty where there is no such disk. The spare is a draft, or the disk that a draft
-- has replaced.
ALTER TABLE workspaces ADD COLUMN backend TEXT NOT NULL DEFAULT '';
ALTER TABLE workspaces ADD COLUMN spare_backend TEXT NOT NULL DEFAULT '';
ALTER TABLE workspaces ADD COLUMN spare_generation INTEGER NOT NULL DEFAULT 0;
UPDATE workspaces SET backend = 'native'
  WHERE state NOT IN ('archived', 'merged') OR step = 'drop_archive';
UPDATE workspaces SET spare_backend = 'native', spare_generation = generation +
  CASE WHEN step = 'remove_old_disk' AND generation > 0 THEN -1 ELSE 1 END
  WHERE step != 'drop_archive' AND
    operation IN ('restore', 'upgrade', 'keep_disk', 'keep_archive', 'delete');
)",
                            R"(
-- Signature V4 needs the secret itself, so these are sealed instead of hashed.
CREATE TABLE access_keys (
  id TEXT PRIMARY KEY, project TEXT NOT NULL, label TEXT NOT NULL, created_at INTEGER NOT NULL,
  sealed BLOB NOT NULL);
CREATE TABLE functions (
  project TEXT NOT NULL, name TEXT NOT NULL, code TEXT NOT NULL UNIQUE, code_size INTEGER NOT NULL,
  code_sha256 TEXT NOT NULL, updated_at INTEGER NOT NULL, settings TEXT NOT NULL,
  sealed_environment BLOB NOT NULL, PRIMARY KEY (project, name));
)",
                            R"(
-- The id is the name of its disk. One that is being deleted has no project.
CREATE TABLE volumes (
  id TEXT PRIMARY KEY, project TEXT NOT NULL, name TEXT NOT NULL, backend TEXT NOT NULL,
  size_mib INTEGER NOT NULL, created_at INTEGER NOT NULL, is_made INTEGER NOT NULL,
  UNIQUE (project, name));

-- What OpenSandbox's API knows of the workspace with that id. It is written first and removed last.
CREATE TABLE sandboxes (
  id TEXT PRIMARY KEY, project TEXT NOT NULL, created_at INTEGER NOT NULL,
  expires_at INTEGER NOT NULL, metadata TEXT NOT NULL, details TEXT NOT NULL);
CREATE INDEX sandboxes_by_project ON sandboxes (project, id);
CREATE INDEX sandboxes_by_expiry ON sandboxes (expires_at);
)",
                            R"(
CREATE TABLE clouds (project TEXT PRIMARY KEY, sealed BLOB NOT NULL);
ALTER TABLE projects ADD COLUMN prefers_own_cloud INTEGER NOT NULL DEFAULT 0;

-- A function on Lambda. It is written before that is made, and removed after it.
CREATE TABLE deployments (
  name TEXT PRIMARY KEY, project TEXT NOT NULL, is_on_own_cloud INTEGER NOT NULL,
  used_at INTEGER NOT NULL);

CREATE TABLE usage_totals (
  project TEXT NOT NULL, is_on_own_cloud INTEGER NOT NULL, runs INTEGER NOT NULL,
  cpu_us INTEGER NOT NULL, memory_mib_ms INTEGER NOT NULL, PRIMARY KEY (project, is_on_own_cloud));
)",
                            R"(
-- The nodes of its last flow, if it has had one, and when that was last known to be so.
ALTER TABLE executions ADD COLUMN flow TEXT NOT NULL DEFAULT '';
ALTER TABLE executions ADD COLUMN flow_seen_at INTEGER NOT NULL DEFAULT 0;
)"};

}  // namespace

std::span<const char* const> Migrations() { return kSteps; }

}  // namespace sandlot
