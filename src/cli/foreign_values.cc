#include "cli/foreign_values.h"

#include <fmt/core.h>
#include <yaml-cpp/yaml.h>

#include <ranges>

#include "base/files.h"
#include "base/text.h"

namespace sandlot {
namespace {

// A comment starts with a "#" that is not within a word.
std::string_view WithoutComment(std::string_view line) {
  std::size_t at = line.find('#');
  while (at != line.npos && at > 0 && line[at - 1] != ' ' && line[at - 1] != '\t')
    at = line.find('#', at + 1);
  return Trim(line.substr(0, at));
}

std::string_view DotEnvValue(std::string_view text) {
  text = Trim(text);
  const bool is_quoted = text.find_first_of("\"'`") == 0 && text.find(text[0], 1) != text.npos;
  return is_quoted ? text.substr(1, text.find(text[0], 1) - 1) : WithoutComment(text);
}

void FlattenYaml(const YAML::Node& node, const std::string& prefix,
                 std::map<std::string, std::string>& scalars) {
  for (const auto& member : node) {
    const std::string name = prefix + AsciiLower(member.first.Scalar());
    if (member.second.IsMap() && prefix.empty()) FlattenYaml(member.second, name + ".", scalars);
    if (member.second.IsScalar()) scalars[name] = member.second.Scalar();
    if (member.second.IsSequence() && member.second.size() > 0) scalars[name] = "a list";
  }
}

}  // namespace

void ForeignValues::Add(std::string_view name, std::string_view text, std::string source) {
  if (!Trim(text).empty()) values_.emplace(name, Value{std::string(Trim(text)), std::move(source)});
}

void ForeignValues::AddEnvironment(const std::vector<std::string>& entries) {
  for (const std::string_view entry : entries) {
    const std::string_view name = entry.substr(0, entry.find('='));
    if (name.size() < entry.size()) Add(name, entry.substr(name.size() + 1), std::string(name));
  }
}

Result<> ForeignValues::AddDotEnv(const std::string& path) {
  if (!Exists(path)) return {};
  const std::string text = TRY(ReadTextFile(path));
  const std::vector<std::string_view> lines = Split(text, '\n');
  for (std::string_view line : lines | std::views::reverse) {
    line = Trim(line);
    if (line.starts_with("export ")) line.remove_prefix(line.find(' '));
    const std::size_t equals = line.find('=');
    const std::string_view name = Trim(line.substr(0, equals));
    if (equals != line.npos)
      Add(name, DotEnvValue(line.substr(equals + 1)), fmt::format("{}: {}", path, name));
  }
  return {};
}

Result<> ForeignValues::AddYaml(const std::string& path,
                                const std::map<std::string, std::string>& names) {
  if (!Exists(path)) return {};
  const std::string text = TRY(ReadTextFile(path));
  std::map<std::string, std::string> scalars;
  try {
    const YAML::Node root = YAML::Load(text);
    if (!root.IsMap() && !root.IsNull())
      return Fail(path + " must have lines such as `worker_timeout: 15`");
    FlattenYaml(root, "", scalars);
  } catch (const YAML::Exception& error) {
    return Fail(fmt::format("{}, line {}: {}", path, error.mark.line + 1, error.msg));
  }
  for (const auto& [key, variable] : names)
    Add(variable, scalars[key], fmt::format("{}: {}", path, key));
  return {};
}

std::string ForeignValues::Text(const std::string& name) const {
  const auto found = values_.find(name);
  return found != values_.end() ? found->second.text : "";
}

std::vector<std::string> ForeignValues::List(const std::string& name) const {
  const std::string text = Text(name);
  std::vector<std::string> entries;
  for (const std::string_view entry : Split(text, ',')) {
    if (!Trim(entry).empty()) entries.emplace_back(Trim(entry));
  }
  return entries;
}

Result<std::optional<std::uint64_t>> ForeignValues::Number(const std::string& name,
                                                           std::uint64_t least,
                                                           std::uint64_t most) const {
  if (!values_.contains(name)) return std::nullopt;
  const std::optional<std::uint64_t> number = ParseNumber<std::uint64_t>(Text(name));
  if (number >= least && number <= most) return number;
  return Fail(
      fmt::format("{} must be a whole number from {} to {}", values_.at(name).source, least, most));
}

Result<bool> ForeignValues::Flag(const std::string& name, bool otherwise) const {
  const std::string word = AsciiLower(Text(name));
  if (word.empty()) return otherwise;
  if (word == "true" || word == "t" || word == "1") return true;
  if (word == "false" || word == "f" || word == "0") return false;
  return Fail(values_.at(name).source + " must be true or false");
}

Result<Requirements> ReadRequirements(const std::string& path) {
  Requirements requirements;
  if (!Exists(path)) return requirements;
  const std::string text =
      ReplaceAll(ReplaceAll(TRY(ReadTextFile(path)), "\r\n", "\n"), "\\\n", " ");
  for (const std::string_view whole : Split(text, '\n')) {
    const std::string_view line = WithoutComment(whole);
    const std::string_view word = line.substr(0, line.find_first_of(" \t="));
    if (word == "-i" || word == "--index-url") {
      requirements.index = Trim(line.substr(std::min(word.size() + 1, line.size())));
    } else if (!line.empty() && !line.starts_with('-') && !line.contains(" --")) {
      requirements.packages.emplace_back(line);
    } else if (!line.empty() && word != "--trusted-host") {
      return Fail(fmt::format("{}: {} has an option for pip, and only --index-url is supported",
                              path, Quoted(line)));
    }
  }
  return requirements;
}

}  // namespace sandlot
