#include "cli/local_session.h"

#include <fmt/core.h>
#include <sys/prctl.h>

#include <csignal>
#include <cstdio>
#include <filesystem>

#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/served_image.h"
#include "jail/identity.h"
#include "run/report_json.h"

namespace sandlot {
namespace {

namespace fs = std::filesystem;

Result<> SaveFile(const std::string& data_dir, const std::string& out_dir, const std::string& id,
                  const std::string& path) {
  // The process that asks has read what the guest wrote.
  TRY(CheckFileName(id));
  for (const std::string_view step : Split(path, '/')) TRY(CheckFileName(step));
  const std::string target = out_dir + "/" + path;
  TRY(CreateDirectories(fs::path(target).parent_path()));
  const UniqueFd from = TRY(Open(data_dir + "/files/" + id, O_RDONLY | O_NOFOLLOW));
  const UniqueFd to(
      ::open(target.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0666));
  if (!to) return SystemError("create", target);
  return ReadPieces(from.get(), id,
                    [&](std::string_view piece) { return WriteAll(to.get(), piece, target); });
}

// Reads {ID: PATH} members until the session ends.
Result<> Save(int session, const std::string& data_dir, const std::string& out_dir) {
  ::prctl(PR_SET_PDEATHSIG, 0);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) std::ignore = std::signal(signal, SIG_IGN);
  const Json files = Json::Parse(ReadAll(session, "").value_or(""), 1).value_or(Json());
  Result<> saved;
  for (auto items = files.Items(); const auto item = items.Next();) {
    if (saved) saved = SaveFile(data_dir, out_dir, item->name, item->value.String());
  }
  std::error_code ignored;
  fs::remove_all(data_dir, ignored);
  return saved;
}

Result<Json> StoreLocalFile(const FileStore& files, const std::string& path, MiB limit) {
  const UniqueFd source = TRY(Open(path, O_RDONLY));
  const NewFile file = TRY(files.Begin(ToUtf8(fs::path(path).filename().string())));
  TRY(ReadPieces(source.get(), path, [&](std::string_view piece) -> Result<> {
    if (file.draft->size() + piece.size() <= limit.bytes()) return file.draft->Write(piece);
    return Fail(fmt::format("{} is larger than {} MiB (limits.file_mib)", path, limit.count));
  }));
  TRY(files.Keep(std::string(kDefaultProject), {&file, 1}));
  return FileReference(file.Described());
}

void PrintLines(std::string_view text) {
  if (!text.empty()) fmt::print(stderr, "{}{}", text, text.ends_with('\n') ? "" : "\n");
}

}  // namespace

Result<std::unique_ptr<LocalSession>> LocalSession::Start(const Settings& settings,
                                                          std::string out_dir) {
  const std::string image = TRY(EnsureImageAloud(settings));
  SetLogLevel(LogLevel::kError);
  if (!out_dir.empty()) TRY(CreateDirectories(out_dir));
  Settings local = settings;
  // For so few runs, a fork server would only add its own start-up.
  local.native = {.fork = false, .spares = 0};
  local.history.enabled = false;
  const Settings of_engine = local;  // The root for basic isolation is worth keeping.
  std::error_code error;
  local.storage = {.directory = fs::temp_directory_path(error) / "sandlot-XXXXXX"};
  std::string& data_dir = local.storage.directory;
  if (::mkdtemp(data_dir.data()) == nullptr) return SystemError("create", data_dir);

  auto session = std::make_unique<LocalSession>();
  session->out_dir_ = std::move(out_dir);
  session->first_host_id_ = settings.first_host_id;
  session->to_save_.BeginObject();
  Pipe pipe = TRY(MakePipe());
  session->saver_.emplace(
      TRY(Child::Fork([&] { return Save(pipe.read.get(), data_dir, session->out_dir_); },
                      std::vector{pipe.read.get()})));
  pipe.read = {};
  session->to_saver_ = std::move(pipe.write);
  session->engine_ = TRY(Engine::Start(of_engine, image));
  session->services_ =
      TRY(Services::Open(*session->engine_, local, TRY(LockDataDirectory(data_dir))));
  return session;
}

Result<LocalSession::Input> LocalSession::ReadInput(const std::string& argument) {
  const std::size_t equals = argument.find('=');
  const std::string text = argument.substr(equals + 1);
  Input input{.name = argument.substr(0, equals), .is_file = text.starts_with('@')};
  if (equals == std::string::npos || equals == 0 ||
      !IsUtf8(input.is_file ? input.name : argument)) {
    return Fail(
        fmt::format("--input takes NAME=VALUE or NAME=@FILE in UTF-8, not \"{}\"", argument));
  }
  const RunLimits& limits = runs().limits();
  if (input.is_file) {
    input.value = TRY(StoreLocalFile(services_->storage().files(), text.substr(1), limits.file));
    return input;
  }
  const Result<Json> value = Json::Parse(text, limits.nesting_depth);
  if (!value && value.error().kind == ErrorKind::kTooLarge) {
    return Fail(fmt::format("{} is nested more than {} deep (limits.nesting_depth)", input.name,
                            limits.nesting_depth));
  }
  input.value = value.value_or(Json::FromString(text));
  return input;
}

Result<> LocalSession::AddSecrets(const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    const std::string value = Environment(name.c_str());
    if (value.empty())
      return Fail("the secret " + Quoted(name) + " must be set in the environment");
    TRY(services_->storage().vault().Put(std::string(kDefaultProject), name, value));
  }
  return {};
}

Result<> LocalSession::DropPrivileges() {
  TRY(DropDaemonPrivileges(first_host_id_));
  loop().OnTerminationSignal([this] { loop().Stop(); });
  return {};
}

void PrintTraces(const RunReport& report, std::string_view subject) {
  PrintLines(report.stdout_text);
  PrintLines(report.stderr_text);
  if (report.outcome) return;
  const RunFailure& failure = report.outcome.error();
  PrintLines(failure.traceback);
  PrintLines(fmt::format("{}{}: {}: {}", subject,
                         failure.line ? fmt::format(":{}", *failure.line) : "", failure.KindName(),
                         failure.message));
}

Json LocalSession::Collect(const RunReport& report, std::string_view subject,
                           const std::string& folder) {
  std::map<std::string, Json, std::less<>> local_references;
  for (const auto* files : {&report.output_files, &report.files}) {
    for (const auto& [file, path] : *files) {
      JsonWriter reference;
      reference.BeginObject().Member("name", file.name).Member("size", file.size);
      if (out_dir_.empty()) {
        PrintLines(fmt::format("{}: {} was not saved; give --out-dir", subject, Quoted(path)));
      } else {
        to_save_.Member(file.id, folder + path);
        reference.Member("path", ToUtf8((fs::path(out_dir_) / folder / path).string()));
      }
      local_references[std::string(FileReference(file).text())] = reference.EndObject().TakeJson();
    }
  }
  const auto localized = [&](const Json& value) {
    const auto local = local_references.find(value.text());
    return local != local_references.end() ? local->second : value;
  };
  JsonWriter json;
  json.BeginObject().Member("status", report.outcome ? "ok" : "error");
  if (report.outcome) {
    json.Key("outputs").BeginObject();
    for (auto members = report.outcome->Items(); const auto member = members.Next();)
      json.Member(member->name, localized(member->value));
    json.EndObject().Key("files").BeginArray();
    for (const PlacedFile& placed : report.files) json.Value(localized(FileReference(placed.file)));
    json.EndArray();
  }
  WriteTraces(json, report);
  WriteUsage(json, report.usage);
  return json.EndObject().TakeJson();
}

Result<> LocalSession::Finish() {
  if (!saver_) return {};
  // The launcher has a copy of the pipe, and must be gone before the saver can see its end.
  services_.reset();
  engine_.reset();
  std::ignore = WriteAll(std::exchange(to_saver_, {}).get(), to_save_.EndObject().Take(), "");
  Result<> saved = saver_->Wait();
  saver_.reset();
  return saved;
}

}  // namespace sandlot
