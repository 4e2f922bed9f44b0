#include "agent/owners.h"

#include <algorithm>

#include "agent/agent.h"

namespace sandlot::agent {
namespace {

// Calls `is_wanted` with each name and id until it says yes.
bool SearchOwners(const char* table, const auto& is_wanted) {
  const std::string text = ReadGuestsFile(table);
  return std::ranges::any_of(Split(text, '\n'), [&](std::string_view line) {
    // NAME:PASSWORD:ID:...
    const std::size_t name_end = line.find(':');
    const std::string_view rest = line.substr(line.find(':', name_end + 1) + 1);
    const auto id = ParseNumber<unsigned>(rest.substr(0, rest.find(':')));
    return id && is_wanted(line.substr(0, name_end), *id);
  });
}

}  // namespace

std::string NameOfOwner(const char* table, unsigned id) {
  std::string found = std::to_string(id);
  SearchOwners(table, [&](std::string_view name, unsigned listed) {
    if (listed == id) found = Abbreviate(ToUtf8(name), 100);
    return listed == id;
  });
  return found;
}

std::optional<unsigned> IdOfOwner(const char* table, std::string_view name) {
  std::optional<unsigned> found = ParseNumber<std::uint16_t>(name);
  SearchOwners(table, [&](std::string_view listed, unsigned id) {
    if (listed == name) found = id;
    return listed == name;
  });
  return found;
}

}  // namespace sandlot::agent
