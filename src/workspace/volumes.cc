#include "workspace/volumes.h"

#include <fmt/core.h>

#include "base/text.h"
#include "workspace/sequence.h"

namespace sandlot {
namespace {

constexpr std::string_view kVolumeColumns = "id, name, backend, size_mib, created_at, is_made";
constexpr std::size_t kLongestVolumeName = 253;

// `sql` has {} for the columns.
Result<std::vector<Volume>> QueryVolumes(Database& database, fmt::string_view sql,
                                         const std::vector<SqlValue>& values) {
  const SqlRows rows = TRY(database.Query(fmt::format(fmt::runtime(sql), kVolumeColumns), values));
  std::vector<Volume> volumes;
  for (const SqlRow& row : rows) {
    volumes.push_back({.id = row[0],
                       .name = row[1],
                       .backend = row[2],
                       .size{static_cast<std::uint64_t>(row.Integer(3))},
                       .created_at = row.Time(4),
                       .is_made = row.Integer(5) != 0});
  }
  return volumes;
}

Result<Volume> FindVolume(Database& database, const std::string& project, const std::string& name) {
  std::vector<Volume> found;
  if (!name.empty() && !name.contains('\0')) {
    found = TRY(QueryVolumes(database, "SELECT {} FROM volumes WHERE project = ? AND name = ?",
                             {project, name}));
  }
  if (found.empty()) return Fail("there is no volume " + Quoted(name), ErrorKind::kNotFound);
  return std::move(found.front());
}

Result<Volume> RecordVolume(Database& database, const std::string& project, const Volume& wanted) {
  return TRY(QueryVolumes(
                 database,
                 "INSERT INTO volumes VALUES (?, ?, ?, ?, ?, ?, 0) ON CONFLICT (project, name) DO "
                 "UPDATE SET size_mib = CASE WHEN volumes.size_mib > excluded.size_mib THEN "
                 "volumes.size_mib ELSE excluded.size_mib END RETURNING {}",
                 {wanted.id, project, wanted.name, wanted.backend, wanted.size.count,
                  wanted.created_at}))
      .at(0);
}

// From here on it has no project, and its name is free.
Result<std::vector<Volume>> CondemnVolume(Database& database, const std::string& project,
                                          const std::string& name) {
  const Result<Volume> found = FindVolume(database, project, name);
  if (Is(found, ErrorKind::kNotFound)) return std::vector<Volume>();
  const std::string id = TRY(found).id;
  const std::string mention = fmt::format(R"(%"disk":"{}"%)", id);
  const SqlRows users =
      TRY(database.Query("SELECT id FROM workspaces WHERE project = ? AND settings LIKE ? LIMIT 1",
                         {project, mention}));
  if (!users.empty()) {
    return Fail(fmt::format("the volume {} is in use by {}", Quoted(name), users[0][0]),
                ErrorKind::kConflict);
  }
  return QueryVolumes(database,
                      "UPDATE volumes SET project = '', name = id WHERE id = ? RETURNING {}", {id});
}

}  // namespace

Result<Volume> Volumes::Get(const std::string& project, const std::string& name) const {
  return FindVolume(storage_.reader(), project, name);
}

Result<std::vector<Volume>> Volumes::List(const std::string& project) const {
  return QueryVolumes(storage_.database(), "SELECT {} FROM volumes WHERE project = ? ORDER BY name",
                      {project});
}

auto Volumes::Ensure(const std::string& project, const std::string& name, MiB size,
                     Done<Ensured> done) const -> Started {
  const WorkspaceOptions& options = context_.options;
  if (!IsPlainName(name, "-_.", kLongestVolumeName)) {
    return Invalid(fmt::format("a volume's name has 1 to {} letters, digits and -_., unlike {}",
                               kLongestVolumeName, Quoted(name)));
  }
  if (const MiB most = std::max(options.most.disk, options.limits.disk); size > most)
    return Invalid(fmt::format("a volume may have {} MiB (workspaces.max_disk_mib)", most.count));

  const Result<Volume> found = Get(project, name);
  if (!Is(found, ErrorKind::kNotFound)) TRY(found);
  const auto ensured =
      std::make_shared<Ensured>(Ensured{.volume = found.value_or(Volume()), .is_new = !found});
  auto sequence = std::make_unique<Sequence>(
      context_.loop, [ensured, done = std::move(done)](const Result<>& outcome) mutable {
        done(outcome ? Result<Ensured>(*ensured) : std::unexpected(outcome.error()));
      });
  if (found && found->is_made && found->size >= size) return sequence;

  if (!found) TRY(context_.UsableBackend(options.backend));
  Database& database = storage_.database();
  const Volume wanted{.id = NewId("vol_"),
                      .name = name,
                      .backend = options.backend,
                      .size = std::max(size, options.limits.disk),
                      .created_at = Now()};
  sequence->Add([this, &database, project, wanted, ensured](Done<> recorded) {
    return context_.workers.Run(std::bind_front(RecordVolume, std::ref(database), project, wanted),
                                Keeping<Volume>(std::move(recorded), [ensured](Volume volume) {
                                  ensured->volume = std::move(volume);
                                }));
  });
  sequence->Add([this, &volume = ensured->volume](Done<> made) -> Started {
    if (volume.is_made) return nullptr;
    return TRY(context_.UsableBackend(volume.backend))
        ->MakeDisk(volume.id, volume.size, std::move(made));
  });
  sequence->Add([this, &database, &volume = ensured->volume](Done<> noted) {
    const auto note = [&database, id = volume.id] {
      return database.Execute("UPDATE volumes SET is_made = 1 WHERE id = ?", {id});
    };
    return context_.workers.Run(note, std::move(noted));
  });
  return sequence;
}

auto Volumes::Delete(const std::string& project, const std::string& name, Done<> done) const
    -> Started {
  return RemoveAll(std::bind_front(CondemnVolume, std::ref(storage_.database()), project, name),
                   std::move(done));
}

std::unique_ptr<Operation> Volumes::Sweep(Done<> done) const {
  const auto condemned = [&database = storage_.database()] {
    return QueryVolumes(database, "SELECT {} FROM volumes WHERE project = ''", {});
  };
  return RemoveAll(condemned, std::move(done));
}

std::unique_ptr<Operation> Volumes::RemoveAll(std::function<Result<std::vector<Volume>>()> choose,
                                              Done<> done) const {
  auto sequence = std::make_unique<Sequence>(context_.loop, std::move(done));
  const auto plan = [this, &stages = *sequence](const std::vector<Volume>& volumes) {
    for (const Volume& volume : volumes) {
      stages.Add([this, volume](Done<> removed) -> Started {
        return TRY(context_.Backend(volume.backend))->RemoveDisk(volume.id, std::move(removed));
      });
      stages.Add([this, id = volume.id](Done<> forgotten) {
        const auto forget = [&database = storage_.database(), id] {
          return database.Execute("DELETE FROM volumes WHERE id = ?", {id});
        };
        return context_.workers.Run(forget, std::move(forgotten));
      });
    }
  };
  sequence->Add([this, choose = std::move(choose), plan](Done<> chosen) {
    return context_.workers.Run(choose, Keeping<std::vector<Volume>>(std::move(chosen), plan));
  });
  return sequence;
}

}  // namespace sandlot
