#include <fmt/core.h>

#include <sys/stat.h>
#include <algorithm>

#include <filesystem>

#include "base/crypto.h"
#include "base/files.h"
#include "base/json.h"
#include "base/text.h"
#include "image/layer.h"
#include "image/oci.h"

namespace sandlot {
namespace {

constexpr std::string_view kBlobs = "blobs/sha256/";
constexpr std::string_view kDigestPrefix = "sha256:";
constexpr std::size_t kJsonDepth = 64;
constexpr int kMostNestedIndexes = 4;

// Paths within the archive.
struct Manifest {
  std::string config;
  std::vector<std::string> layers;
};

std::vector<Json> Elements(const Json& array) {
  std::vector<Json> elements;
  for (auto items = array.Items(); auto item = items.Next();) elements.push_back(item->value);
  return elements;
}

std::string HexOf(const Json& digest) {
  const std::string text = digest.String();
  return text.starts_with(kDigestPrefix) ? text.substr(kDigestPrefix.size()) : text;
}

std::string BlobPath(const Json& descriptor) {
  return std::string(kBlobs) + HexOf(descriptor["digest"]);
}

Result<Json> TheOne(const std::vector<Json>& images) {
  const auto is_other_name = [&](const Json& image) {
    return image["digest"].is(Json::Kind::kString) &&
           HexOf(image["digest"]) == HexOf(images[0]["digest"]);
  };
  if (!images.empty() && std::all_of(images.begin() + 1, images.end(), is_other_name))
    return images[0];
  return Fail(fmt::format("it holds {} images for linux/{}; it must hold one", images.size(),
                          OciArchitecture()));
}

class Archive {
 public:
  explicit Archive(UniqueFd directory) : directory_(std::move(directory)) {}

  // A blob must match the digest in its path; any other file, `digest` unless that is empty.
  Result<UniqueFd> OpenChecked(const std::string& path, std::string digest = "") const {
    UniqueFd file = TRY(OpenInRoot(directory_.get(), path, O_RDONLY));
    if (path.starts_with(kBlobs)) digest = path.substr(kBlobs.size());
    if (digest.empty()) return file;
    Sha256 hash;
    TRY(hash.AddFile(file.get(), path));
    if (hash.TakeHex() != digest) return Fail(path + " is damaged: it does not match its digest");
    ::lseek(file.get(), 0, SEEK_SET);
    return file;
  }

  Result<Json> ReadJson(const std::string& path) const {
    const UniqueFd file = TRY(OpenChecked(path));
    Result<Json> json = Json::Parse(TRY(ReadAll(file.get(), path)), kJsonDepth);
    if (!json) return Fail(path + " is not valid JSON: " + json.error().message);
    return json;
  }

  Result<Manifest> ReadManifest() const {
    if (Exists("manifest.json", directory_.get())) return ReadDockerManifest();
    if (Exists("index.json", directory_.get())) return ReadOciManifest();
    return Fail(
        "it has neither index.json nor manifest.json; use `docker save`, not `docker export`");
  }

 private:
  Result<Manifest> ReadDockerManifest() const {
    const Json image = TRY(TheOne(Elements(TRY(ReadJson("manifest.json")))));
    Manifest manifest{.config = image["Config"].String()};
    for (const Json& layer : Elements(image["Layers"])) manifest.layers.push_back(layer.String());
    return manifest;
  }

  Result<Manifest> ReadOciManifest() const {
    Json document = TRY(ReadJson("index.json"));
    for (int depth = 0; depth < kMostNestedIndexes && document["layers"].is(Json::Kind::kNull);
         ++depth) {
      std::vector<Json> images = Elements(document["manifests"]);
      std::erase_if(images, [](const Json& image) {
        const std::string architecture = image["platform"]["architecture"].String();
        return !architecture.empty() && architecture != OciArchitecture();
      });
      document = TRY(ReadJson(BlobPath(TRY(TheOne(images)))));
    }
    Manifest manifest{.config = BlobPath(document["config"])};
    for (const Json& layer : Elements(document["layers"]))
      manifest.layers.push_back(BlobPath(layer));
    return manifest;
  }

  UniqueFd directory_;
};

// A jail mounts on these before it has entered the image, so none may be a link.
Result<> MakeFitForJails(const std::string& root) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  for (const char* name : {"dev", "etc", "opt", "opt/sandlot", "proc", "sandbox", "tmp"}) {
    const std::string path = root + "/" + name;
    if (fs::is_directory(fs::symlink_status(path, ignored))) continue;
    ::unlink(path.c_str());
    if (::mkdir(path.c_str(), 0755) != 0 || ::chmod(path.c_str(), 0755) != 0) {
      return SystemError("create", path);
    }
  }
  const std::string users = root + "/etc/passwd";
  if (!fs::is_regular_file(fs::symlink_status(users, ignored))) {
    ::unlink(users.c_str());
    TRY(CreateFile(users, "root:x:0:0::/root:/bin/sh\n", 0644));
  }
  // Container engines supply this file, so images have none that is of use.
  ::unlink((root + "/etc/hosts").c_str());
  return CreateFile(root + "/etc/hosts", "127.0.0.1 localhost sandbox\n::1 localhost\n", 0644);
}

Result<std::string> Unpack(const ImageCatalog& catalog, const std::string& file,
                           const std::string& scratch) {
  const UniqueFd input = TRY(Open(file == "-" ? "/dev/stdin" : file, O_RDONLY));
  Progress reading("Reading the archive");
  TRY(ApplyLayer(input.get(), scratch + "/archive", &reading));
  const Archive archive(TRY(Open(scratch + "/archive", O_PATH | O_DIRECTORY)));
  const Manifest manifest = TRY(archive.ReadManifest());
  const Json config = TRY(archive.ReadJson(manifest.config));
  if (config["os"].String() != "linux" || config["architecture"].String() != OciArchitecture()) {
    return Fail(fmt::format("it is for {}/{}, and this machine is linux/{}", config["os"].String(),
                            config["architecture"].String(), OciArchitecture()));
  }
  const std::vector<Json> digests = Elements(config["rootfs"]["diff_ids"]);
  if (digests.empty() || digests.size() != manifest.layers.size()) {
    return Fail("its manifest and its configuration list different layers");
  }
  std::string path = catalog.PathFor(config.text());
  if (Exists(path)) return path;
  const std::string root = scratch + "/root";
  for (std::size_t i = 0; i < digests.size(); ++i) {
    Progress progress(fmt::format("Unpacking layer {} of {}", i + 1, digests.size()));
    const UniqueFd layer = TRY(archive.OpenChecked(manifest.layers[i], HexOf(digests[i])));
    TRY(ApplyLayer(layer.get(), root, &progress));
  }
  TRY(MakeFitForJails(root));
  std::error_code ignored;
  std::filesystem::remove_all(scratch + "/archive", ignored);  // Or it would be synced too.
  TRY(catalog.Publish(root, path, "imported from " + ToUtf8(file)));
  return path;
}

}  // namespace

Result<std::string> ImportImage(const ImageCatalog& catalog, const std::string& file,
                                const std::string& name) {
  TRY(CheckImageName(name));
  std::string path;
  const Result<> imported = catalog.WithScratch([&](const std::string& scratch) -> Result<> {
    path = TRY(Unpack(catalog, file, scratch));
    return catalog.Name(path, name);
  });
  if (!imported) return Fail(fmt::format("cannot import {}: {}", file, imported.error().message));
  return path;
}

}  // namespace sandlot
