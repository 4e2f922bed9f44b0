// What the doors for other products have in common: their keys, limits and lines.
#pragma once

#include "http/router.h"
#include "run/run_service.h"

namespace sandlot {

struct PlatformKeys {
  std::string api;       // The operator's.
  std::string own;       // That product's setting, or empty. It opens this door and no other.
  bool is_open = false;  // Any other caller then gets the default project.
};

// Fills in the request's caller, a Project.
Result<> Admit(const Storage& storage, const PlatformKeys& keys, std::string_view key,
               HttpRequest& request);

// JSON as those products nest it, and as leniently as they read text.
inline constexpr std::size_t kPlatformDepth = 1000;
Result<Json> ParsePlatformJson(std::string text);

struct PlatformLimits {
  std::string_view section;
  Seconds timeout;
  MiB memory;
  MiB result;
};

// The service's own limits, but for those given and what must go with them.
RunLimits LimitsFor(const RunService& runs, const PlatformLimits& own);

// Runs that wait for each other, in the order of their arrival, before they ask for a sandbox.
class Lines {
 public:
  struct Line {
    std::string name;
    std::uint64_t at_once = 0;  // 0 for no line at all.
  };

  struct Tally {
    std::uint64_t waiting = 0;
    std::uint64_t running = 0;
  };

  explicit Lines(RunService& runs);

  // It passes each of `lines` in turn. `tally` must outlive the operation.
  Handled Submit(RunRequest request, std::vector<Line> lines, Tally& tally, RunService::Done done);

 private:
  class Passage;

  RunService& runs_;
  Admission places_;
};

}  // namespace sandlot
