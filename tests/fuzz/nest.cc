#include "fuzz/nest.h"

#include <fmt/core.h>

#include "base/files.h"
#include "base/text.h"
#include "fuzz/fuzz.h"

namespace sandlot::fuzz {
namespace {

constexpr std::size_t kMostEntries = 6;
constexpr std::size_t kMostSteps = 3;
// A path may lead through each link before it, and a layer is applied twice.
constexpr std::size_t kNestDepth = 2 * kMostEntries * (kMostSteps + 1) * kMostSteps;

}  // namespace

const Nest& Nest::Get() {
  static const Nest nest;
  return nest;
}

Nest::Nest() {
  // On a busy disk, making and removing files takes most of the time.
  const bool is_in_memory = std::getenv("TMPDIR") == nullptr && ::access("/dev/shm", W_OK) == 0;
  std::string name =
      (is_in_memory ? "/dev/shm" : std::filesystem::temp_directory_path()) / "sandlot-fuzz-XXXXXX";
  Require(::mkdtemp(name.data()));
  parent_ = root_ = name;
  for (std::size_t depth = 0; depth < kNestDepth; ++depth) parent_ /= "n";
  Require(CreateDirectories(parent_ / "top") && CreateFile(parent_ / "a", "outside", 0600));
}

Nest::~Nest() {  // NOLINT(bugprone-exception-escape): only running out of memory throws.
  std::error_code ignored;
  std::filesystem::remove_all(root_, ignored);
}

std::string Nest::PathOf(std::string_view letters) const {
  static const std::map<char, std::string_view> names{{'^', ".."},
                                                      {'.', "."},
                                                      {'b', "b"},
                                                      {'e', "entrypoint.sh"},
                                                      {'S', "SKILL.md"},
                                                      {'g', ".git"},
                                                      {'E', "Entrypoint.sh"},
                                                      {'M', "__MACOSX"},
                                                      {'w', ".wh.a"},
                                                      {'W', ".wh..."},
                                                      {'o', ".wh..wh..opq"},
                                                      {'/', ""}};
  std::string path;
  for (const char letter : letters.substr(0, kMostSteps)) {
    const auto name = names.find(letter);
    if (path.empty() && letter == '/') {
      path = parent_;
    } else {
      path.append(path.empty() ? "" : "/").append(name != names.end() ? name->second : "a");
    }
  }
  return path;
}

auto Nest::EntriesOf(std::string_view script) const -> std::vector<Entry> {
  static const std::map<char, mode_t> types{{'d', S_IFDIR}, {'p', S_IFIFO}, {'l', S_IFLNK}};
  std::vector<Entry> entries;
  while (!script.empty() && entries.size() < kMostEntries) {
    Pieces words = Split(TakeLine(script), ' ');
    if (words.size() < 2) continue;
    words.resize(3);
    const auto type = types.find(words[0][0]);
    entries.push_back({.type = type != types.end() ? type->second : S_IFREG,
                       .path = PathOf(words[1]),
                       .link = PathOf(words[2]),
                       .is_hard_link = words[0][0] == 'h'});
  }
  return entries;
}

// A directory's time tells if anything has come or gone in it.
std::string Nest::Survey() const {
  std::string survey;
  for (const std::filesystem::path& path :
       {parent_ / "a", parent_, parent_ / "..", parent_ / "../.."}) {
    struct stat status{};
    Require(::lstat(path.c_str(), &status) == 0);
    survey += fmt::format("{} {} {} {} {}\n", status.st_ino, status.st_mode, status.st_nlink,
                          status.st_size, status.st_mtime);
    const std::array<timespec, 2> long_ago{{{.tv_sec = 1}, {.tv_sec = 1}}};
    if (status.st_mtime != 1) Require(::utimensat(AT_FDCWD, path.c_str(), long_ago.data(), 0) == 0);
  }
  return survey;
}

void Nest::Within(const std::function<void()>& unpack) const {
  Survey();  // It sets the times back.
  const std::string before = Survey();
  const UniqueFd home = Open(".", O_PATH).value();
  std::filesystem::current_path(parent_ / "top");
  unpack();
  for (const auto& entry : std::filesystem::directory_iterator("."))
    std::filesystem::remove_all(entry);
  Require(::fchdir(home.get()) == 0 && Survey() == before);
}

}  // namespace sandlot::fuzz
