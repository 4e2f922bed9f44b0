// Text that stands for other text: templates, globs, variables in paths, and masked secrets.

#include <fnmatch.h>

#include "agent/pattern.h"
#include "agent/wide_path.h"
#include "base/text.h"
#include "fuzz/fuzz.h"
#include "run/console.h"
#include "run/source.h"

namespace sandlot::fuzz {
namespace {

// The slow and plain way. Null if there is nothing.
Json ValueAt(const Json& nodes, const Reference& reference) {
  Json value = nodes[reference.node];
  for (const std::string& step : reference.path) {
    const Json parent = std::exchange(value, Json());
    std::size_t index = 0;
    for (auto items = parent.Items(); const auto item = items.Next(); ++index) {
      if (step == (parent.is(Json::Kind::kArray) ? std::to_string(index) : item->name))
        value = item->value;
    }
  }
  return value;
}

// A source, then the values of the nodes.
bool CheckTemplate(std::string_view input) {
  constexpr std::size_t kLargest = 200;
  const std::string text = ToUtf8(TakeLine(input));
  const Json nodes = JsonIn(input);
  const Result<Source> source = Source::Parse(text);
  if (!source || text.contains("code-")) return false;  // Such a node always has `files`.
  ValueFinder finder([&nodes](const std::string& node) { return std::optional(nodes[node]); });
  std::string expected;
  bool has_all = true;
  for (const auto& part : source->parts) {
    if (const auto* literal = std::get_if<std::string>(&part)) {
      Require(text.contains(*literal));
      expected += *literal;
      continue;
    }
    const auto& reference = std::get<Reference>(part);
    Require(Reference::Parse(reference.text).value().path == reference.path);
    if (reference.text.size() % 2 == 0) finder.Expect(reference);  // It must change nothing.
    const Json value = ValueAt(nodes, reference);
    has_all = has_all && !value.is(Json::Kind::kNull);
    expected += value.is(Json::Kind::kString) && !source->Sole() ? value.String() : value.text();
  }
  const Result<Json> value = finder.Evaluate(*source, kLargest);
  Require(value.has_value() == (has_all && expected.size() <= kLargest));
  if (!value) return false;
  Require(Json::Parse(std::string(value->text()), 64));
  Require(value->text() == (source->Sole() ? expected : Json::FromString(expected).text()));
  return true;
}

// A glob, then a path.
bool CheckGlob(std::string_view input) {
  const std::string glob(TakeLine(input).substr(0, 40));  // A longer one may backtrack for seconds.
  const std::string path(input.substr(0, 40));
  std::string escaped = "./";
  for (const char c : path) escaped += static_cast<signed char>(c) > 0 ? "\\"s + c : ""s + c;
  if (IsUtf8(path)) Require(agent::Pattern::FromGlob(escaped).value().Matches(path).value());
  const Result<agent::Pattern> pattern = agent::Pattern::FromGlob(glob);
  const Result<bool> matches = pattern ? pattern->Matches(path) : std::unexpected(pattern.error());
  if (!matches) return false;
  // libc knows neither "**" nor braces, and has its own way with classes.
  const bool is_common = IsPlainName(glob, "*?[]!^-/\\", 40) && IsPlainName(path, "]!^-/\\.", 40) &&
                         !glob.contains("**") && !glob.ends_with('\\');
  if (is_common) {
    const std::string compared = glob.contains('/') ? path : path.substr(path.rfind('/') + 1);
    Require(*matches == (::fnmatch(glob.c_str(), compared.c_str(), FNM_PATHNAME) == 0));
  }
  return *matches;
}

bool CheckWidePath(std::string_view input) {
  const std::string path =
      agent::WidePath(input, {{"HOME", "/root"}, {"UP", "../.."}, {"AGAIN", "$UP/"}, {"NO", ""}});
  Require(path.starts_with('/') && (path == "/" || !path.ends_with('/')));
  Require(!(path + "/").contains("/../") && !(path + "/").contains("/./"));
  Require(agent::WidePath(path, {}) == path);
  return true;
}

// Two secrets, then what a run prints.
bool CheckMasking(std::string_view input) {
  const Secrets secrets{{"A", ToUtf8(TakeLine(input))}, {"B", ToUtf8(TakeLine(input))}};
  for (const auto& [name, secret] : secrets) {
    if (secret.empty() || secret.size() > 80 || secret.contains('*')) return false;
  }
  const Masker masker(secrets);
  const std::string masked = masker.Mask(input);
  for (const auto& [name, secret] : secrets) Require(!masked.contains(secret));
  Console console(masker, 1 << 20, nullptr);
  for (const std::string_view piece : CutUp(input)) console.Write(ConsoleStream::kStdout, piece);
  console.Close();
  // How many marks stand for a run of bytes that are no text depends on where it was cut.
  Require(ReplaceAll(console.text(ConsoleStream::kStdout), "\uFFFD", "") ==
          ReplaceAll(ToUtf8(masked), "\uFFFD", ""));
  Require(Json::Parse(std::string(masker.Mask(JsonIn(input)).text()), 64));
  return masked != input;
}

}  // namespace

Target TemplatesTarget() {
  const std::string nodes =
      "\n"
      R"({"n":{"rows":[1,{"a b":"\"x\""}],"s":"t"},"m":[true]})";
  const std::string secret = "a long secret/of more than 32 bytes é";
  return {
      {"Template",
       CheckTemplate,
       {R"({{{ n.rows[1]["a b"] }}: {{m.0}}, {{n.rows}}})" + nodes, "n.rows[0]" + nodes}},
      {"Glob",
       CheckGlob,
       {"s?c/*[!a-c][[:digit:]x]\nsrc/xd1", "**/*.{py,j[s]}\na/b.js", "\\[]a]*\nd/]",
        "a[!b]c/d\na/c/d", "[\\d\\]]\n1"}},
      {"WidePath", CheckWidePath, {"~/$UP/${AGAIN}x/./$NO/${UP/$"}},
      {"Masking",
       CheckMasking,
       {"k3y\n" + secret + "\n[\"" + secret + "\", \"k3y\", \"" + secret.substr(0, 33) + "\", 3]",
        "k3y\n" + secret + "\n\"" + ReplaceAll(secret, "é", "í") + "\""}},
  };
}

}  // namespace sandlot::fuzz
