#include "cli/completion.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace sandlot {
namespace {

constexpr std::string_view kBashCompletion = R"(_sandlot() {
  mapfile -t COMPREPLY < <("$1" __complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _sandlot sandlot
)";

// The test at its end tells autoloading from `source`.
constexpr std::string_view kZshCompletion = R"script(#compdef sandlot
_sandlot() {
  local -a found=(${(f)"$($words[1] __complete "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  compset -P '--*='
  if (($#found)); then compadd -a found; else _files; fi
}
if [[ $funcstack[1] == _sandlot ]]; then _sandlot; else compdef _sandlot sandlot; fi
)script";

const Parameter* OptionTakingValue(const CommandPath& path, std::string_view word) {
  for (const Command* command : path) {
    for (const Parameter& parameter : command->parameters) {
      if (parameter.is_option() && !parameter.is_flag() && parameter.name == word)
        return &parameter;
    }
  }
  return nullptr;
}

std::vector<std::string_view> OptionNames(const CommandPath& path) {
  std::vector<std::string_view> names;
  for (const Command* command : path) {
    for (const Parameter& parameter : command->parameters) {
      if (parameter.is_option()) names.push_back(Split(parameter.name, ',').back());
    }
  }
  return names;
}

std::vector<std::string_view> PlainWords(const Command& command) {
  std::vector<std::string_view> words;
  std::ranges::transform(command.commands, std::back_inserter(words), &Command::name);
  for (const Parameter& parameter : command.parameters) {
    if (!parameter.is_option()) std::ranges::copy(parameter.choices, std::back_inserter(words));
  }
  return words;
}

// Bash gives --name=value as three words, and zsh as one. This makes it two.
void SeparateValue(std::vector<std::string>& words) {
  const std::string last = words.back();
  const std::size_t equals = last.find('=');
  if (last == "=") words.emplace_back();
  if (last.starts_with("--") && equals != last.npos) {
    words.back().resize(equals);
    words.push_back(last.substr(equals + 1));
  }
  std::erase(words, "=");
}

}  // namespace

std::string CompletionScript(std::string_view shell) {
  return std::string(shell == "zsh" ? kZshCompletion : kBashCompletion);
}

std::string Completions(const Command& root, std::vector<std::string> words) {
  if (words.empty()) words.emplace_back();
  SeparateValue(words);
  const std::string typed = std::move(words.back());
  words.pop_back();
  if (!words.empty() && words.front() == "help") words.erase(words.begin());

  CommandPath path{&root};
  const Parameter* awaits_value = nullptr;
  for (const std::string& word : words) {
    if (word == "--") return "";
    if (std::exchange(awaits_value, nullptr) != nullptr) continue;
    awaits_value = OptionTakingValue(path, word);
    if (const Command* member = path.back()->Find(word)) path.push_back(member);
  }
  std::vector<std::string_view> candidates =
      typed.starts_with('-') ? OptionNames(path) : PlainWords(*path.back());
  if (awaits_value != nullptr) candidates = awaits_value->choices;
  std::string lines;
  for (const std::string_view candidate : candidates) {
    if (candidate.starts_with(typed)) lines += fmt::format("{}\n", candidate);
  }
  return lines;
}

}  // namespace sandlot
