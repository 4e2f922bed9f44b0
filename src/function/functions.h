// Each project's stored functions: a zip of code, how to call it, and a sealed environment.
#pragma once

#include "function/code_folders.h"
#include "project/storage.h"

namespace sandlot {

struct Function {
  std::string project;
  std::string name;
  std::string code;  // Its blob, which no other version has.
  std::uint64_t code_size = 0;
  std::string code_sha256;  // In Base64.
  WallTime updated_at;
  Json settings;  // An object of its door's.
  // Nothing if it was sealed under another key of the vault.
  std::optional<Secrets> environment = Secrets();
};

class Functions {
 public:
  // `unpacked` is the engine's directory of code folders.
  Functions(EventLoop& loop, Storage& storage, int unpacked, MiB most_unpacked)
      : storage_(storage), folders_(unpacked, most_unpacked), workers_(loop, 2) {}

  // These two are quick enough for the event loop. The second is null until `Unpack` has been
  // called.
  Result<Function> Find(const std::string& project, const std::string& name) const;
  CodeFolders::Folder FolderOf(const Function& function) { return folders_.Find(function.code); }

  // The rest block, and belong on these threads, so that a large zip holds up no other storage.
  Workers& workers() { return workers_; }

  Result<CodeFolders::Folder> Unpack(const Function& function);

  // A zip is unpacked before it is stored, so a bad one changes nothing.
  Result<Function> Create(Function function, std::string_view zip);
  Result<Function> ReplaceCode(const std::string& project, const std::string& name,
                               std::string_view zip);
  Result<Function> Change(const std::string& project, const std::string& name,
                          const std::function<Result<>(Function&)>& change);
  Result<> Delete(const std::string& project, const std::string& name);
  // By name, from the first after `after`.
  Result<std::vector<Function>> List(const std::string& project, const std::string& after,
                                     std::uint64_t most) const;

 private:
  Result<std::vector<Function>> Select(Database& database, const std::string& condition,
                                       const std::vector<SqlValue>& values) const;
  Result<Function> FindIn(Database& database, const std::string& project,
                          const std::string& name) const;
  Result<> Write(Function& function) const;
  // Fills in the three members for the code, then has `record` write them.
  Result<> StoreCode(Function& function, std::string_view zip, const Database::Body& record);
  void DropCode(const std::string& code);

  Storage& storage_;
  CodeFolders folders_;
  Workers workers_;  // Last, since its work uses the rest.
};

}  // namespace sandlot
