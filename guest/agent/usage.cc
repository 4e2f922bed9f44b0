#include "agent/usage.h"

#include <thread>

#include "agent/process_tree.h"
#include "base/files.h"
#include "base/json_writer.h"

namespace sandlot::agent {
namespace {

struct Sample {
  double ticks = 0;
  std::uint64_t pages = 0;
};

Sample TakeSample() {
  Sample sample;
  ForEachProcess([&](pid_t pid, const std::vector<std::string_view>& status) {
    const std::string statm = ReadFile("/proc/" + std::to_string(pid) + "/statm").value_or("");
    const auto sizes = Split(statm, ' ');
    if (status.size() < 15 || sizes.size() < 3) return;
    const auto number = [](std::string_view text) {
      return ParseNumber<std::uint64_t>(text).value_or(0);
    };
    // Its own time, and that of the children that it has waited for.
    for (const std::size_t i : {11, 12, 13, 14})
      sample.ticks += static_cast<double>(number(status[i]));
    sample.pages += number(sizes[1]) - std::min(number(sizes[1]), number(sizes[2]));
  });
  return sample;
}

}  // namespace

Result<Json> MeasureUsage(const FileRequest& /*request*/) {
  const Clock::time_point start = Clock::now();
  const Sample before = TakeSample();
  std::this_thread::sleep_for(Milliseconds(100));
  const Sample after = TakeSample();
  const Seconds tick(1 / static_cast<double>(::sysconf(_SC_CLK_TCK)));
  const Seconds used = std::max(after.ticks - before.ticks, 0.0) * tick;
  JsonWriter json;
  json.BeginObject().Member("cpu_cores", used / (Clock::now() - start));
  json.Member("cpu_ms", static_cast<std::uint64_t>(Milliseconds(after.ticks * tick).count()));
  return json.Member("memory_bytes", after.pages * ::getpagesize()).EndObject().TakeJson();
}

}  // namespace sandlot::agent
