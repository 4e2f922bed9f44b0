#include "cli/man_page.h"

#include <fmt/core.h>

#include "base/text.h"
#include "cli/help.h"

namespace sandlot {
namespace {

constexpr std::array<std::pair<std::string_view, std::string_view>, 4> kManVariables{{
    {"SANDLOT_API_KEY", "The key that a daemon takes, and that its clients send."},
    {"SANDLOT_ROOT_KEY", "The same for the routes under /v1/admin."},
    {"SANDLOT_VAULT_KEY", "The key to the secrets, in place of vault-key in the data directory."},
    {"SANDLOT_SECTION_NAME", "Overrides the setting SECTION.NAME. `sandlot config` lists them."},
}};

constexpr std::array<std::pair<std::string_view, std::string_view>, 4> kManFiles{{
    {"/etc/sandlot/sandlot.toml", "Root's settings. Other users': ~/.config/sandlot/sandlot.toml."},
    {"/var/lib/sandlot", "Root's data directory. Other users': ~/.local/share/sandlot."},
    {"/var/cache/sandlot/images", "Root's images. Other users': ~/.cache/sandlot/images."},
    {"/usr/share/doc/sandlot", "The manual and the examples, where the package has put them."},
}};

// A line that is printed as it is, and can be copied to a shell.
std::string RoffLine(std::string_view text) {
  std::string line(text);
  for (const auto& [plain, escape] :
       {std::pair{"\\", "\\e"}, {"-", "\\-"}, {"'", "\\(aq"}, {"`", "\\(ga"}, {"~", "\\(ti"}})
    line = ReplaceAll(line, plain, escape);
  return "\\&" + line + "\n";
}

std::string RoffItem(std::string_view label, std::string_view text) {
  return ".TP\n.B\n" + RoffLine(label) + RoffLine(text);
}

std::string RoffList(std::string_view title, const auto& items) {
  std::string page = fmt::format(".SH {}\n", title);
  for (const auto& [label, text] : items) page += RoffItem(label, text);
  return page;
}

std::string RoffParametersAndExamples(const Command& command) {
  std::string page;
  for (const Parameter& parameter : command.parameters)
    page += RoffItem(LabelOf(parameter), ExplanationOf(parameter));
  if (!command.json.empty()) page += RoffItem("--json", fmt::format("Print {}", command.json));
  if (command.examples.empty()) return page;
  page += ".TP\n.I Examples:\n.EX\n";
  for (const std::string_view example : command.examples) page += RoffLine(example);
  return page + ".EE\n";
}

std::string RoffCommands(const CommandPath& group) {
  std::string page;
  for (const Command& command : group.back()->commands) {
    CommandPath path = group;
    path.push_back(&command);
    page += ".SS\n" + RoffLine(Synopsis(path)) + RoffLine(fmt::format("{}.", command.summary));
    if (!command.details.empty()) page += RoffLine(command.details);
    if (!command.alias.empty()) page += RoffLine(fmt::format("Its alias is {}.", command.alias));
    page += RoffParametersAndExamples(command) + RoffCommands(path);
  }
  return page;
}

}  // namespace

std::string ManPage(const Command& root) {
  std::string page = ".nr HY 0\n.TH SANDLOT 1 \"\" \"Sandlot " SANDLOT_VERSION "\"\n.ad l\n";
  page += fmt::format(".SH NAME\n{} \\- {}\n", root.name, AsciiLower(root.summary));
  page += ".SH SYNOPSIS\n" + RoffLine(Synopsis({&root}));
  page += ".SH DESCRIPTION\n" + RoffLine(root.details);
  page += ".SH OPTIONS\n" + RoffParametersAndExamples(root);
  page += ".SH COMMANDS\n" + RoffCommands({&root});
  return page + RoffList("EXIT STATUS", kExitStatuses) + RoffList("ENVIRONMENT", kManVariables) +
         RoffList("FILES", kManFiles);
}

}  // namespace sandlot
