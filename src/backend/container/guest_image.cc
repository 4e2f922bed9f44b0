#include "backend/container/guest_image.h"

#include <fmt/core.h>

#include <set>

#include "backend/guest_files.h"
#include "base/crypto.h"
#include "channel/container_run.h"
#include "channel/spawn.h"
#include "image/tar_writer.h"
#include "jail/mounts.h"

namespace sandlot {
namespace {

Result<std::map<std::string, std::string>> GuestLayerFiles(const std::string& image) {
  std::map<std::string, std::string> files{
      {kAgentPath, std::string(AgentProgram().front().content)},
      {kServerFilterPath, TRY(CompileServerFilter()).bpf},
      {kRunFilterPath, TRY(CompileRunFilter()).bpf},
      {"/etc/passwd", TRY(UsersWithSlots(image, 1))}};
  for (const EmbeddedFile& file : GuestFiles())
    files[fmt::format("{}/{}", kGuestFilesDirectory, file.name)] = file.content;
  return files;
}

}  // namespace

Result<ImageExport> WithGuestLayer(const std::string& image) {
  ImageExport whole{.path = image};
  TarWriter layer([&](std::string_view bytes) {
    whole.top_layer += bytes;
    return Result<>();
  });
  std::set<std::string> directories;
  const std::map<std::string, std::string> files = TRY(GuestLayerFiles(image));
  for (const auto& [path, content] : files) {
    for (std::size_t slash = 0; (slash = path.find('/', slash + 1)) != path.npos;) {
      const std::string directory = path.substr(1, slash - 1);
      if (directories.insert(directory).second) TRY(layer.AddEntry(directory, S_IFDIR | 0755));
    }
    TRY(layer.AddEntry(path.substr(1), S_IFREG | (path.starts_with("/etc/") ? 0644 : 0755),
                       content));
  }
  // So that it counts towards the run's one disk limit.
  TRY(layer.AddEntry("tmp", S_IFLNK | 0777, "/sandbox/tmp"));
  TRY(layer.Close());
  // An image that is built again, for updates, keeps its id.
  struct stat top{};
  if (::stat(image.c_str(), &top) != 0) return SystemError("find", image);
  const std::string build = Sha256Hex(fmt::format("{} {}", top.st_mtime, whole.top_layer));
  whole.version = fmt::format("{}-{:.12}", ImageId(image), build);
  return whole;
}

}  // namespace sandlot
