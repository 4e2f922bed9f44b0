#include "skill/front_matter.h"

#include <fmt/core.h>
#include <yaml-cpp/yaml.h>

#include "base/text.h"

namespace sandlot {
namespace {

constexpr std::size_t kLongestName = 256;
constexpr std::size_t kLongestDescription = 4096;

// From the opening line on, after as many blank ones as the file has, so that line numbers hold.
Result<std::string> YamlOf(std::string_view text) {
  bool is_open = false;
  for (std::size_t at = 0; at < text.size();) {
    const std::size_t end = std::min(text.find('\n', at), text.size());
    const std::string_view line = text.substr(at, end - at);
    const bool is_fence = line.starts_with("---") && Trim(line) == "---";
    if (is_fence && is_open) return std::string(text.substr(0, at));
    if (!is_fence && !is_open && !Trim(line).empty()) break;
    is_open = is_open || is_fence;
    at = end + 1;
  }
  return Invalid(
      fmt::format("it must start with front matter between two lines of ---, of up to {} KiB",
                  kLargestFrontMatter >> 10U));
}

Result<FrontMatter> MembersOf(const YAML::Node& top) {
  FrontMatter matter;
  if (!top.IsMap()) return matter;
  for (const auto& member : top) {
    const std::string key = AsciiLower(member.first.Scalar());
    if (key != "name" && key != "description") continue;
    if (!member.second.IsScalar() && !member.second.IsNull())
      return Invalid(fmt::format("its {} must be text; put it in quotes", key));
    (key == "name" ? matter.name : matter.description) = ToUtf8(Trim(member.second.Scalar()));
  }
  return matter;
}

}  // namespace

Result<FrontMatter> ParseFrontMatter(std::string_view text) {
  if (text.contains('\0')) return Invalid("it is not UTF-8; is it UTF-16?");
  const std::string yaml = TRY(YamlOf(WithoutByteOrderMark(text)));
  if (!IsUtf8(yaml)) return Invalid("it is not UTF-8");
  FrontMatter matter;
  try {
    matter = TRY(MembersOf(YAML::Load(yaml)));
  } catch (const YAML::Exception& error) {
    return Invalid(fmt::format("line {} is not YAML: {}; put a value that has a colon in quotes",
                               error.mark.line + 1, error.msg));
  }
  if (matter.name.empty()) return Invalid("its front matter has no name");
  if (CountCharacters(matter.name) > kLongestName ||
      CountCharacters(matter.description) > kLongestDescription) {
    return Invalid(fmt::format("its name may have {} characters and its description {}",
                               kLongestName, kLongestDescription));
  }
  return matter;
}

}  // namespace sandlot
