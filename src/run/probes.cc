#include "run/probes.h"

#include <fmt/core.h>

#include "base/await.h"

namespace sandlot {
namespace {

constexpr std::string_view kPythonCheck = R"(
import _thread, os, sys

def run(inputs):
    done = _thread.allocate_lock()
    done.acquire()
    _thread.start_new_thread(done.release, ())
    done.acquire()
    assert os.system("true") == 0
    return {"version": sys.version.split()[0], "draws": {"urandom": os.urandom(16).hex()}}
)";

constexpr std::string_view kJavaScriptCheck = R"(
const crypto = require("crypto");

async function main() {
  await require("timers/promises").setTimeout(1);
  await require("fs/promises").stat(".");
  await require("util").promisify(require("child_process").execFile)("true");
  await WebAssembly.compile(new Uint8Array([0, 97, 115, 109, 1, 0, 0, 0]));
  const bytes = crypto.randomBytes(16).toString("hex");
  const draws = { "Math.random": Math.random(), randomBytes: bytes, UUID: crypto.randomUUID() };
  return { version: process.versions.node, draws };
}
)";

constexpr std::string_view kPythonInventory = R"(
import importlib.metadata, subprocess, sys

def run(inputs):
    packages = {}
    for found in importlib.metadata.distributions():  # In the order that imports search.
        packages.setdefault(found.metadata.get("Name"), found.metadata.get("Version"))
    packages.pop(None, None)
    query = "dpkg-query -Wf '${db:Status-Status} ${Package} ${Version}\\n' | grep ^installed"
    lines = subprocess.run(query, shell=True, capture_output=True, text=True).stdout.splitlines()
    return {
        "version": sys.version.split()[0],
        "packages": dict(sorted(packages.items())),
        "system": dict(line.split()[1:] for line in lines),
    }
)";

constexpr std::string_view kJavaScriptInventory = R"(
const fs = require("fs");

function main() {
  const list = (path) => (fs.existsSync(path) ? fs.readdirSync(path) : []);
  const packages = {};
  for (const entry of list("/node_modules")) {
    const scoped = entry.startsWith("@") && list(`/node_modules/${entry}`);
    for (const name of scoped ? scoped.map((name) => `${entry}/${name}`) : [entry]) {
      const manifest = `/node_modules/${name}/package.json`;
      if (fs.existsSync(manifest)) packages[name] = require(manifest).version;
    }
  }
  return { version: process.versions.node, packages };
}
)";

using Done = std::move_only_function<void(Result<Json>)>;

// With the default limits on time and size, which the operator's may be far below.
class Probe final : public Operation {
 public:
  Probe(RunBackend& backend, Language language, std::string_view code, Done done)
      : context_{.backend = backend},
        request_{.project{.name = ""}, .language = language, .code = std::string(code)},
        prepared_{.guest_inputs = request_.inputs},
        invocation_(context_, request_, prepared_, nullptr,
                    [done = std::move(done)](const Result<RunReport>& report, const auto&) mutable {
                      done(OutputsOf(report));
                    }) {}

 private:
  static Result<Json> OutputsOf(const Result<RunReport>& result) {
    const RunReport report = TRY(result);
    if (!report.outcome) return Fail(report.outcome.error().message + " " + report.stderr_text);
    return *report.outcome;
  }

  RunContext context_;
  RunRequest request_;
  PreparedRun prepared_;
  Invocation invocation_;
};

class Inventory final : public Operation {
 public:
  Inventory(const RunContext& context, Done done) : context_(context), done_(std::move(done)) {
    json_.BeginObject().Key("runtimes").BeginArray();
    for (const Language language : {Language::kJavaScript, Language::kPython}) {
      if (!context.missing_languages.contains(language)) left_.push_back(language);
    }
    AskNext();
  }

 private:
  void AskNext() {
    const bool is_python = left_.back() == Language::kPython;
    probe_ = std::make_unique<Probe>(context_.backend, left_.back(),
                                     is_python ? kPythonInventory : kJavaScriptInventory,
                                     std::bind_front(&Inventory::Note, this));
  }

  void Note(const Result<Json>& answer) {
    if (!answer) return std::exchange(done_, nullptr)(answer);
    const Json& found = *answer;
    json_.BeginObject().Member("language", NameOf(left_.back()));
    json_.Member("version", found["version"]).Member("packages", found["packages"]);
    if (const auto& allowed = context_.modules.For(left_.back()); !allowed.empty()) {
      json_.Key("allowed_modules").Array(allowed);
    }
    json_.EndObject();
    if (!found["system"].is(Json::Kind::kNull)) system_ = found["system"];
    left_.pop_back();
    if (!left_.empty()) return AskNext();
    json_.EndArray().Member("system_packages", system_).EndObject();
    std::exchange(done_, nullptr)(json_.TakeJson());
  }

  const RunContext& context_;
  Done done_;
  std::vector<Language> left_;
  JsonWriter json_;
  Json system_ = Json::FromTrustedText("{}");
  std::unique_ptr<Probe> probe_;
};

Result<Json> CheckOnce(EventLoop& loop, RunBackend& backend, Language language) {
  return Await<Json>(loop, [&](Done done) {
    return std::make_unique<Probe>(backend, language,
                                   language == Language::kPython ? kPythonCheck : kJavaScriptCheck,
                                   std::move(done));
  });
}

}  // namespace

std::unique_ptr<Operation> ListRuntimes(const RunContext& context, Done done) {
  return std::make_unique<Inventory>(context, std::move(done));
}

Result<std::string> SelfCheck(EventLoop& loop, RunBackend& backend, Language language,
                              bool may_fork) {
  const Json first = TRY(CheckOnce(loop, backend, language));
  if (!may_fork) return first["version"].String();
  const Json second = TRY(CheckOnce(loop, backend, language));
  for (auto sources = first["draws"].Items(); const auto source = sources.Next();) {
    if (source->value.text() == second["draws"][source->name].text()) {
      return Fail(fmt::format("two runs got the same value from {}", source->name));
    }
  }
  return first["version"].String();
}

}  // namespace sandlot
