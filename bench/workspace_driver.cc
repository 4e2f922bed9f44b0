#include "workspace_driver.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/json_writer.h"
#include "measure.h"

namespace sandlot::bench {

Result<> CheckAnswer(const std::string& printed) {
  return printed == "42\n" ? Result<>() : Fail("wrong answer: " + printed);
}

Result<> Driver::Create() {
  const Json made = TRY(
      connection_.Post("/v1/workspaces", fmt::format(R"({{"app":"a","user":"{}"}})", ++count_)));
  route_ = "/v1/workspaces/" + made["id"].String();
  return Exec();
}

Result<> Driver::Exec() { return CheckAnswer(TRY(Run(kCommand))); }

Result<std::string> Driver::Run(std::string_view script) {
  const Json ran = TRY(connection_.Post(
      route_ + "/exec", JsonWriter().BeginObject().Member("command", script).EndObject().Take()));
  if (ran["exit_code"].text() != "0") return Fail("a command failed: " + ran["stderr"].String());
  return ran["stdout"].String();
}

Result<> Driver::Ask(ClientRequest request) {
  request.url.insert(0, route_);
  TRY(connection_.Fetch(std::move(request)));
  return {};
}

void PrintRatioHeader(std::string_view subject) {
  fmt::print("\n| {} | Median, ms | Against | Median, ms | Ratio |\n|---|--:|---|--:|--:|\n",
             subject);
}

Result<std::vector<Milliseconds>> Medians(const std::vector<Step>& steps, int turns) {
  std::vector<Sample> samples(steps.size());
  for (int turn = -1; turn < turns; ++turn) {
    for (std::size_t i = 0; i < steps.size(); ++i) {
      TRY(steps[i].before());
      std::this_thread::sleep_for(Milliseconds(30));
      const auto start = Clock::now();
      TRY(steps[i].timed());
      if (turn >= 0) samples[i].latencies.emplace_back(Clock::now() - start);
    }
  }
  std::vector<Milliseconds> medians;
  for (Sample& sample : samples) {
    std::ranges::sort(sample.latencies);
    medians.push_back(sample.Percentile(0.5));
  }
  return medians;
}

void PrintRatio(std::string_view what, Milliseconds ours, std::string_view against,
                Milliseconds theirs) {
  fmt::print("| {} | {:.2f} | {} | {:.2f} | {:#.3g}x |\n", what, ours.count(), against,
             theirs.count(), ours / theirs);
}

}  // namespace sandlot::bench
