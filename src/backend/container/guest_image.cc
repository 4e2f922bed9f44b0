#include "backend/container/guest_image.h"

#include <fmt/core.h>

#include <set>

#include "backend/guest_files.h"
#include "base/crypto.h"
#include "channel/container.h"
#include "channel/spawn.h"
#include "image/tar_writer.h"
#include "jail/mounts.h"

namespace sandlot {
namespace {

using Files = std::map<std::string, std::string>;

Result<Files> FilesOfAgent() {
  const SyscallFilter filter = TRY(CompileWorkspaceFilter());
  return Files{{kAgentPath, std::string(AgentProgram().front().content)},
               {kWorkspaceFilterPath, filter.bpf}};
}

Result<std::string> PackFiles(const Files& files,
                              const std::function<Result<>(TarWriter&)>& add_more) {
  std::string packed;
  TarWriter tar([&](std::string_view bytes) {
    packed += bytes;
    return Result<>();
  });
  std::set<std::string> directories;
  for (const auto& [path, content] : files) {
    for (std::size_t slash = 0; (slash = path.find('/', slash + 1)) != path.npos;) {
      const std::string directory = path.substr(1, slash - 1);
      if (directories.insert(directory).second) TRY(tar.AddEntry(directory, S_IFDIR | 0755));
    }
    TRY(tar.AddEntry(path.substr(1), S_IFREG | (path.starts_with("/etc/") ? 0644 : 0755), content));
  }
  if (add_more) TRY(add_more(tar));
  TRY(tar.Close());
  return packed;
}

Result<> AddPlaces(Tmp tmp, TarWriter& layer) {
  for (const char* directory : {"home", "sandbox"}) TRY(layer.AddEntry(directory, S_IFDIR | 0755));
  TRY(layer.AddEntry("home/sandbox", S_IFDIR | 0755, {}, kFirstGuestId));
  // The user's home is that of a run, whose disk covers this link.
  TRY(layer.AddEntry("sandbox/home", S_IFLNK | 0777, "/home/sandbox"));
  return tmp == Tmp::kLink ? layer.AddEntry("tmp", S_IFLNK | 0777, kRunsTmpPath) : Result<>();
}

}  // namespace

Result<std::string> AgentFiles() { return PackFiles(TRY(FilesOfAgent()), nullptr); }

Result<ImageExport> WithGuestLayer(const std::string& image, Tmp tmp) {
  Files files = TRY(FilesOfAgent());
  files[kServerFilterPath] = TRY(CompileServerFilter()).bpf;
  files[kRunFilterPath] = TRY(CompileRunFilter()).bpf;
  files["/etc/passwd"] = TRY(UsersWithSlots(image, 1));
  for (const EmbeddedFile& file : GuestFiles())
    files[fmt::format("{}/{}", kGuestFilesDirectory, file.name)] = file.content;
  ImageExport whole{.path = image};
  whole.top_layer = TRY(PackFiles(files, std::bind_front(AddPlaces, tmp)));
  // An image that is built again, for updates, keeps its id.
  struct stat top{};
  if (::stat(image.c_str(), &top) != 0) return SystemError("find", image);
  const std::string build = Sha256Hex(fmt::format("{} {}", top.st_mtime, whole.top_layer));
  whole.version = fmt::format("{}-{:.12}", ImageId(image), build);
  return whole;
}

}  // namespace sandlot
