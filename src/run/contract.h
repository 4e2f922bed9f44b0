// Holds a run's inputs and outputs to its declared fields, and finds every problem at once.
#pragma once

#include <expected>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "run/field_type.h"

namespace sandlot {

struct Field {
  std::string name;
  FieldType type = FieldType::kString;
  std::optional<Json> default_value;
};

struct FieldProblem {
  std::string name;
  std::string message;
};

using Conforming = std::expected<Json, std::vector<FieldProblem>>;

// Both take an object, and return one with the declared fields in their order.
Conforming BindInputs(const Json& inputs, const std::vector<Field>& fields, std::size_t max_depth);

// `known` are problems with outputs that the guest could not send at all.
Conforming CheckOutputs(const Json& outputs, const std::vector<Field>& fields,
                        std::vector<FieldProblem> known);

}  // namespace sandlot
