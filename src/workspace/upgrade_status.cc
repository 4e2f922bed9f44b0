#include "workspace/upgrade_status.h"

#include "base/json_writer.h"
#include "base/text.h"
#include "workspace/settings.h"

namespace sandlot {
namespace {

constexpr std::size_t kMostFailuresShown = 100;

Json Summarize(const Result<std::string>& image, const std::string& backend,
               const std::vector<WorkspaceRecord>& records) {
  std::map<std::string_view, std::uint64_t> counts{
      {"current", 0}, {"pending", 0}, {"upgrading", 0}, {"failed", 0}};
  JsonWriter json;
  json.BeginObject().Key("failures").BeginArray();
  for (const WorkspaceRecord& record : records) {
    const FailedUpgrade& failure = record.failed_upgrade;
    const std::string own = AsciiLower(record.settings["backend"].String());
    const Footing target{image.value_or(""), own.empty() ? backend : own};
    // An archive is restored onto whatever image is wanted by then.
    const bool has_no_disk =
        record.state == WorkspaceState::kArchived || record.state == WorkspaceState::kMerged;
    if (record.ShownState() == "upgrading") {
      ++counts["upgrading"];
    } else if (has_no_disk || target == record.footing()) {
      ++counts["current"];
    } else if (failure.message.empty() || failure.target.image != target.image) {
      ++counts["pending"];
    } else if (++counts["failed"] <= kMostFailuresShown) {
      json.BeginObject().Member("id", record.id).Member("message", failure.message).EndObject();
    }
  }
  std::string_view status = "current";
  for (const std::string_view worse : {"pending", "failed", "upgrading"})
    status = counts[worse] > 0 ? worse : status;
  json.EndArray().Member("status", image ? status : "failed");
  image ? json.Member("image", *image)
        : json.Member("image", Json()).Member("error", ToUtf8(image.error().message));
  for (const auto& [name, count] : counts) json.Member(name, count);
  return json.EndObject().TakeJson();
}

}  // namespace

Result<std::unique_ptr<Operation>> FindUpgradeStatus(const WorkspaceContext& context,
                                                     const WorkspaceIdentity& which,
                                                     Done<Json> done) {
  Json settings = TRY(context.reader.SettingsOfApp(which.project, which.app));
  std::vector<WorkspaceRecord> of_skill;
  if (which.is_of_skill()) of_skill = TRY(context.reader.WithIdentity(which));
  if (!of_skill.empty()) settings = of_skill[0].settings;
  const std::string backend = TRY(ResolveSettings(context.options, settings, Json())).backend;
  const auto survey = [records = context.records, which, backend,
                       of_skill](const Result<std::string>& image) -> Result<Json> {
    if (which.is_of_skill()) return Summarize(image, backend, of_skill);
    std::vector<WorkspaceRecord> followers = TRY(records.Survey(which));
    std::erase_if(followers, [](const WorkspaceRecord& record) {
      return !record.settings["image"].String().empty();
    });
    return Summarize(image, backend, followers);
  };
  auto finding = std::make_unique<Staged>();
  finding->stage =
      TRY(context.Backend(backend))
          ->FindImage(settings["image"].String(), [&context, &stage = finding->stage, survey,
                                                   done = std::move(done)](
                                                      Result<std::string> image) mutable {
            stage = context.workers.Run(std::bind_front(survey, std::move(image)), std::move(done));
          });
  return finding;
}

}  // namespace sandlot
