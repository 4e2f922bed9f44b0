#include "cli/api_key.h"

#include <algorithm>

#include "base/crypto.h"
#include "base/files.h"
#include "base/log.h"
#include "base/process.h"
#include "base/text.h"

namespace sandlot {
namespace {

Result<std::string> Checked(std::string_view text, const std::string& source) {
  const std::string_view key = Trim(WithoutByteOrderMark(text));
  if (key.empty() || !std::ranges::all_of(key, [](char c) { return c >= ' ' && c <= '~'; })) {
    return Fail(source + " must hold one line of printable ASCII, the API key");
  }
  return std::string(key);
}

}  // namespace

Result<std::string> LoadApiKey(const std::string& data_dir) {
  if (Environment("SANDLOT_API_KEY").empty()) {
    const std::string path = data_dir + "/api-key";
    const std::string fresh = "sl_" + RandomHex(24) + "\n";
    if (TRY(ReadOrCreateFile(path, fresh)) == fresh)
      Log(LogLevel::kInfo, "api_key_created").With("path", path);
  }
  return ReadApiKey(data_dir);
}

Result<std::string> ReadApiKey(const std::string& data_dir) {
  if (const std::string given = Environment("SANDLOT_API_KEY"); !given.empty()) {
    return Checked(given, "SANDLOT_API_KEY");
  }
  const std::string path = data_dir + "/api-key";
  const Result<std::string> text = ReadTextFile(path);
  if (!text)
    return Fail(text.error().message + "; set SANDLOT_API_KEY, or give the daemon's --data-dir");
  return Checked(*text, path);
}

}  // namespace sandlot
