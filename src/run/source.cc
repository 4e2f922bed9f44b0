#include "run/source.h"

#include <fmt/core.h>

#include "base/json_writer.h"
#include "base/text.h"
#include "project/variables.h"

namespace sandlot {
namespace {

using Kind = Json::Kind;

constexpr std::size_t kMaxReferences = 1000;
constexpr std::size_t kMaxSteps = 400;  // The deepest that limits.nesting_depth can be.

// Takes `.name`, `[0]` or `["any name"]` from the front.
std::optional<std::string> TakeStep(std::string_view& rest) {
  std::optional<std::string> step;
  std::size_t size = 0;
  if (rest.starts_with('.')) {
    size = std::min(rest.find_first_of(".[", 1), rest.size());
    if (size > 1) step = rest.substr(1, size - 1);
  } else if (rest.starts_with('[')) {
    size = rest.starts_with("[\"") ? rest.find("\"]", 2) + 2 : rest.find(']') + 1;
    const Json key =
        size < 3 ? Json() : Json::Parse(std::string(rest.substr(1, size - 2)), 1).value_or(Json());
    if (key.is(Kind::kString)) step = key.String();
    if (ParseNumber<std::size_t>(key.text())) step = key.text();
  }
  rest.remove_prefix(size);
  return step;
}

std::unexpected<Error> NoValue(const Reference& reference, std::string_view why) {
  return Fail(fmt::format("{} has no value: {}", Abbreviate(reference.text, 200), why),
              ErrorKind::kNotFound);
}

}  // namespace

Result<Reference> Reference::Parse(std::string_view text) {
  std::string_view rest = Trim(text);
  Reference reference{.text = std::string(rest),
                      .node = std::string(rest.substr(0, rest.find_first_of(".[")))};
  rest.remove_prefix(reference.node.size());
  bool is_valid = CheckNodeId(reference.node, "").has_value();
  while (is_valid && !rest.empty()) {
    if (reference.path.size() == kMaxSteps)
      return Invalid(fmt::format("a reference has at most {} steps after its node", kMaxSteps));
    const std::optional<std::string> step = TakeStep(rest);
    is_valid = step.has_value();
    reference.path.push_back(step.value_or(""));
  }
  if (is_valid) return reference;
  return Invalid(Quoted(reference.text) + " is not a reference such as code-1.rows[0].name");
}

Result<Source> Source::Parse(std::string_view text) {
  Source source{.is_template = text.contains("{{")};
  if (!source.is_template) {
    source.parts.emplace_back(TRY(Reference::Parse(text)));
    return source;
  }
  for (std::size_t count = 0, open = 0; (open = text.find("{{")) != text.npos; ++count) {
    while (text.substr(open).starts_with("{{{")) ++open;  // As in {{{node.name}}: 1}.
    const std::size_t close = text.find("}}", open);
    if (close == text.npos) return Invalid("a {{ has no }}");
    if (count == kMaxReferences) {
      return Invalid(fmt::format("a template has at most {} references", kMaxReferences));
    }
    if (open > 0) source.parts.emplace_back(std::string(text.substr(0, open)));
    source.parts.emplace_back(TRY(Reference::Parse(text.substr(open + 2, close - open - 2))));
    text.remove_prefix(close + 2);
  }
  if (!text.empty()) source.parts.emplace_back(std::string(text));
  return source;
}

std::vector<const Reference*> Source::References() const {
  std::vector<const Reference*> references;
  for (const auto& part : parts) {
    if (const auto* reference = std::get_if<Reference>(&part)) references.push_back(reference);
  }
  return references;
}

const Reference* Source::Sole() const {
  return parts.size() == 1 ? std::get_if<Reference>(parts.data()) : nullptr;
}

void ValueFinder::Place::FindChildren(const Json& own_value) {
  const bool is_array = own_value.is(Kind::kArray);
  std::size_t index = 0;
  for (auto items = own_value.Items(); auto item = items.Next(); ++index) {
    const auto child = children.find(is_array ? std::to_string(index) : item->name);
    if (child != children.end()) child->second.value = std::move(item->value);
  }
  for (auto& [step, child] : children) child.is_known = true;
}

void ValueFinder::Expect(const Reference& reference) {
  Place* place = &nodes_[reference.node];
  for (const std::string& step : reference.path) place = &place->children[step];
}

Result<ValueFinder::Place*> ValueFinder::NodePlace(const std::string& node) {
  Place& place = nodes_[node];
  if (!std::exchange(place.is_known, true)) place.value = TRY(load_(node));
  return &place;
}

Result<bool> ValueFinder::HasNode(const std::string& node) {
  return TRY(NodePlace(node))->value.has_value();
}

Result<Json> ValueFinder::Find(const Reference& reference) {
  Place* place = TRY(NodePlace(reference.node));
  std::optional<Json> value = place->value;
  if (!value) return NoValue(reference, "the execution has no node " + Quoted(reference.node));
  for (const std::string& step : reference.path) {
    Place& parent = *std::exchange(place, &place->children[step]);
    if (!place->is_known) parent.FindChildren(*value);
    // A node's other files are stored only if there are any.
    if (!place->value && &step == reference.path.data() && step == "files" &&
        reference.node.starts_with(CodeNode(""))) {
      place->value = Json::FromTrustedText("[]");
    }
    if (!place->value) {
      return NoValue(reference,
                     fmt::format("there is no {} in {}", Quoted(step), Describe(value->kind())));
    }
    value = place->value;
  }
  return *std::move(value);
}

Result<Json> ValueFinder::FindNonNull(const Reference& reference) {
  Json value = TRY(Find(reference));
  if (value.is(Kind::kNull)) return NoValue(reference, "it is null");
  return value;
}

Result<Json> ValueFinder::Evaluate(const Source& source, std::size_t max_bytes) {
  const auto too_large = [] { return Fail("the value is too large", ErrorKind::kTooLarge); };
  if (const Reference* sole = source.Sole()) {
    Json value = TRY(FindNonNull(*sole));
    if (value.text().size() > max_bytes) return too_large();
    return value;
  }
  std::string text;
  for (const auto& part : source.parts) {
    if (const auto* reference = std::get_if<Reference>(&part)) {
      const Json value = TRY(FindNonNull(*reference));
      text += value.is(Kind::kString) ? value.String() : value.text();
    } else {
      text += std::get<std::string>(part);
    }
    if (text.size() > max_bytes) return too_large();
  }
  return Json::FromString(text);
}

}  // namespace sandlot
