#include "run/self_check.h"

#include <fmt/core.h>

namespace sandlot {
namespace {

constexpr std::string_view kPython = R"(
import _thread, os, sys

def run(inputs):
    done = _thread.allocate_lock()
    done.acquire()
    _thread.start_new_thread(done.release, ())
    done.acquire()
    assert os.system("true") == 0
    return {"version": sys.version.split()[0], "draws": {"urandom": os.urandom(16).hex()}}
)";

constexpr std::string_view kJavaScript = R"(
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

Result<Json> RunOnce(RunService& service, Language language) {
  const RunReport report = TRY(service.RunAndWait(
      {.language = language,
       .code = std::string(language == Language::kPython ? kPython : kJavaScript)}));
  if (!report.outcome) return Fail(report.outcome.error().message + " " + report.stderr_text);
  return *report.outcome;
}

}  // namespace

Result<std::string> SelfCheck(RunService& service, Language language) {
  const Json first = TRY(RunOnce(service, language));
  const Json second = TRY(RunOnce(service, language));
  for (auto sources = first["draws"].Items(); const auto source = sources.Next();) {
    if (source->value.text() == second["draws"][source->name].text()) {
      return Fail(fmt::format("two runs got the same value from {}", source->name));
    }
  }
  return first["version"].String();
}

}  // namespace sandlot
