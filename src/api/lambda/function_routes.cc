// Creating, changing, reading and deleting functions. A function is ready once it is answered for.

#include <fmt/core.h>

#include "api/lambda/lambda_api.h"
#include "api/platform/platform_door.h"
#include "base/crypto.h"
#include "base/text.h"

namespace sandlot {
namespace {

constexpr MiB kLargestZip{50};
constexpr MiB kLargestDeployment{68};  // That, in Base64.
constexpr std::size_t kLargestEnvironment = 64 << 10;
constexpr std::uint64_t kLargestListing = 50;

Result<Json> BodyOf(SignedRequest& request) {
  const Result<Json> body = ParsePlatformJson(std::move(request.http.body));
  if (body && body->is(Json::Kind::kObject)) return *body;
  return Invalid("the body must be a JSON object" + (body ? "" : ": " + body.error().message));
}

Result<std::string> ZipIn(const Json& code) {
  const Json text = code["ZipFile"];
  if (!text.is(Json::Kind::kString))
    return Invalid("the code must come as ZipFile; S3 and container images are not supported");
  std::optional<std::string> zip = FromBase64(text.String());
  if (!zip) return Invalid("ZipFile is not Base64");
  if (zip->size() > kLargestZip.bytes())
    return Fail(fmt::format("a zip has at most {} MiB", kLargestZip.count), ErrorKind::kTooLarge);
  return *std::move(zip);
}

Result<Secrets> EnvironmentOf(const Json& variables) {
  if (variables.text().size() > kLargestEnvironment)
    return Invalid(fmt::format("Environment has at most {} bytes", kLargestEnvironment));
  Secrets environment;
  for (auto members = variables.Items(); const auto member = members.Next();) {
    const std::string value = member->value.String();
    if (!IsPlainName(member->name, "_", 256) || !member->value.is(Json::Kind::kString) ||
        value.contains('\0') || !IsUtf8(value))
      return Invalid(
          fmt::format("the variable {} must have a name of up to 256 letters, digits and _, and "
                      "text for its value",
                      Quoted(member->name)));
    environment[member->name] = value;
  }
  return environment;
}

// Takes what `changes` has, and keeps the rest.
Result<> Configure(const Json& changes, Function& function) {
  const auto latest = [&](std::string_view name) {
    const Json given = changes[name];
    return given.is(Json::Kind::kNull) ? function.settings[name] : given;
  };
  JsonWriter settings;
  settings.BeginObject();
  for (const char* name : {"Runtime", "Handler", "Role", "Description"}) {
    const Json value = latest(name);
    const std::string text = value.String();
    if (!value.is(Json::Kind::kString) || text.size() > 2048 || text.contains('\0') ||
        !IsUtf8(text))
      return Invalid(fmt::format("{} must be a string of at most 2048 bytes", name));
    settings.Member(name, text);
  }
  for (const auto& [name, least, most] :
       {std::tuple{"Timeout", 1, 900}, {"MemorySize", 128, 10240}}) {
    const int number = ParseNumber<int>(latest(name).text()).value_or(0);
    if (number < least || number > most)
      return Invalid(fmt::format("{} must be a whole number from {} to {}", name, least, most));
    settings.Member(name, number);
  }
  if (const std::string runtime = latest("Runtime").String();
      !runtime.starts_with("nodejs") && !runtime.starts_with("python3"))
    return Invalid(
        fmt::format("the runtime {} is not supported; nodejs and python3 are", Quoted(runtime)));
  if (changes["Layers"].Items().Next())
    return Invalid("layers are not supported; put their files in the zip");
  if (const Json environment = changes["Environment"]; !environment.is(Json::Kind::kNull))
    function.environment = TRY(EnvironmentOf(environment["Variables"]));
  function.settings = settings.EndObject().TakeJson();
  return {};
}

Json ConfigurationOf(const SignedRequest& request, const Function& function) {
  JsonWriter json;
  json.BeginObject()
      .Member("FunctionName", function.name)
      .Member("FunctionArn", request.ArnOf(function.name));
  json.Splice(function.settings)
      .Member("CodeSize", function.code_size)
      .Member("CodeSha256", function.code_sha256);
  json.Member("LastModified", ReplaceAll(FormatTime(function.updated_at), "Z", "+0000"));
  json.Member("Version", "$LATEST").Member("PackageType", "Zip");
  json.Member("State", "Active").Member("LastUpdateStatus", "Successful");
  if (function.environment && !function.environment->empty())
    json.Key("Environment")
        .BeginObject()
        .Key("Variables")
        .Object(*function.environment)
        .EndObject();
  return json.EndObject().TakeJson();
}

HttpResponse Described(const SignedRequest& request, const Function& function,
                       unsigned status = 200) {
  return {.status = status, .body = std::string(ConfigurationOf(request, function).text())};
}

Result<HttpResponse> CreateFunction(Functions& functions, SignedRequest& request) {
  const Json body = TRY(BodyOf(request));
  Function function{.project = request.project.name,
                    .name = body["FunctionName"].String(),
                    .settings = Json::FromTrustedText(
                        R"({"Role":"","Description":"","Timeout":3,"MemorySize":128})")};
  if (!IsPlainName(function.name, "-_", 64))
    return Invalid("FunctionName has up to 64 letters, digits, - and _");
  const std::string zip = TRY(ZipIn(body["Code"]));
  TRY(Configure(body, function));
  return Described(request, TRY(functions.Create(std::move(function), zip)), 201);
}

Result<HttpResponse> UpdateCode(Functions& functions, SignedRequest& request) {
  const std::string name = TRY(request.FunctionName());
  const Json body = TRY(BodyOf(request));
  const std::string zip = TRY(ZipIn(body));
  const bool is_trial = body["DryRun"].text() == "true";
  return Described(request, TRY(is_trial ? functions.Find(request.project.name, name)
                                         : functions.ReplaceCode(request.project.name, name, zip)));
}

Result<HttpResponse> UpdateConfiguration(Functions& functions, SignedRequest& request) {
  const std::string name = TRY(request.FunctionName());
  const Json body = TRY(BodyOf(request));
  return Described(
      request, TRY(functions.Change(request.project.name, name, std::bind_front(Configure, body))));
}

Result<HttpResponse> GetConfiguration(Functions& functions, SignedRequest& request) {
  return Described(request, TRY(functions.Find(request.project.name, TRY(request.FunctionName()))));
}

Result<HttpResponse> GetFunction(Functions& functions, SignedRequest& request) {
  return HttpResponse{.body = fmt::format(R"({{"Configuration":{}}})",
                                          TRY(GetConfiguration(functions, request)).body)};
}

Result<HttpResponse> DeleteFunction(Functions& functions, SignedRequest& request) {
  TRY(functions.Delete(request.project.name, TRY(request.FunctionName())));
  return HttpResponse{.status = 204, .content_type = ""};
}

Result<HttpResponse> ListFunctions(Functions& functions, SignedRequest& request) {
  const HttpHeaders query = request.http.Query();
  const std::string marker(FindHeader(query, "marker"));
  if (!marker.empty() && !IsPlainName(marker, "-_", 64))
    return Invalid("Marker must be an earlier NextMarker");
  const std::uint64_t most = std::clamp<std::uint64_t>(
      ParseNumber<std::uint64_t>(FindHeader(query, "maxitems")).value_or(kLargestListing), 1,
      kLargestListing);
  std::vector<Function> found = TRY(functions.List(request.project.name, marker, most + 1));
  JsonWriter json;
  json.BeginObject();
  if (found.size() > most) {
    found.pop_back();
    json.Member("NextMarker", found.back().name);
  }
  json.Key("Functions").BeginArray();
  for (const Function& function : found) json.Value(ConfigurationOf(request, function));
  return HttpResponse{.body = json.EndArray().EndObject().Take()};
}

}  // namespace

void AddFunctionRoutes(SignedDoor& door, Functions& functions) {
  using Serve = Result<HttpResponse> (*)(Functions&, SignedRequest&);
  const auto add = [&](const char* method, std::string_view tail, Serve serve,
                       MiB max_body = MiB{1}) {
    const auto handle = [&functions, serve](SignedRequest request, Respond respond) -> Handled {
      // One row, which must not wait behind a deployment.
      if (serve == GetFunction || serve == GetConfiguration) {
        respond(serve(functions, request));
        return nullptr;
      }
      return functions.workers().Run(
          [&functions, serve, request = std::move(request)]() mutable {
            return serve(functions, request);
          },
          std::move(respond));
    };
    door.Add({.method = method,
              .path = fmt::format("{}{}", kFunctionsPath, tail),
              .handle = handle,
              .max_body = max_body});
  };
  add("POST", "", CreateFunction, kLargestDeployment);
  add("GET", "", ListFunctions);
  add("GET", "/", ListFunctions);
  add("GET", "/{}", GetFunction);
  add("DELETE", "/{}", DeleteFunction);
  add("PUT", "/{}/code", UpdateCode, kLargestDeployment);
  add("GET", "/{}/configuration", GetConfiguration);
  add("PUT", "/{}/configuration", UpdateConfiguration);
}

}  // namespace sandlot
