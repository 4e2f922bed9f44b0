// What the native routes have in common: the key, query parameters and pages.
#pragma once

#include <map>
#include <string>

#include "http/router.h"
#include "run/run_service.h"

namespace sandlot {

using Handler = std::function<Handled(HttpRequest, Respond)>;
using BlockingHandler = std::function<Result<HttpResponse>(HttpRequest&)>;

class Door {
 public:
  // `operator_key` opens the default project.
  Door(Router& router, RunService& runs, std::string operator_key)
      : router_(router), runs_(runs), operator_key_(std::move(operator_key)) {}

  // Each adds a route that needs a key.
  void Add(Route route) const;
  void Add(std::string method, std::string path, Handler handle) const;
  void AddBlocking(std::string method, std::string path, BlockingHandler handle) const;

  // Has `handle` called on one of the storage's workers.
  Handler OffTheLoop(BlockingHandler handle) const;

  RunService& runs() const { return runs_; }
  Storage& storage() const { return runs_.storage(); }

 private:
  Result<Project> Authenticate(const HttpRequest& request) const;

  Router& router_;
  RunService& runs_;
  std::string operator_key_;
};

const Project& ProjectOf(const HttpRequest& request);

// Has an entry for each known name, which is empty if it was not given.
using Parameters = std::map<std::string, std::string, std::less<>>;
Result<Parameters> ParseParameters(const HttpRequest& request,
                                   const std::vector<std::string_view>& known);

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

HttpResponse Deleted();

// Each group of routes is in the source file of its name.
void AddFileRoutes(const Door& door);
void AddSecretRoutes(const Door& door);
void AddVariableRoutes(const Door& door);

}  // namespace sandlot
