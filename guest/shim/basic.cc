#include "shim/basic.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <cstdlib>

#include "channel/job.h"
#include "shim/fork_server.h"

namespace sandlot::shim {
namespace {

constexpr std::uint64_t kReadFile = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_EXECUTE;
constexpr std::uint64_t kReadTree = kReadFile | LANDLOCK_ACCESS_FS_READ_DIR;
constexpr std::uint64_t kTruncate = 1U << 14U;

class Ruleset {
 public:
  // It denies all that this kernel can, which is more than our headers may know of.
  Ruleset() {
    const long version =
        ::syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION);
    Require(version > 0, "use Landlock");
    constexpr std::array kRightsInVersion{13U, 14U, 15U, 15U, 16U};
    handled_ =
        (1U << kRightsInVersion[std::min<std::size_t>(version, kRightsInVersion.size()) - 1]) - 1;
    // Files; binding and connecting TCP sockets; abstract sockets and signals.
    const std::array<std::uint64_t, 3> denied{handled_, version >= 4 ? 3U : 0U,
                                              version >= 6 ? 3U : 0U};
    rules_ = UniqueFd(
        static_cast<int>(::syscall(SYS_landlock_create_ruleset, denied.data(), sizeof denied, 0)));
    Require(static_cast<bool>(rules_), "make a Landlock ruleset");
  }

  void Allow(const char* path, std::uint64_t rights, int directory = AT_FDCWD) const {
    const UniqueFd place(::openat(directory, path, O_PATH | O_NOFOLLOW | O_CLOEXEC));
    struct stat status{};
    Require(::fstat(place.get(), &status) == 0, "find a place for a Landlock rule");
    if (S_ISLNK(status.st_mode)) return;
    const landlock_path_beneath_attr rule{
        .allowed_access = rights & (S_ISDIR(status.st_mode) ? handled_ : kReadFile),
        .parent_fd = place.get()};
    Require(
        ::syscall(SYS_landlock_add_rule, rules_.get(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0,
        "add a Landlock rule");
  }

  void Enforce() const {
    Require(::syscall(SYS_landlock_restrict_self, rules_.get(), 0) == 0, "apply Landlock");
  }

 private:
  std::uint64_t handled_ = 0;
  UniqueFd rules_;
};

// A rule covers all that is beneath its place, so the root itself cannot have one.
void AllowImage(const Ruleset& rules) {
  DIR* root = ::opendir("/");
  Require(root != nullptr, "list the root");
  while (const dirent* entry = ::readdir(root)) {
    const std::string_view name(static_cast<const char*>(entry->d_name));
    if (name != "." && name != ".." && name != "sandbox")
      rules.Allow(static_cast<const char*>(entry->d_name), kReadTree, ::dirfd(root));
  }
  ::closedir(root);
}

}  // namespace

BasicSite MakeBasicSite(const SpawnRequest& request) {
  const std::string_view folder = request.code_folder.view();
  errno = EINVAL;  // We are root, and the daemon must not be able to make a guest so.
  Require(request.slot < kMostSlots && !folder.contains('/') && !folder.starts_with('.'),
          "take that request");
  BasicSite site{.uid = ::getgid() + request.slot, .directory = "/sandbox/run-XXXXXX"};
  Require(::mkdtemp(site.directory.data()) != nullptr && ::chdir(site.directory.c_str()) == 0,
          "make the run's directory");
  for (const char* name : kOwnFolders)
    Require(::mkdir(name, 0755) == 0 && ::chown(name, site.uid, -1) == 0,
            "make a directory for the run");
  Require(::chown(".", site.uid, -1) == 0 && ::chdir("work") == 0, "enter the working directory");
  if (folder.empty()) return site;
  site.code_folder = std::string(kCodeFoldersDirectory) + "/" + std::string(folder);
  Require(::symlink(site.code_folder.c_str(), kCodeFolder) == 0, "link the code folder");
  return site;
}

int ConfineBasic(const SpawnRequest& request, const BasicSite& site, int proc,
                 const RunFilter& filter) {
  // If the host runs out of memory, guests should go first, and their wardens stay.
  const UniqueFd rank(::openat(proc, "self/oom_score_adj", O_WRONLY | O_CLOEXEC));
  Require(::write(rank.get(), "1000", 4) == 4, "set the OOM score");
  const rlimit file_size{request.disk_bytes, request.disk_bytes};
  Require(::setrlimit(RLIMIT_FSIZE, &file_size) == 0, "limit the size of files");

  const Ruleset rules;
  AllowImage(rules);
  rules.Allow("/dev", LANDLOCK_ACCESS_FS_WRITE_FILE | kTruncate);
  rules.Allow(site.directory.c_str(),
              ~(LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_BLOCK));
  if (!site.code_folder.empty()) rules.Allow(site.code_folder.c_str(), kReadTree);
  DropPrivileges(site.uid);
  rules.Enforce();
  return filter.Apply(SECCOMP_FILTER_FLAG_NEW_LISTENER);
}

}  // namespace sandlot::shim
