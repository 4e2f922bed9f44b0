// What the native routes have in common: the key, query parameters and pages.
#pragma once

#include <map>
#include <string>

#include "http/router.h"
#include "run/run_service.h"
#include "workspace/workspace_service.h"

namespace sandlot {

using Handler = std::function<Handled(HttpRequest, Respond)>;
using BlockingHandler = std::function<Result<HttpResponse>(HttpRequest&)>;

class LambdaBackend;
class Previews;

struct OperatorKeys {
  std::string api;   // Opens the default project.
  std::string root;  // Opens the routes that span projects, and no others.
};

class Door {
 public:
  Door(Router& router, RunService& runs, WorkspaceService& workspaces, OperatorKeys keys)
      : router_(router), runs_(runs), workspaces_(workspaces), keys_(std::move(keys)) {}

  // Each adds a route that needs a key.
  void Add(Route route) const;
  void Add(std::string method, std::string path, Handler handle) const;
  void AddBlocking(std::string method, std::string path, BlockingHandler handle) const;

  void AddForRoot(std::string method, std::string path, Handler handle) const;

  // Has `handle` called on one of the storage's workers.
  Handler OffTheLoop(BlockingHandler handle) const;

  RunService& runs() const { return runs_; }
  WorkspaceService& workspaces() const { return workspaces_; }
  Storage& storage() const { return runs_.storage(); }

 private:
  Result<Project> Authenticate(const HttpRequest& request) const;

  Router& router_;
  RunService& runs_;
  WorkspaceService& workspaces_;
  OperatorKeys keys_;
};

const Project& ProjectOf(const HttpRequest& request);

// Has an entry for each known name, which is empty if it was not given.
using Parameters = std::map<std::string, std::string, std::less<>>;
Result<Parameters> ParseParameters(const HttpRequest& request,
                                   const std::vector<std::string_view>& known);

// The parameter in lower case, if it is empty or one of `words`.
Result<std::string> OneOf(Parameters& parameters, const std::string& name, std::string_view words);

// From the parameters `cursor` and `limit`.
Result<PageRequest> ParsePage(Parameters& parameters);

// `items` have ids, and one more than the page's limit if there are more.
template <class Item>
HttpResponse PageResponse(std::string_view name, const std::vector<Item>& items,
                          const PageRequest& page, auto write_members) {
  JsonWriter json;
  json.BeginObject().Key(name).BeginArray();
  for (std::size_t i = 0; i < std::min<std::size_t>(items.size(), page.limit); ++i) {
    write_members(items[i], json.BeginObject());
    json.EndObject();
  }
  json.EndArray().Member("next_cursor", items.size() > page.limit
                                            ? Json::FromString(items[page.limit - 1].id)
                                            : Json());
  return {.body = json.EndObject().Take()};
}

// A list that has no pages. `items` have a ToJson.
template <class Item>
HttpResponse ListResponse(std::string_view name, const std::vector<Item>& items) {
  JsonWriter json;
  json.BeginObject().Key(name).BeginArray();
  for (const Item& item : items) json.Value(item.ToJson());
  return {.body = json.EndArray().EndObject().Take()};
}

// Turns a service's answer into a response.
template <class T>
auto Answering(Respond respond, const auto& write, unsigned status = 200) {
  return [respond = std::move(respond), write = write, status](const Result<T>& answer) mutable {
    if (!answer) return respond(std::unexpected(answer.error()));
    respond(HttpResponse{.status = status, .body = std::invoke(write, *answer)});
  };
}

HttpResponse Deleted();

// For a route that takes a file's bytes.
Result<> RefuseForm(const HttpRequest& request);

// Each group of routes is in the source file of its name.
void AddAdminRoutes(const Door& door);
void AddAppRoutes(const Door& door);
void AddCloudRoutes(const Door& door, LambdaBackend& lambda);
void AddCommandRoutes(const Door& door);
void AddContextRoutes(const Door& door);
void AddFileRoutes(const Door& door);
void AddKeyRoutes(const Door& door);
void AddOverviewRoutes(const Door& door, const ImageEntry& served);
void AddPreviewRoutes(const Door& door, const Previews& previews);
void AddSecretRoutes(const Door& door);
void AddSkillRoutes(const Door& door);
void AddVariableRoutes(const Door& door);
void AddWorkspaceRoutes(const Door& door);
void AddWorkspaceFileRoutes(const Door& door);

}  // namespace sandlot
