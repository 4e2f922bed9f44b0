// The API of FastGPT's code sandbox; see docs/fastgpt.md.
#pragma once

#include "api/fastgpt/http_helper.h"
#include "api/platform/platform_door.h"

namespace sandlot {

inline constexpr MiB kFastGptRuntimeMemory{50};  // It adds this to its own setting.

// The settings in the section `fastgpt`.
struct FastGptOptions {
  FastGptOptions();

  Seconds timeout{60};
  MiB memory{256 + kFastGptRuntimeMemory.count};
  MiB request{8};
  MiB result{10};
  std::uint64_t pool_size = 0;  // These two are 0 for no limit.
  std::uint64_t queue_id_concurrency = 0;
  HttpHelperLimits http;
  ModulePolicy modules;
};

class FastGptApi {
 public:
  // Adds its routes, but for the next.
  FastGptApi(Router& router, RunService& runs, FastGptOptions options, PlatformKeys keys);

  HttpResponse Health() const;

 private:
  Handled Run(Language language, HttpRequest http, Respond respond);
  Json OptionsForRunner(Language language) const;
  HttpResponse Modules() const;

  RunService& runs_;
  FastGptOptions options_;
  PlatformKeys keys_;
  RunLimits limits_;
  Lines lines_;
  std::optional<HttpHelper> http_;
  std::array<Json, 2> runner_options_;  // These two by language.
  std::array<Lines::Tally, 2> tallies_;
};

}  // namespace sandlot
