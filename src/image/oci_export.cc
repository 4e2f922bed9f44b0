#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdio>

#include "base/crypto.h"
#include "base/files.h"
#include "image/oci.h"
#include "image/progress.h"
#include "image/tar_writer.h"

namespace sandlot {
namespace {

struct Blob {
  static Blob Of(std::string_view content) { return {Sha256Hex(content), content.size()}; }

  std::string Path() const { return "blobs/sha256/" + digest; }
  std::string Descriptor(std::string_view type) const {
    return fmt::format(
        R"("mediaType":"application/vnd.oci.image.{}","digest":"sha256:{}","size":{})", type,
        digest, size);
  }

  std::string digest;
  std::uint64_t size = 0;
};

Result<> WriteLayer(const std::string& path, const std::string& step, const ByteSink& sink) {
  Progress progress(step);
  TarWriter layer([&](std::string_view bytes) {
    progress.Add(bytes.size());
    return sink(bytes);
  });
  TRY(layer.AddTree(path));
  return layer.Close();
}

// An image never changes, so reading it twice spares a temporary copy.
Result<Blob> MeasureLayer(const std::string& path) {
  Sha256 hash;
  std::uint64_t size = 0;
  TRY(WriteLayer(path, "Hashing the image", [&](std::string_view bytes) {
    hash.Add(bytes);
    size += bytes.size();
    return Result<>();
  }));
  return Blob{hash.TakeHex(), size};
}

}  // namespace

Result<> WriteImageArchive(const ImageExport& image, const ByteSink& sink,
                           const std::string& second_version) {
  std::vector layers{TRY(MeasureLayer(image.path))};
  if (!image.top_layer.empty()) layers.push_back(Blob::Of(image.top_layer));
  const auto list = [&](const auto& describe) {
    std::string items;
    for (const Blob& layer : layers) items += (items.empty() ? "" : ",") + describe(layer);
    return items;
  };
  const std::string config = fmt::format(
      R"({{"architecture":"{}","os":"linux","config":{{"Cmd":["bash"],)"
      R"("Env":["PATH=/opt/node/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"]}},)"
      R"("rootfs":{{"type":"layers","diff_ids":[{}]}}}})",
      OciArchitecture(), list([](const Blob& layer) { return "\"sha256:" + layer.digest + "\""; }));
  const std::string manifest = fmt::format(
      R"({{"schemaVersion":2,"mediaType":"application/vnd.oci.image.manifest.v1+json",)"
      R"("config":{{{}}},"layers":[{}]}})",
      Blob::Of(config).Descriptor("config.v1+json"),
      list([](const Blob& layer) { return "{" + layer.Descriptor("layer.v1.tar") + "}"; }));

  std::vector<std::string> tags;
  std::vector<std::string> entries;
  for (const std::string& version : {image.version, second_version}) {
    if (version.empty()) continue;
    tags.push_back(fmt::format(R"("{}:{}")", kImageRepository, version));
    entries.push_back(fmt::format(
        R"({{{},"annotations":{{"io.containerd.image.name":{},"org.opencontainers.image.ref.name":"{}"}}}})",
        Blob::Of(manifest).Descriptor("manifest.v1+json"), tags.back(), version));
  }

  TarWriter archive(sink);
  constexpr mode_t kFile = S_IFREG | 0644;
  TRY(archive.AddEntry("oci-layout", kFile, R"({"imageLayoutVersion":"1.0.0"})"));
  TRY(archive.AddEntry(
      "index.json", kFile,
      fmt::format(R"({{"schemaVersion":2,"manifests":[{}]}})", fmt::join(entries, ","))));
  TRY(archive.AddEntry(
      "manifest.json", kFile,
      fmt::format(R"([{{"Config":"{}","RepoTags":[{}],"Layers":[{}]}}])", Blob::Of(config).Path(),
                  fmt::join(tags, ","),
                  list([](const Blob& layer) { return "\"" + layer.Path() + "\""; }))));
  for (const std::string& blob : {config, manifest, image.top_layer}) {
    if (!blob.empty()) TRY(archive.AddEntry(Blob::Of(blob).Path(), kFile, blob));
  }
  TRY(archive.AddFile(layers[0].Path(), layers[0].size,
                      std::bind_front(WriteLayer, image.path, "Writing the image")));
  return archive.Close();
}

std::string_view OciArchitecture() {
#if defined(__x86_64__)
  return "amd64";
#else
  return "arm64";
#endif
}

Result<> ExportImage(const ImageExport& image, const std::string& file) {
  const UniqueFd pin = TRY(PinImage(image.path));
  const auto write = [&](int fd) {
    return WriteImageArchive(
        image, [&](std::string_view bytes) { return WriteAll(fd, bytes, file); },
        ImageId(image.path));
  };
  if (file == "-") return write(STDOUT_FILENO);
  // So that a failure leaves neither half an archive nor an earlier one damaged.
  const std::string draft = file + ".part";
  const UniqueFd output = TRY(Open(draft, O_WRONLY | O_CREAT | O_TRUNC));
  Result<> written = write(output.get());
  if (written && std::rename(draft.c_str(), file.c_str()) != 0)
    written = SystemError("create", file);
  if (!written) ::unlink(draft.c_str());
  return written;
}

}  // namespace sandlot
