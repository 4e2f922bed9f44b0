#include "cli/api_key.h"

#include <algorithm>
#include <cstdio>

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

// The file appears whole or not at all, since a key that was shown must not be lost.
Result<> CreateKeyFile(const std::string& path, int directory) {
  const std::string draft = path + ".new";
  ::unlink(draft.c_str());
  TRY(CreateFile(draft, "sl_" + RandomHex(24) + "\n", 0600));
  const UniqueFd file = TRY(Open(draft, O_RDONLY));
  if (::fsync(file.get()) != 0 || std::rename(draft.c_str(), path.c_str()) != 0 ||
      ::fsync(directory) != 0) {
    return SystemError("save", path);
  }
  Log(LogLevel::kInfo, "api_key_created").With("path", path);
  return {};
}

}  // namespace

Result<std::string> LoadApiKey(const std::string& data_dir) {
  TRY(CreateDirectories(data_dir));
  if (const std::string given = Environment("SANDLOT_API_KEY"); !given.empty()) {
    return Checked(given, "SANDLOT_API_KEY");
  }
  const std::string path = data_dir + "/api-key";
  const UniqueFd directory = TRY(LockDirectory(data_dir));
  if (!Exists(path)) TRY(CreateKeyFile(path, directory.get()));
  const std::string text = TRY(ReadFile(path));
  return Checked(text, path);
}

}  // namespace sandlot
