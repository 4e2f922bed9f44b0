#include "measure.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>

#include "base/files.h"
#include "base/text.h"

namespace sandlot::bench {
namespace {

std::atomic<long> next_number = 0;

Seconds BusyTime() {
  const std::string stat = ReadFile("/proc/stat").value_or("");
  const auto fields = Split(Split(stat, '\n').at(0), ' ');
  double ticks = 0;
  // user, nice, system, irq and softirq
  for (const int field : {1, 2, 3, 6, 7})
    ticks += ParseNumber<double>(fields.at(field)).value_or(0);
  return Seconds(ticks / static_cast<double>(::sysconf(_SC_CLK_TCK)));
}

Result<std::vector<Milliseconds>> Loop(const Client& client, Seconds duration, Seconds pause) {
  std::vector<Milliseconds> latencies;
  for (const auto start = Clock::now(); latencies.empty() || Clock::now() - start < duration;) {
    std::this_thread::sleep_for(pause);
    const auto sent = Clock::now();
    TRY(client(next_number++));
    latencies.emplace_back(Clock::now() - sent);
  }
  return latencies;
}

}  // namespace

std::vector<Client> Clients(std::size_t count, const std::function<Client()>& make) {
  std::vector<Client> clients(count);
  std::ranges::generate(clients, make);
  return clients;
}

Milliseconds Sample::Percentile(double fraction) const {
  return latencies.at(static_cast<std::size_t>(fraction * static_cast<double>(latencies.size())));
}

Sample& Sample::operator+=(const Sample& more) {
  latencies.insert(latencies.end(), more.latencies.begin(), more.latencies.end());
  std::ranges::sort(latencies);
  elapsed += more.elapsed;
  cpu += more.cpu;
  return *this;
}

Result<Sample> Measure(const std::vector<Client>& clients, Seconds duration, Seconds pause) {
  const Seconds busy_before = BusyTime();
  const auto start = Clock::now();
  std::vector<std::future<Result<std::vector<Milliseconds>>>> loops;
  loops.reserve(clients.size());
  for (const Client& client : clients) {
    loops.push_back(std::async(std::launch::async, Loop, std::cref(client), duration, pause));
  }
  Sample sample;
  for (auto& loop : loops) {
    const auto latencies = loop.get();
    if (!latencies) return std::unexpected(latencies.error());
    sample.latencies.insert(sample.latencies.end(), latencies->begin(), latencies->end());
  }
  sample.elapsed = Clock::now() - start;
  sample.cpu = BusyTime() - busy_before;
  std::ranges::sort(sample.latencies);
  return sample;
}

}  // namespace sandlot::bench
