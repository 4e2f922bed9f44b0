#include "run/metrics.h"

#include <fmt/core.h>

#include <algorithm>

namespace sandlot {
namespace {

std::string Heading(std::string_view name, std::string_view type, std::string_view help) {
  return fmt::format("# HELP sandlot_{0} {2}\n# TYPE sandlot_{0} {1}\n", name, type, help);
}

}  // namespace

void WriteMetric(std::string& text, std::string_view name, std::string_view help, double value) {
  text += Heading(name, name.ends_with("_total") ? "counter" : "gauge", help);
  text += fmt::format("sandlot_{} {}\n", name, value);
}

void RunMetrics::Histogram::Add(Seconds time) {
  ++counts.at(std::ranges::lower_bound(kBounds, time.count()) - kBounds.begin());
  sum += time;
}

void RunMetrics::Histogram::Write(std::string& text, std::string_view name,
                                  std::string_view help) const {
  text += Heading(name, "histogram", help);
  std::uint64_t total = 0;
  for (std::size_t i = 0; i < counts.size(); ++i) {
    text += fmt::format("sandlot_{}_bucket{{le=\"{}\"}} {}\n", name,
                        i < kBounds.size() ? fmt::format("{}", kBounds.at(i)) : "+Inf",
                        total += counts.at(i));
  }
  text += fmt::format("sandlot_{0}_sum {1}\nsandlot_{0}_count {2}\n", name, sum.count(), total);
}

void RunMetrics::Count(Language language, const RunReport& report, Seconds waited) {
  ++runs_[{NameOf(language), report.OutcomeName()}];
  duration_.Add(report.usage.wall);
  wait_.Add(waited);
  cpu_ += report.usage.cpu;
  if (report.network) network_bytes_ += report.network->bytes;
}

std::string RunMetrics::Text() const {
  std::string text = Heading("runs_total", "counter", "Finished runs.");
  for (const auto& [labels, count] : runs_) {
    text += fmt::format("sandlot_runs_total{{language=\"{}\",outcome=\"{}\"}} {}\n", labels.first,
                        labels.second, count);
  }
  duration_.Write(text, "run_duration_seconds", "Wall time in the sandbox.");
  wait_.Write(text, "run_wait_seconds", "Time in the queue.");
  WriteMetric(text, "run_cpu_seconds_total", "CPU time of all runs.", cpu_.count());
  WriteMetric(text, "run_network_bytes_total", "Traffic through the proxy.", network_bytes_);
  WriteMetric(text, "runs_refused_total", "Runs refused because a queue was full.", busy_);
  return text;
}

}  // namespace sandlot
