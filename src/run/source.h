// Where an input field's value comes from: a reference such as `code-1.rows[0].name`, or a template
// with references in {{...}}.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/json.h"

namespace sandlot {

struct Reference {
  static Result<Reference> Parse(std::string_view text);

  std::string text;
  std::string node;
  std::vector<std::string> path;  // Names and indexes.
};

struct Source {
  static Result<Source> Parse(std::string_view text);

  std::vector<const Reference*> References() const;

  // The reference, if there is nothing else. Its value then keeps its type.
  const Reference* Sole() const;

  std::vector<std::variant<std::string, Reference>> parts;
  bool is_template = false;
};

// Reads one execution's values, and each part of them only once.
class ValueFinder {
 public:
  using LoadNode = std::function<Result<std::optional<Json>>(const std::string& node)>;

  explicit ValueFinder(LoadNode load) : load_(std::move(load)) {}

  // Announces a later Find, so that one pass over a value serves all the references into it.
  void Expect(const Reference& reference);

  // Fails with kNotFound, and says how far the path got.
  Result<Json> Find(const Reference& reference);

  // A null counts as not found. Fails with kTooLarge above `max_bytes`.
  Result<Json> Evaluate(const Source& source, std::size_t max_bytes);

  Result<bool> HasNode(const std::string& node);

 private:
  struct Place {
    void FindChildren(const Json& own_value);

    bool is_known = false;
    std::optional<Json> value;
    std::map<std::string, Place> children;  // Those asked for so far.
  };

  Result<Place*> NodePlace(const std::string& node);
  Result<Json> FindNonNull(const Reference& reference);

  LoadNode load_;
  std::map<std::string, Place> nodes_;
};

}  // namespace sandlot
