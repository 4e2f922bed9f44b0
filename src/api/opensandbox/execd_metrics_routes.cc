#include <algorithm>
#include <cmath>

#include "api/opensandbox/command_events.h"
#include "api/opensandbox/sandbox_door.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "workspace/transfers.h"
#include "workspace/usage.h"

namespace sandlot {
namespace {

constexpr Seconds kWatchPause{0.9};  // Measuring takes the rest of a second.

// The totals are the sandbox's limits, and not the host's.
Handled Measure(SandboxDoor& door, const Project& project, const std::string& id,
                Done<std::string> done) {
  const WorkspaceRecord record = TRY(door.workspaces().Get(project, id));
  if (record.state == WorkspaceState::kPaused)
    return Fail("the sandbox is paused", ErrorKind::kConflict);
  const WorkspaceLimits limits = TRY(LimitsOf(door.workspaces().context(), record));
  return AwaitResult(
      TRY(door.workspaces().Call(project, id, Json::FromTrustedText(R"({"call":"usage"})"))),
      [limits, done = std::move(done)](const Result<Json>& usage) mutable {
        if (!usage) return done(std::unexpected(usage.error()));
        const auto share = [&usage](std::string_view name, double whole) {
          return std::clamp(ParseNumber<double>((*usage)[name].text()).value_or(0) / whole, 0.0,
                            1.0);
        };
        const auto total = static_cast<double>(limits.memory.count);
        JsonWriter json;
        json.BeginObject().Member("cpu_count", limits.cpu_cores);
        json.Member("cpu_used_pct", 100 * share("cpu_cores", limits.cpu_cores));
        json.Member("mem_total_mib", total);
        json.Member("mem_used_mib",
                    total * share("memory_bytes", static_cast<double>(limits.memory.bytes())));
        done(json.Member("timestamp", UnixMilliseconds()).EndObject().Take());
      });
}

Handled GetMetrics(SandboxDoor& door, const HttpRequest& request, Respond respond) {
  return Measure(door, SandboxCaller(request), request.captures[0],
                 [respond = std::move(respond)](Result<std::string> json) mutable {
                   if (!json) return respond(std::unexpected(json.error()));
                   respond(HttpResponse{.body = *std::move(json)});
                 });
}

// It ends when the sandbox is paused or gone.
class MetricsWatch final : public Operation {
 public:
  MetricsWatch(SandboxDoor& door, const HttpRequest& request)
      : door_(door),
        project_(SandboxCaller(request)),
        id_(request.captures[0]),
        pause_(door.loop()) {
    body->is_endless = true;
    Next();
  }

  std::shared_ptr<LiveBody> body = std::make_shared<LiveBody>();

 private:
  void Next() {
    Handled started = Measure(door_, project_, id_, [this](const Result<std::string>& json) {
      if (!json) return body->Append({}, /*is_last=*/true);
      if (!body->is_full()) body->Append(*json + "\n");
      pause_.Start(kWatchPause, [this] { Next(); });
    });
    if (!started) return body->Append({}, /*is_last=*/true);
    measuring_ = *std::move(started);
  }

  SandboxDoor& door_;
  Project project_;
  std::string id_;
  Timer pause_;
  std::unique_ptr<Operation> measuring_;
};

Handled WatchMetrics(SandboxDoor& door, const HttpRequest& request, Respond respond) {
  auto watch = std::make_unique<MetricsWatch>(door, request);
  respond(EventsResponse(watch->body));
  return watch;
}

}  // namespace

void AddExecdMetricsRoutes(SandboxDoor& door) {
  door.AddExecd("GET", "/metrics", GetMetrics);
  door.AddExecd("GET", "/metrics/watch", WatchMetrics);
}

}  // namespace sandlot
