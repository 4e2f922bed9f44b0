#include "context/client.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/embedded_file.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "context/contexts.h"
#include "workspace/calls.h"

namespace sandlot {

std::vector<EmbeddedFile> ContextFiles();

namespace {

// Above the kernels' own limit on results, with room for a traceback.
constexpr MiB kMostBesidesOutput{10};
// Two streams, of which each byte may take six in JSON.
constexpr std::uint64_t kBytesPerOutputByte = 12;

std::string_view ContextFile(std::string_view name) {
  const std::vector<EmbeddedFile> files = ContextFiles();
  return std::ranges::find(files, name, &EmbeddedFile::name)->content;
}

class Collecting final : public Operation {
 public:
  Collecting(std::unique_ptr<Stream> stream, std::uint64_t most_bytes, Done<ClientOutcome> done)
      : stream_(std::move(stream)), most_bytes_(most_bytes), done_(std::move(done)) {
    stream_->Listen({.on_part = std::bind_front(&Collecting::Take, this),
                     .on_result = [this](const Result<Json>& record) {
                       if (!record) return Finish(std::unexpected(record.error()));
                       Finish(ClientOutcome{.record = *record, .output = std::move(output_)});
                     }});
  }

 private:
  void Take(Part part, std::string_view bytes) {
    if (part == Part::kData) output_ += bytes;
    if (output_.size() > most_bytes_)
      Finish(Fail("the context's answer is too large", ErrorKind::kWorkspaceFailed));
  }

  void Finish(Result<ClientOutcome> outcome) {
    stream_.reset();
    std::exchange(done_, nullptr)(std::move(outcome));
  }

  std::unique_ptr<Stream> stream_;
  std::uint64_t most_bytes_;
  Done<ClientOutcome> done_;
  std::string output_;
};

}  // namespace

Result<> ClientOutcome::Check(std::string_view step) const {
  if (record["exit_code"].text() == "0") return {};
  std::string cause = record["error"]["message"].String();
  if (cause.empty()) cause = record["stderr"].String();
  if (cause.empty()) cause = "its command was killed";
  return Fail(fmt::format("cannot {}: {}", step, Abbreviate(ToUtf8(Trim(cause)), 2000)),
              ErrorKind::kWorkspaceFailed);
}

WorkspaceService::Started RunClient(WorkspaceService& workspaces, const Project& project,
                                    const std::string& id, const ClientCommand& command,
                                    Done<ClientOutcome> done) {
  const WorkspaceOptions& options = workspaces.context().options;
  JsonWriter json;
  // The first line is what a list of commands shows.
  json.BeginObject().Member(
      "command", fmt::format("# context: {0}\n{1}{0}", command.call, ContextFile("client.sh")));
  json.Member("chat", command.chat).Member("stdin", "").Member("stream", true);
  json.Member("timeout_seconds", std::min(command.timeout, kLongestCommand).count());
  const Json call = TRY(MakeCall(options, "exec", json.EndObject().TakeJson()));
  std::unique_ptr<Stream> stream = TRY(workspaces.Call(project, id, call));
  stream->Send(Part::kData, command.input);
  stream->Send(Part::kEnd);
  const std::uint64_t most_bytes =
      kMostBesidesOutput.bytes() + ((options.output_kib << 10U) * kBytesPerOutputByte);
  return std::make_unique<Collecting>(std::move(stream), most_bytes, std::move(done));
}

std::string DriverProgram(const WorkspaceOptions& options, const Json& about) {
  const std::string_view suffix = about["language"].String() == "python" ? ".py" : ".js";
  JsonWriter job;
  job.BeginObject().Member("about", about).Member("most_contexts", kMostContexts);
  job.Member("output_bytes", options.output_kib << 10U).Member("log_bytes", options.log.bytes());
  job.Key("files").BeginObject();
  for (const auto& [name, content] : ContextFiles()) {
    if (name.ends_with(suffix) && name != "driver.py") job.Member(name, content);
  }
  // Python reads a string as JSON writes it.
  return fmt::format("{}\nstart(json.loads({}))\n", ContextFile("driver.py"),
                     Json::FromString(job.EndObject().EndObject().Take()).text());
}

}  // namespace sandlot
