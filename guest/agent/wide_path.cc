#include "agent/wide_path.h"

#include <filesystem>

#include "channel/agent.h"

namespace sandlot::agent {
namespace {

std::string Expanded(std::string_view text, const Variables& variables) {
  std::string expanded;
  if ((text == "~" || text.starts_with("~/")) && variables.contains("HOME")) {
    expanded = variables.at("HOME");
    text.remove_prefix(1);
  }
  for (std::size_t at = 0; (at = text.find('$')) != text.npos;) {
    expanded += text.substr(0, at);
    text.remove_prefix(at + 1);
    const std::size_t brace = text.starts_with('{') ? 1 : 0;
    std::size_t end = brace;
    while (end < text.size() && IsPlainName(text.substr(end, 1), "_", 1)) ++end;
    const auto found = variables.find(std::string(text.substr(brace, end - brace)));
    const bool is_known =
        found != variables.end() && (brace == 0 || text.substr(end).starts_with('}'));
    expanded += is_known ? found->second : "$";
    if (is_known) text.remove_prefix(end + brace);
    if (expanded.size() > PATH_MAX) break;  // It is refused as it is.
  }
  return expanded.append(text);
}

}  // namespace

std::string WidePath(std::string_view given, const Variables& variables) {
  std::string path =
      (std::filesystem::path(kVolumePath) / Expanded(given, variables)).lexically_normal();
  while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  return path;
}

}  // namespace sandlot::agent
