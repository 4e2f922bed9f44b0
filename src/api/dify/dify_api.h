// The API of Dify's sandbox; see docs/dify.md.
#pragma once

#include "api/platform/platform_door.h"

namespace sandlot {

// The settings in the section `dify`.
struct DifyOptions {
  Seconds timeout{15};
  MiB memory{2048};
  MiB request{64};
  MiB result{64};
  std::uint64_t workers = 0;  // These two are 0 for no limit.
  std::uint64_t requests = 0;
  bool preload = false;
};

// The operator's Python packages, which are installed at start-up and at no other time.
struct DifyPackages {
  std::vector<std::string> requirements;
  std::function<Result<>()> check;  // Says why those that are wanted now are not all there.
};

class DifyApi {
 public:
  // Adds its routes, but for the next.
  DifyApi(Router& router, RunService& runs, const DifyOptions& options, PlatformKeys keys,
          DifyPackages packages);

  static HttpResponse Health() { return {.body = R"("ok")"}; }

 private:
  Handled Run(HttpRequest http, Respond respond);
  HttpResponse Dependencies(bool is_refresh) const;
  HttpResponse Update() const;

  RunService& runs_;
  DifyOptions options_;
  PlatformKeys keys_;
  DifyPackages packages_;
  RunLimits limits_;
  Lines lines_;
  Lines::Tally tally_;
};

}  // namespace sandlot
