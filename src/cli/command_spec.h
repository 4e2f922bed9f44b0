// A command as data. The parser, --help, the man page and completion are all made from this, so
// they cannot disagree.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/result.h"

namespace sandlot {

class Output;
struct Settings;

struct Parameter {
  bool is_option() const { return name.starts_with('-'); }
  bool is_flag() const { return std::holds_alternative<bool*>(target); }
  bool repeats() const { return std::holds_alternative<std::vector<std::string>*>(target); }

  std::string_view name;   // "FILE", "--chat" or "-i,--stdin".
  std::string_view value;  // What an option's value is called.
  std::string_view help;
  std::variant<bool*, std::string*, std::vector<std::string>*, std::optional<double>*,
               std::optional<std::uint64_t>*>
      target;
  std::vector<std::string_view> choices;  // In any letter case.
  std::string_view variable;              // Stands in for an option that is not given.
  bool may_be_omitted = false;            // Options always may.
  bool has_synonyms = false;              // Of its choices, which the command then checks.
};

// A group has `commands`, which take its parameters too. Any other has `run` or `describe`.
struct Command {
  // By its name or its alias; null if there is none.
  const Command* Find(std::string_view word) const {
    for (const Command& command : commands) {
      if (!word.empty() && (word == command.name || word == command.alias)) return &command;
    }
    return nullptr;
  }

  std::string_view name;
  std::string_view alias;
  std::string_view summary;
  std::string_view details;
  std::vector<Parameter> parameters;
  std::string_view json;  // What --json prints. Empty if the command has no result.
  std::vector<std::string_view> examples;
  std::function<Result<int>(const Settings&, const Output&)> run;
  std::function<Result<std::string>(const Command& root)> describe;  // It reads no settings.
  std::vector<Command> commands;
};

// From the root down.
using CommandPath = std::vector<const Command*>;

}  // namespace sandlot
