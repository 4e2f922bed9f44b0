#include "providers.h"

#include <fmt/core.h>

#include "base/text.h"
#include "daemon.h"
#include "workspace_driver.h"

namespace sandlot::bench {
namespace {

using OwnCommand = std::function<Result<>()>;

// In the sandbox that the adapter has made.
Result<OwnCommand> CommandOfOpenSandbox(Connection& provider) {
  const Json listed = TRY(Json::Parse(TRY(provider.Get("/v1/sandboxes")), 8));
  const std::string id = listed["items"].Items().Next().value_or(JsonItem()).value["id"].String();
  return [&provider, id]() -> Result<> {
    const std::string events =
        TRY(provider.Fetch({.method = "POST",
                            .url = fmt::format("/sandboxes/{}/proxy/44772/command", id),
                            .body = fmt::format(R"({{"command":"{}"}})", kCommand)}));
    const bool is_right =
        events.contains(R"("text":"42")") && events.contains("execution_complete");
    return is_right ? Result<>() : Fail("wrong answer: " + events);
  };
}

// With bash, as a workspace's commands.
Result<OwnCommand> CommandOfDevbox(Connection& provider) {
  TRY(provider.Post("/api/v1/devbox", R"({"name":"own"})"));
  return [&provider]() -> Result<> {
    const Json ran = TRY(provider.Post(
        "/api/v1/devbox/own/exec", fmt::format(R"({{"command":["bash","-c","{}"]}})", kCommand)));
    return CheckAnswer(ran["data"]["stdout"].String());
  };
}

}  // namespace

Result<> MeasureProviders(const Options& options) {
  const auto provider = TRY(Daemon::Start(options.sandlot));
  const std::string url = fmt::format("http://127.0.0.1:{}", provider->port());
  Connection direct(provider->port());
  PrintRatioHeader("A command in a hosted workspace");
  for (const std::string name : {"opensandbox", "devbox"}) {
    const auto daemon =
        TRY(Daemon::Start(options.sandlot, {"SANDLOT_BACKEND=" + name, "SANDLOT_BACKEND_URL=" + url,
                                            fmt::format("SANDLOT_BACKEND_KEY={}", kApiKey),
                                            "SANDLOT_DEVBOX_GATEWAY_URL=" + url,
                                            "SANDLOT_DEVBOX_ACCEPT_UNENFORCED_NETWORK=public",
                                            "SANDLOT_JAIL_FIRST_HOST_ID=2000000000"}));
    Driver driver(daemon->port());
    TRY(driver.Create());
    const OwnCommand own =
        TRY(name == "devbox" ? CommandOfDevbox(direct) : CommandOfOpenSandbox(direct));
    const std::vector<Milliseconds> medians =
        TRY(Medians({{.timed = [&] { return driver.Exec(); }}, {.timed = own}},
                    static_cast<int>(std::ceil(options.seconds * 10))));
    PrintRatio(name, medians[0], "the provider's own API", medians[1]);
  }
  return {};
}

}  // namespace sandlot::bench
