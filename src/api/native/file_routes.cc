#include <fmt/core.h>

#include "api/native/door.h"
#include "base/text.h"
#include "http/download.h"

namespace sandlot {
namespace {

Result<> CheckSize(std::uint64_t size, MiB limit) {
  if (size <= limit.bytes()) return {};
  return Fail(fmt::format("the file is larger than {} MiB (limits.file_mib)", limit.count),
              ErrorKind::kTooLarge);
}

struct Upload final : BodySink {
  Upload(NewFile file, MiB limit) : file(std::move(file)), limit(limit) {}

  Result<> Write(std::string_view bytes) override {
    TRY(CheckSize(file.draft->size() + bytes.size(), limit));
    return file.draft->Write(bytes);
  }

  NewFile file;
  MiB limit;
};

Result<std::unique_ptr<BodySink>> BeginUpload(const FileStore& files, MiB limit,
                                              const HttpRequest& request) {
  std::string name = TRY(ParseParameters(request, {"name"}))["name"];
  if (name.empty()) return Invalid("give the file a name: POST /v1/files?name=NAME");
  TRY(RefuseForm(request));
  TRY(CheckSize(ParseNumber<std::uint64_t>(request.Header("content-length")).value_or(0), limit));
  return std::make_unique<Upload>(TRY(files.Begin(std::move(name))), limit);
}

Result<HttpResponse> FinishUpload(const FileStore& files, const HttpRequest& request) {
  const NewFile& file = static_cast<const Upload&>(*request.sink).file;
  TRY(files.Keep(ProjectOf(request).name, {&file, 1}));
  return HttpResponse{.body = std::string(FileReference(file.Described()).text())};
}

Result<HttpResponse> GetFile(const FileStore& files, const HttpRequest& request) {
  const StoredFile file = TRY(files.Find(ProjectOf(request).name, request.captures[0]));
  Download download{.name = file.name, .version = file.id};
  download.whole.file = TRY(files.Read(file));
  download.whole.size = file.size;
  return DownloadResponse(request, std::move(download));
}

Result<HttpResponse> DeleteFile(const FileStore& files, const HttpRequest& request) {
  TRY(files.Delete(ProjectOf(request).name, request.captures[0]));
  return Deleted();
}

Result<HttpResponse> ListFiles(const FileStore& files, const HttpRequest& request) {
  Parameters parameters = TRY(ParseParameters(request, {"cursor", "limit"}));
  const PageRequest page = TRY(ParsePage(parameters));
  const std::vector<StoredFile> listed = TRY(files.List(ProjectOf(request).name, page));
  return PageResponse("files", listed, page, [](const StoredFile& file, JsonWriter& json) {
    WriteFileReference(json, file).Member("created_at", FormatTime(file.created_at));
    json.Member("expires_at",
                file.expires_at ? Json::FromString(FormatTime(*file.expires_at)) : Json());
  });
}

}  // namespace

void AddFileRoutes(const Door& door) {
  const auto files = std::cref(door.storage().files());
  door.Add({.method = "POST",
            .path = "/v1/files",
            .open_sink = std::bind_front(BeginUpload, files, door.runs().limits().file),
            .handle = door.OffTheLoop(std::bind_front(FinishUpload, files))});
  door.AddBlocking("GET", "/v1/files", std::bind_front(ListFiles, files));
  door.AddBlocking("GET", "/v1/files/{}", std::bind_front(GetFile, files));
  door.AddBlocking("DELETE", "/v1/files/{}", std::bind_front(DeleteFile, files));
}

}  // namespace sandlot
