// The distribution has fmt only as a shared library, and the agent must need none. This file holds
// the one function of it that the other files call.
#define FMT_HEADER_ONLY
#include <fmt/format.h>

namespace {

[[gnu::used]] constexpr std::string (*kFormat)(fmt::string_view, fmt::format_args) = fmt::vformat;

}  // namespace
