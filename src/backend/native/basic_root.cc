#include "backend/native/basic_root.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <filesystem>
#include <map>

#include "base/crypto.h"
#include "base/files.h"
#include "base/process.h"
#include "channel/spawn.h"
#include "image/catalog.h"
#include "jail/mounts.h"
#include "jail/syscall_policy.h"

namespace sandlot {
namespace {

using FilesByPath = std::map<std::string, std::string>;

Result<FilesByPath> AddedFiles(const JailSpec& spec) {
  FilesByPath files;
  for (const EmbeddedFile& file : spec.guest_files)
    files[fmt::format("{}/{}", kGuestFilesDirectory, file.name)] = file.content;
  files[kRunFilterPath] = TRY(CompileBasicRunFilter()).bpf;
  files["/etc/passwd"] = TRY(UsersWithSlots(spec.image_root, spec.max_slots, spec.first_host_id));
  return files;
}

Result<> CopyImage(const std::string& image, const std::string& scratch) {
  const bool can_link = ::link((image + "/etc/passwd").c_str(), (scratch + "/trial").c_str()) == 0;
  return RunProgram({"cp", "--archive", "--no-preserve=xattr",
                     can_link ? "--link" : "--reflink=auto", "--", image, scratch + "/root"});
}

Result<> MakeEmptyDirectory(const std::string& path, mode_t mode) {
  TRY(RunProgram({"rm", "-rf", "--one-file-system", "--", path}));
  if (::mkdir(path.c_str(), mode) != 0 || ::chmod(path.c_str(), mode) != 0)
    return SystemError("create", path);
  return {};
}

Result<> MakeDevices(const std::string& directory) {
  TRY(MakeEmptyDirectory(directory, 0755));
  for (const auto& [name, minor] :
       {std::pair{"null", 3}, {"zero", 5}, {"full", 7}, {"random", 9}, {"urandom", 9}}) {
    const std::string path = directory + "/" + name;
    if (::mknod(path.c_str(), S_IFCHR, makedev(1, minor)) != 0 || ::chmod(path.c_str(), 0666) != 0)
      return SystemError("make the device", path);
    TRY(Open(path, O_RDONLY));  // A file system may forbid them.
  }
  return {};
}

Result<> Furnish(const std::string& root, const FilesByPath& files) {
  // An image's link would lead us into the host.
  for (const char* name : {"/etc", "/opt"}) {
    if (std::filesystem::is_symlink(root + name))
      return Fail(fmt::format("the image's {} is a link", name));
  }
  TRY(CreateDirectories(root + "/opt"));
  TRY(MakeEmptyDirectory(root + kGuestFilesDirectory, 0755));
  ::unlink((root + "/etc/passwd").c_str());
  const mode_t mask = ::umask(022);
  for (const auto& [path, content] : files) {
    TRY(CreateDirectories(root + path.substr(0, path.rfind('/'))));
    TRY(CreateFile(root + path, content, 0755));
  }
  ::umask(mask);
  return MakeDevices(root + "/dev");
}

// The four are the fork servers' own.
Result<> RenewScratch(const std::string& root) {
  TRY(MakeEmptyDirectory(root + "/sandbox", 0711));
  for (const char* name : {"work", "home", "tmp", "code"})
    TRY(MakeEmptyDirectory(root + "/sandbox/" + name, 0700));
  return {};
}

}  // namespace

Result<BasicRoot> BasicRoot::Ensure(const std::string& directory, const JailSpec& spec) {
  if (::geteuid() != 0)
    return Fail("basic isolation needs root, to give each run a user of its own");
  const FilesByPath files = TRY(AddedFiles(spec));
  Sha256 recipe;
  recipe.Add(ImageId(spec.image_root));
  for (const auto& [path, content] : files) recipe.Add(path + Sha256Hex(content));

  const ImageCatalog catalog(directory);
  BasicRoot root{.path = catalog.PathFor(recipe.TakeHex())};
  TRY(catalog.Prune({root.path}));
  TRY(catalog.Ensure(root.path, ImageId(spec.image_root) + " for basic isolation",
                     [&](const std::string& scratch) -> Result<> {
                       TRY(CopyImage(spec.image_root, scratch));
                       return Furnish(scratch + "/root", files);
                     }));
  if (!IsPinned(root.path)) TRY(RenewScratch(root.path));
  root.pin = TRY(PinImage(root.path));
  return root;
}

}  // namespace sandlot
