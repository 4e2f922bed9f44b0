#include "api/native/openapi.h"

#include <yaml-cpp/yaml.h>

#include "base/embedded_file.h"
#include "base/json_writer.h"
#include "base/text.h"

namespace sandlot {

std::vector<EmbeddedFile> OpenApiFiles();

namespace {

struct YamlEntry {
  std::string key;
  YAML::Node value;
  bool is_optional = false;  // Its key ended in "?".
};

// With those of the maps that "<<" merges in, which yaml-cpp leaves to its caller.
std::vector<YamlEntry> EntriesOf(const YAML::Node& map) {
  std::vector<YamlEntry> entries;
  for (const auto& entry : map) {
    std::string key = map.IsMap() ? entry.first.Scalar() : "<<";
    const YAML::Node value = map.IsMap() ? entry.second : YAML::Node(entry);
    if (key == "<<") {
      for (const YamlEntry& merged : EntriesOf(value)) entries.push_back(merged);
      continue;
    }
    const bool is_optional = key.ends_with('?');
    if (is_optional) key.pop_back();
    entries.push_back({std::move(key), value, is_optional});
  }
  return entries;
}

// yaml-cpp tags a quoted scalar "!", and a plain one "?".
bool IsShorthand(const YAML::Node& node) {
  return node.IsScalar() && node.Tag().starts_with('!') && node.Tag() != "!";
}

class OpenApiWriter {
 public:
  std::string Document(const YAML::Node& head, const std::vector<YAML::Node>& parts) {
    json_.BeginObject().Member("openapi", head["openapi"].Scalar());
    json_.Key("info").BeginObject().Member("version", SANDLOT_VERSION);
    Entries(head["info"]).EndObject();
    for (const char* key : {"servers", "security"}) Member(key, head[key]);
    json_.Key("tags").BeginArray();
    for (const YAML::Node& part : parts) {
      if (part["tag"]) Value(part["tag"]);
    }
    json_.EndArray().Key("paths").BeginObject();
    for (const YAML::Node& part : parts) {
      for (const YamlEntry& path : EntriesOf(part["paths"])) Path(path, part["tag"]["name"]);
    }
    json_.EndObject().Key("components").BeginObject();
    for (const char* section : {"securitySchemes", "parameters", "responses", "schemas"}) {
      json_.Key(section).BeginObject();
      for (const YAML::Node& part : parts) Entries(part["components"][section]);
      json_.EndObject();
    }
    return json_.EndObject().EndObject().Take();
  }

 private:
  void Member(std::string_view key, const YAML::Node& value) {
    json_.Key(key);
    Value(value);
  }

  void Value(const YAML::Node& node) {
    if (node.IsMap()) {
      json_.BeginObject();
      Entries(node).EndObject();
    } else if (node.IsSequence()) {
      json_.BeginArray();
      for (const YAML::Node& item : node) Value(item);
      json_.EndArray();
    } else if (IsShorthand(node)) {
      Schema(node.Tag().substr(1), node.Scalar());
    } else if (node.IsNull()) {
      json_.Value(Json());
    } else if (const Result<Json> literal = Json::Parse(node.Scalar(), 1);
               literal && node.Tag() == "?") {
      json_.Value(*literal);
    } else {
      json_.Value(node.Scalar());
    }
  }

  JsonWriter& Entries(const YAML::Node& map) {
    for (const YamlEntry& entry : EntriesOf(map)) {
      entry.key == "members" ? Members(entry.value) : Member(entry.key, entry.value);
    }
    return json_;
  }

  void Members(const YAML::Node& map) {
    std::vector<std::string> required;
    json_.Member("type", "object").Key("properties").BeginObject();
    for (const YamlEntry& member : EntriesOf(map)) {
      Member(member.key, member.value);
      if (!member.is_optional) required.push_back(member.key);
    }
    json_.EndObject();
    if (!required.empty()) json_.Key("required").Array(required);
  }

  void Schema(std::string_view type, std::string_view description = "") {
    const std::string_view kind = type.substr(0, type.find('/'));
    const std::string_view inner = type.substr(std::min(kind.size() + 1, type.size()));
    json_.BeginObject();
    if (kind == "list" || kind == "map") {
      json_.Member("type", kind == "list" ? "array" : "object");
      json_.Key(kind == "list" ? "items" : "additionalProperties");
      Schema(inner);
    } else if (kind == "maybe") {
      json_.Key("anyOf").BeginArray();
      Schema(inner);
      Schema("null");
      json_.EndArray();
    } else if (kind == "time") {
      json_.Member("type", "string").Member("format", "date-time");
    } else if (kind == "bytes") {
      json_.Member("type", "string").Member("format", "binary");
    } else if (AsciiLower(kind) != kind) {
      json_.Member("$ref", "#/components/schemas/" + std::string(kind));
    } else if (kind != "any") {
      json_.Member("type", kind);
    }
    if (!description.empty()) json_.Member("description", description);
    json_.EndObject();
  }

  void Reference(std::string_view section, std::string_view name) {
    const std::string target = "#/components/" + std::string(section) + "/" + std::string(name);
    json_.BeginObject().Member("$ref", target).EndObject();
  }

  void Path(const YamlEntry& path, const YAML::Node& tag) {
    json_.Key(path.key).BeginObject();
    if (path.key.contains('{')) {
      json_.Key("parameters").BeginArray();
      for (const std::string_view segment : Split(path.key, '/')) {
        if (segment.starts_with('{'))
          Reference("parameters", segment.substr(1, segment.size() - 2));
      }
      json_.EndArray();
    }
    for (const YamlEntry& method : EntriesOf(path.value)) {
      json_.Key(method.key).BeginObject().Key("tags").BeginArray().Value(tag.Scalar()).EndArray();
      for (const YamlEntry& entry : EntriesOf(method.value)) OfOperation(entry);
      json_.EndObject();
    }
    json_.EndObject();
  }

  void OfOperation(const YamlEntry& entry) {
    json_.Key(entry.key);
    if (entry.key == "parameters") {
      json_.BeginArray();
      for (const YamlEntry& parameter : EntriesOf(entry.value)) Parameter(parameter);
      json_.EndArray();
    } else if (entry.key == "requestBody") {
      json_.BeginObject().Member("required", !entry.is_optional);
      Body(entry.value).EndObject();
    } else if (entry.key == "responses") {
      json_.BeginObject();
      for (const YamlEntry& response : EntriesOf(entry.value)) Response(response);
      json_.EndObject();
    } else {
      Value(entry.value);
    }
  }

  void Parameter(const YamlEntry& entry) {
    const std::vector<std::string_view> words = Split(entry.key, ' ');
    json_.BeginObject().Member("name", words.back()).Member("in", words.front());
    json_.Member("required", !entry.is_optional);
    if (IsShorthand(entry.value)) {
      if (!entry.value.Scalar().empty()) json_.Member("description", entry.value.Scalar());
      json_.Key("schema");
      Schema(entry.value.Tag().substr(1));
    } else {
      Member("schema", entry.value);
    }
    json_.EndObject();
  }

  JsonWriter& Body(const YAML::Node& body) {
    if (!IsShorthand(body)) return Entries(body);
    if (!body.Scalar().empty()) json_.Member("description", body.Scalar());
    const bool is_bytes = body.Tag() == "!bytes";
    json_.Key("content").BeginObject();
    json_.Key(is_bytes ? "application/octet-stream" : "application/json").BeginObject();
    json_.Key("schema");
    Schema(body.Tag().substr(1));
    return json_.EndObject().EndObject();
  }

  void Response(const YamlEntry& entry) {
    if (entry.key != "refusals") {
      json_.Key(entry.key).BeginObject();
      Body(entry.value).EndObject();
      return;
    }
    for (const YAML::Node& status : entry.value) {
      json_.Key(status.Scalar());
      Reference("responses", "Refusal" + status.Scalar());
    }
    json_.Key("401");
    Reference("responses", "Refusal401");
    json_.Key("default");
    Reference("responses", "Refusal");
  }

  JsonWriter json_;
};

Result<std::string> JoinOpenApiFiles() {
  try {
    YAML::Node head;
    std::vector<YAML::Node> parts;
    for (const auto& [name, content] : OpenApiFiles()) {
      parts.push_back(YAML::Load(std::string(content)));
      if (name == "document.yaml") head.reset(parts.back());
    }
    return OpenApiWriter().Document(head, parts);
  } catch (const YAML::Exception& error) {
    return Fail(std::string("cannot read the OpenAPI description: ") + error.what());
  }
}

}  // namespace

void AddOpenApiRoute(Router& router) {
  const auto describe = [](const HttpRequest&, Respond respond) -> Handled {
    static const Result<std::string> document = JoinOpenApiFiles();
    respond(HttpResponse{.body = TRY(document)});
    return nullptr;
  };
  router.Add({.method = "GET", .path = "/openapi.json", .handle = describe});
}

}  // namespace sandlot
