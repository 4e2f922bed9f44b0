#include "run/prepare.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.h"

namespace sandlot {
namespace {

bool IsFile(const Field& field) { return field.type == FieldType::kFile; }
bool HasSource(const Field& field) { return field.source.has_value(); }

// The request's inputs, and after them the values of the sources that they leave open.
Result<Json> WithSources(const RunRequest& request, const RunLimits& limits, ValueFinder& values,
                         std::vector<FieldProblem>& problems) {
  if (std::ranges::none_of(request.input_fields, HasSource)) return request.inputs;
  std::set<std::string> given;
  for (auto members = request.inputs.Items(); auto member = members.Next();) {
    if (!member->value.is(Json::Kind::kNull)) given.insert(std::move(member->name));
  }
  JsonWriter inputs;
  inputs.BeginObject().Splice(request.inputs);
  ExpectSources(request, values);
  std::size_t room = limits.request.bytes();
  for (const Field& field : request.input_fields) {
    if (!field.source || given.contains(field.name)) continue;
    const Result<Json> value = values.Evaluate(*field.source, room);
    if (value) {
      room -= std::min(room, value->text().size());
      const bool is_text = field.source->is_template && field.type == FieldType::kString;
      const bool needs_quotes = is_text && !value->is(Json::Kind::kString);
      inputs.Member(field.name, needs_quotes ? Json::FromString(value->text()) : *value);
    } else if (const ErrorKind kind = value.error().kind; kind == ErrorKind::kTooLarge) {
      problems.push_back(
          {.name = field.name,
           .message = fmt::format("with it, the sources give more than {} MiB (limits.request_mib)",
                                  limits.request.count)});
    } else if (kind == ErrorKind::kNotFound && !field.default_value) {
      problems.push_back({.name = field.name, .message = value.error().message});
    } else if (kind != ErrorKind::kNotFound) {
      return std::unexpected(value.error());
    }
  }
  return inputs.EndObject().TakeJson();
}

// Not in the working directory itself, where an upload named pandas.py would be imported.
class FilePlacer {
 public:
  FilePlacer(const RunLimits& limits, std::vector<PlacedFile>& files)
      : limits_(limits), files_(files) {}

  Result<std::string> Place(const StoredFile& file) {
    if (files_.size() == limits_.files) {
      return Invalid(fmt::format("a run takes at most {} files (limits.files)", limits_.files));
    }
    bytes_ += file.size;
    if (bytes_ > limits_.disk.bytes()) {
      return Invalid(fmt::format(
          "with it, the input files are larger than {} MiB (limits.disk_mib)", limits_.disk.count));
    }
    const int namesakes = ++uses_[file.name];
    const std::string path =
        fmt::format("inputs{}/{}", namesakes > 1 ? fmt::format("-{}", namesakes) : "", file.name);
    files_.push_back({.file = file, .path = path});
    return fmt::format("{}/{}", kWorkDirectory, path);
  }

 private:
  const RunLimits& limits_;
  std::vector<PlacedFile>& files_;
  std::map<std::string, int> uses_;
  std::uint64_t bytes_ = 0;
};

// `prepared.inputs` has been bound, so it has the fields in their order.
Result<> PlaceFiles(const RunRequest& request, const RunLimits& limits, const FileStore& store,
                    PreparedRun& prepared) {
  JsonWriter shown;
  JsonWriter passed;
  shown.BeginObject();
  passed.BeginObject();
  FilePlacer placer(limits, prepared.files);
  auto field = request.input_fields.begin();
  for (auto members = prepared.inputs.Items(); const auto member = members.Next(); ++field) {
    if (!IsFile(*field) || member->value.is(Json::Kind::kNull)) {
      shown.Member(field->name, member->value);
      passed.Member(field->name, member->value);
      continue;
    }
    const Result<StoredFile> file = store.Find(request.project.name, member->value["id"].String());
    const Result<std::string> path = file ? placer.Place(*file) : std::unexpected(file.error());
    if (path) {
      shown.Member(field->name, FileReference(*file));
      passed.Member(field->name, *path);
    } else if (Is(path, ErrorKind::kInternal) || Is(path, ErrorKind::kUnavailable)) {
      return std::unexpected(path.error());
    } else {
      prepared.problems.push_back({.name = field->name, .message = path.error().message});
    }
  }
  prepared.inputs = shown.EndObject().TakeJson();
  prepared.guest_inputs = passed.EndObject().TakeJson();
  std::vector<std::string> ids;
  ids.reserve(prepared.files.size());
  for (const PlacedFile& placed : prepared.files) ids.push_back(placed.file.id);
  if (prepared.problems.empty()) prepared.open_file = TRY(store.Gather(ids));
  return {};
}

Result<> FetchSecrets(const RunRequest& request, const Vault& vault, PreparedRun& prepared) {
  if (request.secrets.empty() && request.execution_id.empty()) return {};
  Secrets all = TRY(vault.Reveal(request.project.name));
  for (const std::string& name : request.secrets) {
    const auto found = all.find(name);
    if (found == all.end()) return Fail("there is no secret " + Quoted(name), ErrorKind::kNotFound);
    prepared.secrets.insert(*found);
  }
  // An earlier node may have passed on a secret that this one does not name.
  std::erase_if(all, [&](const auto& secret) {
    const bool may_be_passed_on =
        !request.execution_id.empty() && secret.second.size() >= kShortestTelltale;
    return !may_be_passed_on && !prepared.secrets.contains(secret.first);
  });
  prepared.masker = Masker(all);
  return {};
}

}  // namespace

bool NeedsStorage(const RunRequest& request) {
  return !request.secrets.empty() || !request.execution_id.empty() ||
         std::ranges::any_of(request.input_fields, IsFile);
}

Result<PreparedRun> Prepare(const RunRequest& request, const RunLimits& limits,
                            const Storage& storage, ValueFinder& values) {
  PreparedRun prepared;
  TRY(FetchSecrets(request, storage.vault(), prepared));
  prepared.inputs = TRY(WithSources(request, limits, values, prepared.problems));
  if (!request.input_fields.empty()) {
    const auto bind = [&](const Json& inputs) {
      return BindInputs(inputs, request.input_fields, limits.nesting_depth, prepared.problems);
    };
    Conforming bound = bind(prepared.inputs);
    if (!bound) {
      prepared.problems =
          WithoutSecrets(std::move(bound).error(), prepared.masker, prepared.inputs, bind);
      return prepared;
    }
    prepared.inputs = *std::move(bound);
  }
  prepared.guest_inputs = prepared.inputs;
  if (std::ranges::any_of(request.input_fields, IsFile)) {
    TRY(PlaceFiles(request, limits, storage.files(), prepared));
  }
  return prepared;
}

void ExpectSources(const RunRequest& request, ValueFinder& values) {
  for (const Field& field : request.input_fields) {
    if (!field.source) continue;
    for (const Reference* reference : field.source->References()) values.Expect(*reference);
  }
}

ValueFinder StoredValues(const Storage& storage, ExecutionKey execution) {
  return ValueFinder([&storage, execution = std::move(execution)](const std::string& node) {
    return storage.variables().Get(execution, node);
  });
}

}  // namespace sandlot
