#include "workspace/installed_skills.h"

#include "base/json_writer.h"

namespace sandlot {

Json InstalledSkills(const WorkspaceRecord& record) {
  JsonWriter json;
  json.BeginArray();
  for (auto packages = record.skills.Items(); auto installed = packages.Next();) {
    const Json& package = installed->value;
    if (!package["error"].is(Json::Kind::kNull)) continue;
    for (auto skills = package["skills"].Items(); auto skill = skills.Next();) {
      json.BeginObject()
          .Member("name", skill->value["name"])
          .Member("description", skill->value["description"]);
      json.Member("path", package["path"].String() + "/" + skill->value["path"].String());
      json.Member("package", package["package"]).Member("version", package["version"]).EndObject();
    }
  }
  return json.EndArray().TakeJson();
}

}  // namespace sandlot
