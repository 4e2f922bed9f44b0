#include "cli/api_key.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/crypto.h"
#include "base/files.h"
#include "base/log.h"
#include "base/process.h"
#include "base/text.h"
#include "cli/settings.h"

namespace sandlot {
namespace {

Result<std::string> CheckedKey(std::string_view text, const std::string& source) {
  const std::string_view key = Trim(WithoutByteOrderMark(text));
  if (key.empty() || !std::ranges::all_of(key, [](char c) { return c >= ' ' && c <= '~'; })) {
    return Fail(source + " must hold one line of printable ASCII, the API key");
  }
  return std::string(key);
}

}  // namespace

Result<std::string> LoadKey(const KeySource& source, const std::string& data_dir) {
  if (Environment(source.variable).empty()) {
    const std::string path = data_dir + "/" + std::string(source.file);
    const std::string fresh = "sl_" + RandomHex(24) + "\n";
    if (TRY(ReadOrCreateFile(path, fresh)) == fresh)
      Log(LogLevel::kInfo, source.event).With("path", path);
  }
  return ReadKey(source, data_dir);
}

Result<std::string> ReadKey(const KeySource& source, const std::string& data_dir) {
  if (const std::string given = Environment(source.variable); !given.empty())
    return CheckedKey(given, source.variable);
  const std::string path = data_dir + "/" + std::string(source.file);
  const Result<std::string> text = ReadTextFile(path);
  if (!text) {
    const bool is_roots = ::geteuid() != 0 && Exists(kRootsDataDirectory);
    return Fail(fmt::format("{}; set {}, or {}", text.error().message, source.variable,
                            is_roots ? "use sudo for the system's daemon"
                                     : "give the daemon's --data-dir. If no daemon runs yet, start "
                                       "one with `sandlot serve`"),
                ErrorKind::kUnauthorized);
  }
  return CheckedKey(*text, path);
}

}  // namespace sandlot
