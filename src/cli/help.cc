#include "cli/help.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.h"

namespace sandlot {
namespace {

constexpr std::size_t kHelpColumns = 80;

using HelpRows = std::vector<std::pair<std::string, std::string>>;

// `text` goes on from `start`, and its further lines are indented as far.
std::string Wrapped(std::string_view text, const std::string& start = "") {
  std::string lines;
  std::string line = start;
  for (const std::string_view word : Split(text, ' ')) {
    if (line.size() > start.size() && line.size() + 1 + word.size() > kHelpColumns)
      lines += std::exchange(line, std::string(start.size(), ' ')) + "\n";
    line += fmt::format("{}{}", line.size() > start.size() ? " " : "", word);
  }
  return lines + line + "\n";
}

std::string HelpSection(std::string_view title, const HelpRows& rows) {
  if (rows.empty()) return "";
  std::size_t width = 0;
  for (const auto& row : rows) width = std::max(width, row.first.size());
  std::string text = fmt::format("\n{}:\n", title);
  for (const auto& [label, help] : rows)
    text += Wrapped(help, fmt::format("  {:{}}  ", label, width));
  return text;
}

// The root's options are in its own help alone.
std::string ParameterSections(const CommandPath& path) {
  HelpRows arguments;
  HelpRows options;
  for (std::size_t i = path.size(); i-- > (path.size() > 1 ? 1 : 0);) {
    for (const Parameter& parameter : path[i]->parameters) {
      (parameter.is_option() ? options : arguments)
          .emplace_back(LabelOf(parameter), ExplanationOf(parameter));
    }
  }
  if (const std::string_view json = path.back()->json; !json.empty())
    options.emplace_back("--json", fmt::format("Print {}", json));
  return HelpSection("Arguments", arguments) + HelpSection("Options", options);
}

// A group that has none of its own shows the first of each of its commands.
std::string ExampleSection(const Command& command) {
  std::vector<std::string_view> examples = command.examples;
  if (examples.empty()) {
    for (const Command& member : command.commands) examples.push_back(member.examples.at(0));
  }
  return fmt::format("\nExamples:\n  {}\n", fmt::join(examples, "\n  "));
}

}  // namespace

std::string HelpFor(const CommandPath& path) {
  const Command& command = *path.back();
  std::string text = fmt::format("{}.\n\nUsage: {}\n", command.summary, Synopsis(path));
  if (!command.alias.empty()) text += fmt::format("Alias: {}\n", command.alias);
  if (!command.details.empty()) text += "\n" + Wrapped(command.details);
  HelpRows members;
  for (const Command& member : command.commands) members.emplace_back(member.name, member.summary);
  text += HelpSection("Commands", members) + ParameterSections(path) + ExampleSection(command);
  if (path.size() > 1)
    return text + "\n`sandlot --help` has the options of all commands, and the exit statuses.\n";
  return text + HelpSection("Exit status", {kExitStatuses.begin(), kExitStatuses.end()}) +
         "\n`sandlot COMMAND --help` says more.\n";
}

Result<CommandPath> FindCommand(const Command& root, const std::vector<std::string>& words) {
  CommandPath path{&root};
  for (const std::string& word : words) {
    const Command* found = path.back()->Find(word);
    if (found != nullptr) {
      path.push_back(found);
      continue;
    }
    std::vector<std::string_view> names;
    for (const Command& command : path.back()->commands) names.push_back(command.name);
    return Invalid(fmt::format("`{}` has no command {}{}{}", FullName(path), Quoted(ToUtf8(word)),
                               names.empty() ? "" : "; it has ", fmt::join(names, ", ")));
  }
  return path;
}

std::string FullName(const CommandPath& path) {
  std::string name;
  for (const Command* command : path) name += fmt::format("{} ", command->name);
  return std::string(Trim(name));
}

std::string Synopsis(const CommandPath& path) {
  std::string text = FullName(path) + (path.back()->commands.empty() ? "" : " COMMAND");
  for (const Parameter& parameter : path.back()->parameters) {
    if (parameter.is_option()) continue;
    const std::string label = LabelOf(parameter);
    text += parameter.may_be_omitted ? " [" + label + "]" : " " + label;
  }
  return text + " [OPTION...]";
}

std::string LabelOf(const Parameter& parameter) {
  if (!parameter.is_option())
    return fmt::format("{}{}", parameter.name, parameter.repeats() ? "..." : "");
  return fmt::format("{}{}{}", ReplaceAll(parameter.name, ",", ", "),
                     parameter.is_flag() ? "" : " ", parameter.value);
}

std::string ExplanationOf(const Parameter& parameter) {
  std::string text(parameter.help);
  if (!parameter.choices.empty())
    text += fmt::format(". One of {}", fmt::join(parameter.choices, ", "));
  if (parameter.is_option() && parameter.repeats()) text += ". May be repeated";
  if (!parameter.variable.empty()) text += fmt::format(". Or set {}", parameter.variable);
  return text;
}

}  // namespace sandlot
