// The fuzz targets without libFuzzer: their seeds, and the same few thousand changes to those.

#include "fuzz/fuzz.h"

#include <gtest/gtest.h>

#include <csignal>
#include <random>

#include "base/log.h"

namespace sandlot::fuzz {
namespace {

// Puts a stretch of some seed, or any byte, in the place of a few bytes.
std::string Mutant(const std::vector<std::string>& seeds, std::mt19937& random) {
  std::string input = seeds[random() % seeds.size()];
  for (auto changes = 1 + (random() % 3); changes > 0; --changes) {
    const std::string& donor = seeds[random() % seeds.size()];
    const std::size_t from = random() % donor.size();
    std::string fresh = donor.substr(from, random() % 8);
    if (random() % 3 == 0) fresh = {static_cast<char>(random())};
    const std::size_t at = random() % (input.size() + 1);
    input.replace(at, random() % 2 == 0 ? fresh.size() : random() % 4, fresh);
  }
  return input;
}

bool IsTaken(const Check& check, const std::string& input) {
  try {
    return check.run(input);
  } catch (const std::exception& error) {
    ADD_FAILURE() << check.name << ": " << error.what() << " for " << testing::PrintToString(input);
    return false;
  }
}

class Fuzz : public testing::TestWithParam<std::string_view> {};

TEST_P(Fuzz, HoldsForItsSeedsAndTheirMutants) {
  SetLogLevel(LogLevel::kError);
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  for (const Check& check : Targets().at(GetParam())) {
    EXPECT_TRUE(IsTaken(check, check.seeds.front())) << check.name;
    for (const std::string& seed : check.seeds) IsTaken(check, seed);
    std::mt19937 random(1);
    for (int round = 0; round < 300 && !HasFailure(); ++round)
      IsTaken(check, Mutant(check.seeds, random));
  }
}

INSTANTIATE_TEST_SUITE_P(Targets, Fuzz,
                         testing::Values("archive", "channel", "json", "multipart", "proxy",
                                         "range", "signature", "templates", "tokens"),
                         [](const auto& target) { return std::string(target.param); });

}  // namespace
}  // namespace sandlot::fuzz
