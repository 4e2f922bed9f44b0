// `workspace archive`, `export`, `import` and `consolidate`, and `skill publish`.

#include <fmt/core.h>
#include <sys/stat.h>

#include <cstdio>
#include <filesystem>
#include <future>

#include "archive/bundle.h"
#include "archive/tree.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "cli/daemon_client.h"
#include "cli/save_whole.h"
#include "image/progress.h"

namespace sandlot {
namespace {

using IfMissing = DaemonClient::IfMissing;
using Producer = std::function<Result<>(const ByteSink&)>;

Result<> Repack(const Bundle& bundle, const ByteSink& sink) {
  ArchiveWriter writer(sink);
  TRY(bundle.Visit([&](const BundleItem& item, const Bundle::Content& read) -> Result<> {
    TRY(AddItem(writer, item));
    return S_ISREG(item.mode) ? read(std::bind_front(&ArchiveWriter::Write, &writer)) : Result<>();
  }));
  TRY(writer.Close());
  return {};
}

// It gives an archive of ours, whatever is at that path. A faulty zip is refused here already.
Result<Producer> OpenSource(const WorkspaceCommandOptions& options) {
  const std::string& path = options.from;
  const auto file = std::make_shared<UniqueFd>(TRY(Open(path, O_RDONLY)));
  if (std::error_code unused; std::filesystem::is_directory(path, unused)) {
    return [path](const ByteSink& sink) -> Result<> {
      TRY(PackTree(path, sink));
      return {};
    };
  }
  if (IsZip(file->get())) {
    auto bundle = TRY(Bundle::Open(file->get(), {.encoding = options.encoding}));
    return
        [file, bundle = std::move(bundle)](const ByteSink& sink) { return Repack(bundle, sink); };
  }
  if (const Result<archive_entry*> first = ArchiveReader(SourceOf(file->get())).Next(); !first) {
    return Invalid(
        fmt::format("{} is no directory, zip or export ({})", path, first.error().message));
  }
  ::lseek(file->get(), 0, SEEK_SET);
  return [file, path](const ByteSink& sink) { return ReadPieces(file->get(), path, sink); };
}

// If `produce` fails, the daemon gets an archive that is cut short, and refuses it.
Result<Json> Upload(DaemonClient& client, std::string url, const Producer& produce) {
  Progress progress("Sending");
  const auto counted = [&](const ByteSink& sink) {
    return produce([&](std::string_view bytes) {
      progress.Add(bytes.size());
      return sink(bytes);
    });
  };
  return client.Call({.method = "POST", .url = std::move(url), .produce = counted});
}

}  // namespace

Result<int> ArchiveWorkspacesCommand(const Settings& settings,
                                     const WorkspaceCommandOptions& options, const Output& output) {
  DaemonClient watcher = TRY(DaemonClient::For(settings, options));
  const auto archive = [&](DaemonClient& client, const std::string& name,
                           const std::string& route) {
    std::future<Result<Json>> archived = std::async(std::launch::async, [&] {
      return client.Call({.method = "POST", .url = route + "/archive"});
    });
    while (archived.wait_for(Seconds(1)) != std::future_status::ready) {
      const Json now = watcher.Call({.url = route}).value_or(Json());
      const std::uint64_t bytes = ParseNumber<std::uint64_t>(now["step_bytes"].text()).value_or(0);
      fmt::print(stderr, "{}: {} {}{}\n", name, now["state"].String(), now["step"].String(),
                 bytes > 0 ? fmt::format(", {} MiB", bytes >> 20U) : "");
    }
    return archived.get();
  };
  return ForEachWorkspace(settings, options, output, archive);
}

Result<int> ExportWorkspaceCommand(const Settings& settings, const WorkspaceCommandOptions& options,
                                   const Output& output) {
  TRY(output.CheckArchiveTarget(options.to));
  DaemonClient client = TRY(DaemonClient::For(settings, options));
  const std::string route = TRY(client.RouteOf(options.workspace, IfMissing::kFail));
  Progress progress("Receiving");
  const auto receive = [&](int file) -> Result<> {
    TRY(client.Call({.url = route + "/export", .on_body = [&](std::string_view bytes) {
                       progress.Add(bytes.size());
                       return WriteAll(file, bytes, options.to);
                     }}));
    // Unless it is a pipe.
    if (file != STDOUT_FILENO && ::lseek(file, 0, SEEK_SET) == 0 && ::fsync(file) == 0)
      TRY(VerifyArchive(SourceOf(file)));
    return {};
  };
  TRY(options.to == "-" ? receive(STDOUT_FILENO) : SaveWhole(options.to, 0600, receive));
  JsonWriter json;
  json.BeginObject().Member("path", ToUtf8(options.to)).Member("size", progress.bytes());
  return output.Finish(json.EndObject().TakeJson());
}

Result<int> ImportWorkspaceCommand(const Settings& settings, const WorkspaceCommandOptions& options,
                                   const Output& output) {
  const Producer source = TRY(OpenSource(options));
  DaemonClient client = TRY(DaemonClient::For(settings, options));
  const std::string route = TRY(client.RouteOf(options.workspace, IfMissing::kCreate));
  const Json report =
      TRY(Upload(client, route + "/import?chat=" + PercentEncode(options.chat), source));
  return output.Finish(
      report,
      fmt::format("{} entries, {} bytes; {} got a number, since their names were taken\n",
                  report["entries"].text(), report["bytes"].text(), report["renamed"].text()));
}

Result<int> ConsolidateCommand(const Settings& settings, const WorkspaceCommandOptions& options,
                               const Output& output) {
  DaemonClient client = TRY(DaemonClient::For(settings, options, kRootKey));
  JsonWriter json;
  json.BeginObject().Member("dry_run", !options.is_for_real).Member("stream", true);
  json.Member("project", options.project).Member("app", options.app).EndObject();
  const Json report = TRY(
      client.CallForEvents({.method = "POST", .url = "/v1/admin/consolidate", .body = json.Take()},
                           [](const std::string& /*event*/, const Json& progress) {
                             fmt::print(stderr, "{}: {} of {}\n", progress["phase"].String(),
                                        progress["done"].text(), progress["total"].text());
                             return Result<>();
                           }));
  if (!options.is_for_real) fmt::print(stderr, "Nothing has changed; add --apply for that.\n");
  return output.Finish(report, fmt::format("{}\n", report.text()),
                       report["failures"].Items().Next() ? kWorkFailed : 0);
}

Result<int> PublishSkillCommand(const Settings& settings, const WorkspaceCommandOptions& options,
                                const Output& output) {
  const Producer source = TRY(OpenSource(options));
  DaemonClient client = TRY(DaemonClient::For(settings, options));
  const Json published =
      TRY(Upload(client, "/v1/skills?name=" + PercentEncode(options.name), source));
  return output.Finish(
      published, fmt::format("{}@{}\n", published["name"].String(), published["version"].String()));
}

}  // namespace sandlot
