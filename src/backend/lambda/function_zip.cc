#include "backend/lambda/function_zip.h"

#include <archive.h>
#include <archive_entry.h>
#include <dirent.h>
#include <fmt/core.h>

#include <map>
#include <set>

#include "backend/guest_files.h"
#include "base/crypto.h"
#include "base/files.h"
#include "base/json.h"
#include "base/text.h"

namespace sandlot {
namespace {

constexpr MiB kLargestFunctionZip{50};
constexpr MiB kLargestFunction{250};

std::map<std::string, std::string_view> RunnerFiles(Language language) {
  const bool is_python = language == Language::kPython;
  std::map<std::string, std::string_view> files;
  for (const std::vector<EmbeddedFile>& layer : {GuestFiles(), LambdaFiles()}) {
    for (const auto& [name, content] : layer) {
      if (name.ends_with(is_python ? ".py" : ".js")) files[std::string(name)] = content;
    }
  }
  return files;
}

std::string DigestOfRunner(Language language) {
  Sha256 digest;
  for (const auto& [name, content] : RunnerFiles(language)) digest.Add(name + Sha256Hex(content));
  return digest.TakeHex();
}

class ZipWriter {
 public:
  ZipWriter() {
    ::archive_write_set_format_zip(zip_.get());
    ::archive_write_set_options(zip_.get(), "zip:compression-level=1");
    ::archive_write_set_bytes_per_block(zip_.get(), 0);
    const auto write = [](archive*, void* bytes, const void* more, std::size_t size) -> la_ssize_t {
      static_cast<std::string*>(bytes)->append(static_cast<const char*>(more), size);
      return static_cast<la_ssize_t>(size);
    };
    ::archive_write_open(zip_.get(), &bytes_, nullptr, write, nullptr);
  }

  // A link's content is its target.
  Result<> Add(const std::string& path, std::string_view content, mode_t mode = S_IFREG | 0644) {
    const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(::archive_entry_new(),
                                                                         ::archive_entry_free);
    ::archive_entry_set_pathname(entry.get(), path.c_str());
    ::archive_entry_set_mode(entry.get(), mode);
    if (S_ISLNK(mode))
      ::archive_entry_set_symlink(entry.get(), std::string(std::exchange(content, {})).c_str());
    ::archive_entry_set_size(entry.get(), std::ssize(content));
    if (::archive_write_header(zip_.get(), entry.get()) < ARCHIVE_WARN ||
        (!content.empty() && ::archive_write_data(zip_.get(), content.data(), content.size()) < 0))
      return Fail("cannot zip " + Quoted(ToUtf8(path)));
    unpacked_ += content.size();
    if (bytes_.size() <= kLargestFunctionZip.bytes() && unpacked_ <= kLargestFunction.bytes())
      return {};
    return Fail(fmt::format("with its packages, the code is larger than Lambda takes: {} MiB "
                            "zipped, and {} MiB unzipped",
                            kLargestFunctionZip.count, kLargestFunction.count),
                ErrorKind::kTooLarge);
  }

  Result<std::string> Finish() {
    if (::archive_write_close(zip_.get()) != ARCHIVE_OK) return Fail("cannot finish a zip");
    return std::move(bytes_);
  }

 private:
  std::string bytes_;
  std::uint64_t unpacked_ = 0;
  std::unique_ptr<archive, int (*)(archive*)> zip_{::archive_write_new(), ::archive_write_free};
};

// Nothing, for what is no directory.
std::set<std::string> NamesIn(int parent, const std::string& path) {
  std::set<std::string> names;
  const int fd = ::openat(parent, path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  const std::unique_ptr<DIR, int (*)(DIR*)> directory(::fdopendir(fd), ::closedir);
  while (const dirent* entry = directory ? ::readdir(directory.get()) : nullptr)
    names.insert(entry->d_name);
  for (const char* dots : {".", ".."}) names.erase(dots);
  return names;
}

// It follows no link, and opens only names that it has listed, since a package is anyone's work.
class PackageCopier {
 public:
  PackageCopier(int packages, ZipWriter& zip) : packages_(packages), zip_(zip) {
    for (const std::string& name : NamesIn(packages, ".")) {
      if (!name.starts_with('@') && !name.starts_with('.')) left_.insert(name);
      if (!name.starts_with('@')) continue;
      for (const std::string& member : NamesIn(packages, name))
        left_.insert(fmt::format("{}/{}", name, member));
    }
  }

  // In any string, since `require` may be given a variable.
  Result<> CopyNamedIn(std::string code) {
    std::ranges::replace_if(code, [](char c) { return c == '\'' || c == '`'; }, '"');
    for (const std::string& name : std::set(left_)) {
      if (code.contains('"' + name + '"') || code.contains('"' + name + '/')) TRY(Copy(name));
    }
    return {};
  }

  Result<> Copy(const std::string& name) { return left_.erase(name) > 0 ? Walk(name) : Result<>(); }

 private:
  Result<> Walk(const std::string& path) {
    struct stat status{};
    if (::fstatat(packages_, path.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0)
      return SystemError("find the package's file", path);
    if (!S_ISREG(status.st_mode)) {
      for (const std::string& name : NamesIn(packages_, path))
        TRY(Walk(fmt::format("{}/{}", path, name)));
      return {};
    }
    const std::string content = TRY(ReadFile(path, packages_));
    const mode_t mode = (status.st_mode & S_IXUSR) != 0 ? 0755 : 0644;
    TRY(zip_.Add("node_modules/" + path, content, S_IFREG | mode));
    if (!path.ends_with("/package.json")) return {};
    const Json manifest = Json::Parse(content, 64).value_or(Json());
    for (const char* list : {"dependencies", "optionalDependencies", "peerDependencies"}) {
      for (auto needs = manifest[list].Items(); const auto need = needs.Next();)
        TRY(Copy(need->name));
    }
    return {};
  }

  int packages_;
  ZipWriter& zip_;
  std::set<std::string> left_;
};

Result<> CopyFolder(const CodeFolder& folder, ZipWriter& zip) {
  for (const InputFile& file : folder.contents) {
    const std::string path = "task/" + file.path;
    if (file.kind == FrameKind::kCodeLink) TRY(zip.Add(path, file.link, S_IFLNK | 0777));
    if (file.kind == FrameKind::kCodeDirectory) TRY(zip.Add(path, "", S_IFDIR | 0755));
    if (!file.open) continue;
    const UniqueFd opened = TRY(file.open());
    const mode_t mode = file.kind == FrameKind::kCodeProgram ? 0755 : 0644;
    TRY(zip.Add(path, TRY(ReadAll(opened.get(), path)), S_IFREG | mode));
  }
  return {};
}

}  // namespace

std::string DigestOfFunction(const Job& job) {
  static const std::array runners{DigestOfRunner(Language::kPython),
                                  DigestOfRunner(Language::kJavaScript)};
  return Sha256Hex(runners.at(std::to_underlying(job.language)) + Sha256Hex(job.source) +
                   (job.folder ? job.folder->name : ""));
}

Result<std::string> ZipFunction(const Job& job, int packages) {
  ZipWriter zip;
  for (const auto& [name, content] : RunnerFiles(job.language)) TRY(zip.Add(name, content));
  TRY(zip.Add("code.json", Json::FromString(job.source).text()));
  if (job.folder) TRY(CopyFolder(*job.folder, zip));
  if (job.language == Language::kJavaScript) {
    PackageCopier copier(packages, zip);
    TRY(copier.Copy("acorn"));  // For the runner.
    TRY(copier.CopyNamedIn(job.source));
  }
  return zip.Finish();
}

}  // namespace sandlot
