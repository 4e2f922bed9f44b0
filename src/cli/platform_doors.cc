#include "cli/platform_doors.h"

#include <fmt/core.h>

#include "base/log.h"
#include "cli/foreign_values.h"
#include "cli/platform_settings.h"

namespace sandlot {
namespace {

PlatformKeys KeysOfDoor(std::string_view name, const Platform& platform,
                        const std::string& api_key) {
  if (platform.name != name) return {.api = api_key};
  return {.api = api_key, .own = platform.key, .is_open = platform.is_open};
}

Result<> CheckRequirements(const Platform& platform, const std::string& packages_error) {
  if (!packages_error.empty()) return Fail(packages_error);
  if (platform.name != "dify" ||
      TRY(ReadRequirements(kDifyRequirements)).packages == platform.requirements)
    return {};
  return Fail(fmt::format("{} has changed; restart the service to install it", kDifyRequirements));
}

}  // namespace

Result<> CheckPlatform(const Settings& settings, const Listener& listener) {
  const Platform& platform = settings.platform;
  if (platform.name.empty()) return {};
  const bool is_loopback =
      InternalKind(Address::Parse(listener.numeric_host).value_or(Address())) == "loopback";
  if (platform.is_open && !is_loopback && !settings.open_without_key) {
    return Fail(
        fmt::format("with no key, anyone who can reach {} could run code; set {}, or listen on "
                    "loopback, or set server.open_without_key = true",
                    listener.address, platform.name == "dify" ? "API_KEY" : "SANDBOX_TOKEN"));
  }
  Log(platform.is_open ? LogLevel::kWarning : LogLevel::kInfo, "platform")
      .With("name", platform.name)
      .With("needs_key", !platform.is_open)
      .With("leave_unknown_names_to_proxy", settings.network.leave_unknown_names_to_proxy)
      .With("ignored", JsonWriter().Array(platform.ignored).TakeJson());
  return {};
}

PlatformDoors::PlatformDoors(Router& router, RunService& runs, const Engine& engine,
                             const Settings& settings, const ServedImage& image,
                             const std::string& api_key)
    : fastgpt_(router, runs, settings.fastgpt, KeysOfDoor("fastgpt", settings.platform, api_key)),
      dify_(router, runs, settings.dify, KeysOfDoor("dify", settings.platform, api_key),
            {.requirements = settings.packages.pip,
             .check = std::bind_front(CheckRequirements, settings.platform, image.packages_error)}),
      functions_(runs.loop(), runs.storage(), engine.code_folders(), settings.lambda.unpacked),
      lambda_(router, runs.storage(), api_key) {
  AddFunctionRoutes(lambda_, functions_);
  AddInvokeRoute(lambda_, functions_, runs, settings.lambda);
  AddIamRoute(lambda_);
  const auto health = [this, name = settings.platform.name] {
    if (name == "fastgpt") return fastgpt_.Health();
    return name == "dify" ? DifyApi::Health() : HttpResponse{.body = R"({"status":"ok"})"};
  };
  router.Add({.method = "GET", .path = "/health", .handle = Always(health)});
}

}  // namespace sandlot
