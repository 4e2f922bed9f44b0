// Another product's settings, by the names of its environment variables. An empty one is not set.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"

namespace sandlot {

class ForeignValues {
 public:
  // What is added first wins. A file that is not there adds nothing.
  void AddEnvironment(const std::vector<std::string>& entries);
  Result<> AddDotEnv(const std::string& path);
  // `names` gives the variable for each key, such as "app.port".
  Result<> AddYaml(const std::string& path, const std::map<std::string, std::string>& names);

  std::string Text(const std::string& name) const;  // Empty if it is not set.
  std::vector<std::string> List(const std::string& name) const;
  Result<std::optional<std::uint64_t>> Number(const std::string& name, std::uint64_t least,
                                              std::uint64_t most) const;
  Result<bool> Flag(const std::string& name, bool otherwise) const;

 private:
  struct Value {
    std::string text;
    std::string source;  // For messages.
  };

  void Add(std::string_view name, std::string_view text, std::string source);

  std::map<std::string, Value> values_;
};

struct Requirements {
  std::vector<std::string> packages;
  std::string index;
};

// Of a requirements file for pip; none if there is no such file.
Result<Requirements> ReadRequirements(const std::string& path);

}  // namespace sandlot
