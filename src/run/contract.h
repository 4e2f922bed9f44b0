// Holds a run's inputs and outputs to its declared fields, and finds every problem at once.
#pragma once

#include <expected>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "project/masker.h"
#include "run/field_type.h"
#include "run/source.h"

namespace sandlot {

struct Field {
  std::string name;
  FieldType type = FieldType::kString;
  std::optional<Json> default_value;
  std::optional<Source> source;
};

struct FieldProblem {
  std::string name;
  std::string message;
};

using Conforming = std::expected<Json, std::vector<FieldProblem>>;

// Both take an object, and return one with the declared fields in their order. `known` are the
// problems of fields that got no value at all.
Conforming BindInputs(const Json& inputs, const std::vector<Field>& fields, std::size_t max_depth,
                      std::vector<FieldProblem> known);
Conforming CheckOutputs(const Json& outputs, const std::vector<Field>& fields,
                        const std::function<Checked(const Json& path)>& claim_file,
                        std::vector<FieldProblem> known);

// Messages quote the start of a value, which may be half a secret. This words them anew, from a
// second check of the values with their secrets masked.
std::vector<FieldProblem> WithoutSecrets(std::vector<FieldProblem> problems, const Masker& masker,
                                         const Json& values,
                                         const std::function<Conforming(const Json&)>& check);

}  // namespace sandlot
