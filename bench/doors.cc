#include "doors.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/crypto.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "connection.h"
#include "daemon.h"

namespace sandlot::bench {
namespace {

struct DoorCase {
  std::string name;
  std::size_t connections = 0;
  std::string path;
  std::function<std::string(long number)> body;
  std::function<std::string(long number)> expected;  // Somewhere in the reply.
};

auto Unvarying(std::string text) {
  return [text = std::move(text)](long) { return text; };
}

DoorCase NativeCase(bool is_python) {
  JsonWriter body;
  body.BeginObject().Member("language", is_python ? "python" : "javascript");
  body.Member("code", is_python ? "def run(inputs):\n    return {'n': 1 + 1}"
                                : "async function main() { return { n: 1 + 1 }; }");
  return {.connections = 50,
          .path = "/v1/runs",
          .body = Unvarying(body.EndObject().Take()),
          .expected = Unvarying(R"("outputs":{"n":2})")};
}

DoorCase FastGptCase(bool is_python, std::string_view name, std::size_t connections,
                     std::string_view statements, std::string_view result) {
  JsonWriter body;
  body.BeginObject().Member("code",
                            is_python ? fmt::format("def main(variables):\n    {}",
                                                    ReplaceAll(statements, "\n", "\n    "))
                                      : fmt::format("async function main() {{ {} }}", statements));
  body.Key("variables").BeginObject().EndObject();
  return {
      .name = fmt::format("FastGPT, {}, {}", name, is_python ? "Python" : "JavaScript"),
      .connections = connections,
      .path = is_python ? "/sandbox/python" : "/sandbox/js",
      .body = Unvarying(body.EndObject().Take()),
      .expected = Unvarying(fmt::format(R"({{"success":true,"data":{{"codeReturn":{},)", result))};
}

// As Dify wraps a node's code: the inputs go in as Base64 for INPUTS, and the result is printed.
DoorCase DifyCase(std::string_view name, const char* language, const char* script,
                  const char* printed) {
  const auto body = [language, script](long number) {
    JsonWriter json;
    json.BeginObject()
        .Member("language", language)
        .Member("preload", "")
        .Member("enable_network", true);
    return json
        .Member("code", ReplaceAll(script, "INPUTS", Base64(fmt::format(R"({{"n": {}}})", number))))
        .EndObject()
        .Take();
  };
  const auto expected = [printed](long number) {
    const std::string result = ReplaceAll(printed, "#", std::to_string(number + 1));
    return std::string(Json::FromString("<<RESULT>>" + result + "<<RESULT>>\n").text());
  };
  return {.name = fmt::format("Dify, {}", name),
          .connections = 50,
          .path = "/v1/sandbox/run",
          .body = body,
          .expected = expected};
}

constexpr const char* kDifyPython = R"(def main(n):
    return {"n": n + 1}

import json
from base64 import b64decode
given = json.loads(b64decode("INPUTS").decode("utf-8"))
print(f"<<RESULT>>{json.dumps(main(**given), indent=4)}<<RESULT>>")
)";

constexpr const char* kDifyNode = R"(function main({ n }) { return { n: n + 1 }; }

var given = JSON.parse(Buffer.from("INPUTS", "base64").toString("utf-8"));
console.log(`<<RESULT>>${JSON.stringify(main(given))}<<RESULT>>`);
)";

constexpr const char* kDifyTemplate = R"(import jinja2, json
from base64 import b64decode
from jinja2.sandbox import SandboxedEnvironment
given = json.loads(b64decode("INPUTS").decode("utf-8"))
text = SandboxedEnvironment().from_string("Next: {{ n + 1 }}").render(**given)
print(f"<<RESULT>>{text}<<RESULT>>")
)";

Result<Sample> Drive(const Daemon& daemon, const DoorCase& door, std::size_t connections,
                     Seconds duration, Seconds pause = {}) {
  const auto make = [&]() -> Client {
    return [&door,
            connection = std::make_shared<Connection>(daemon.port())](long number) -> Result<> {
      const std::string reply = TRY(
          connection->Fetch({.method = "POST",
                             .url = door.path,
                             .headers{{"X-Api-Key", kApiKey}, {"Content-Type", "application/json"}},
                             .body = door.body(number)}));
      return reply.contains(door.expected(number)) ? Result<>() : Fail("a wrong reply: " + reply);
    };
  };
  return Measure(Clients(connections, make), duration, pause);
}

// In turns, since a shared machine's speed drifts by more than the difference that is looked for.
Result<> CompareWithNative(const Options& options, const Daemon& daemon, const DoorCase& door,
                           bool is_python) {
  const std::size_t turns = options.Scaled(5);
  const std::size_t connections = options.Scaled(door.connections);
  const Seconds turn(options.seconds / static_cast<double>(turns));
  TRY(Drive(daemon, door, connections, turn));
  double own = 0;
  double native = 0;
  for (std::size_t i = 0; i < turns; ++i) {
    native += TRY(Drive(daemon, NativeCase(is_python), connections, turn)).Rate();
    own += TRY(Drive(daemon, door, connections, turn)).Rate();
  }
  const Sample idle = TRY(Drive(daemon, door, 1, turn, Milliseconds(30)));
  fmt::print("| {} | {} | {:.0f} | {:.2f}x | {:.1f} |\n", door.name, connections,
             own / static_cast<double>(turns), own / native, idle.Percentile(0.5).count());
  return {};
}

Result<> MeasureAlone(const Options& options, const Daemon& daemon, const DoorCase& door) {
  const std::size_t connections = options.Scaled(door.connections);
  const Sample idle = TRY(Drive(daemon, door, 1, Seconds(options.seconds / 5)));
  const Sample busy = TRY(Drive(daemon, door, connections, Seconds(options.seconds)));
  fmt::print("| {} | {} | {:.1f} | | {:.0f} |\n", door.name, connections, busy.Rate(),
             idle.Percentile(0.5).count());
  return {};
}

}  // namespace

Result<> MeasureDoors(const Options& options) {
  // With the network on, as `--as` has it. Nothing here uses it.
  const auto daemon =
      TRY(Daemon::Start(options.sandlot, {"SANDLOT_NETWORK_ENABLED=true",
                                          "SANDLOT_RUNS_WARM=python-data python-jinja"}));
  TRY(daemon->AwaitLog("python-jinja"));
  fmt::print(
      "\n| Case | Connections | Runs/s | Against the native API | Alone, ms "
      "|\n|---|--:|--:|--:|--:|\n");
  for (const auto& [door, is_python] :
       {std::pair{FastGptCase(false, "trivial", 50, "return 1 + 1;", "2"), false},
        {FastGptCase(true, "trivial", 50, "return 1 + 1", "2"), true},
        {DifyCase("JavaScript", "nodejs", kDifyNode, R"({"n":#})"), false},
        {DifyCase("Python", "python3", kDifyPython, "{\n    \"n\": #\n}"), true},
        {DifyCase("Jinja2", "python3", kDifyTemplate, "Next: #"), true}}) {
    if (door.name.contains(options.only)) TRY(CompareWithNative(options, *daemon, door, is_python));
  }
  for (const DoorCase& door :
       {FastGptCase(false, "waiting", 50, "await delay(500); return 'done';", R"("done")"),
        FastGptCase(true, "waiting", 50, "time.sleep(0.5)\nreturn 'done'", R"("done")"),
        FastGptCase(false, "CPU", 10,
                    "let sum = 0; for (let i = 0; i < 5e7; i++) sum += Math.sqrt(i); return "
                    "Math.round(sum / 1e6);",
                    "235702"),
        FastGptCase(true, "CPU", 10,
                    "total = 0\nfor i in range(5_000_000): total += math.sqrt(i)\nreturn "
                    "round(total / 1e6)",
                    "7454"),
        FastGptCase(false, "memory", 10,
                    "return new Array(5e6).fill(0).map((_, i) => i * i).length;", "5000000"),
        FastGptCase(true, "memory", 10, "return len([i * i for i in range(2_000_000)])",
                    "2000000")}) {
    if (door.name.contains(options.only)) TRY(MeasureAlone(options, *daemon, door));
  }
  return {};
}

}  // namespace sandlot::bench
