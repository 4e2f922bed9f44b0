#include "run/contract.h"

#include <fmt/core.h>

#include <functional>
#include <map>
#include <set>

#include "base/json_writer.h"

namespace sandlot {
namespace {

// So that the answer to a million stray members is not larger still.
constexpr std::size_t kMaxUndeclaredShown = 1000;

using FieldCheck = std::function<Checked(const Field&, const std::optional<Json>&)>;

Conforming Conform(const Json& object, const std::vector<Field>& fields, const FieldCheck& judge,
                   std::vector<FieldProblem> problems) {
  std::map<std::string_view, std::optional<Json>> values;
  for (const Field& field : fields) values.try_emplace(field.name);
  std::map<std::string, std::string> undeclared;
  for (auto members = object.Items(); auto member = members.Next();) {
    if (const auto value = values.find(member->name); value != values.end()) {
      value->second = std::move(member->value);
    } else if (undeclared.size() < kMaxUndeclaredShown) {
      undeclared[member->name] = DescribeValue(member->value);
    }
  }

  std::set<std::string> reported;
  for (const FieldProblem& problem : problems) reported.insert(problem.name);
  JsonWriter conforming;
  conforming.BeginObject();
  for (const Field& field : fields) {
    if (reported.contains(field.name)) continue;
    if (Checked value = judge(field, values[field.name])) {
      conforming.Member(field.name, *value);
    } else {
      problems.push_back({.name = field.name, .message = std::move(value).error()});
    }
  }
  for (const auto& [name, value] : undeclared) {
    problems.push_back({.name = name, .message = "not declared, but got " + value});
  }
  if (!problems.empty()) return std::unexpected(std::move(problems));
  return Json::FromTrustedText(conforming.EndObject().Take());
}

Checked Missing(const Field& field) {
  return std::unexpected(fmt::format("missing; expected type {}", NameOf(field.type)));
}

}  // namespace

Conforming BindInputs(const Json& inputs, const std::vector<Field>& fields, std::size_t max_depth,
                      std::vector<FieldProblem> known) {
  const auto bind = [max_depth](const Field& field, const std::optional<Json>& given) -> Checked {
    if ((given && !given->is(Json::Kind::kNull)) || !field.default_value) {
      return given ? ConvertValue(*given, field.type, max_depth) : Missing(field);
    }
    // A default of null is how a field is made optional.
    if (field.default_value->is(Json::Kind::kNull)) return Json();
    const Checked fallback = ConvertValue(*field.default_value, field.type, max_depth);
    return fallback ? fallback : std::unexpected("its default does not fit: " + fallback.error());
  };
  return Conform(inputs, fields, bind, std::move(known));
}

Conforming CheckOutputs(const Json& outputs, const std::vector<Field>& fields,
                        const std::function<Checked(const Json& path)>& claim_file,
                        std::vector<FieldProblem> known) {
  const auto check = [&](const Field& field, const std::optional<Json>& value) {
    if (!value) return Missing(field);
    return field.type == FieldType::kFile ? claim_file(*value) : CheckValue(*value, field.type);
  };
  return Conform(outputs, fields, check, std::move(known));
}

std::vector<FieldProblem> WithoutSecrets(std::vector<FieldProblem> problems, const Masker& masker,
                                         const Json& values,
                                         const std::function<Conforming(const Json&)>& check) {
  if (masker.empty()) return problems;
  JsonWriter masked;
  masked.BeginObject();
  for (auto members = values.Items(); const auto member = members.Next();) {
    masked.Member(member->name, masker.Mask(member->value));
  }
  std::map<std::string, std::string> reworded;
  if (const Conforming again = check(masked.EndObject().TakeJson()); !again) {
    for (const FieldProblem& problem : again.error()) reworded[problem.name] = problem.message;
  }
  for (FieldProblem& problem : problems) {
    const auto found = reworded.find(problem.name);
    if (found != reworded.end()) problem.message = found->second;
  }
  return problems;
}

}  // namespace sandlot
