// The file of a backup:
//
//   sandlot backup 1\n
//   NAME SIZE\n BYTES      for each section; SIZE has 20 digits
//   SHA256\n               of all before it, in hex
//
// A section is an archive of what belongs in the data directory's folder NAME, but for the last,
// `summary`, which is JSON.
#pragma once

#include "archive/format.h"

namespace sandlot {

inline constexpr std::string_view kSummarySection = "summary";

class BackupWriter {
 public:
  // The file must be empty, and open for reading too.
  static Result<BackupWriter> Begin(int file);

  // If `fill` fails, nothing of the section remains.
  Result<> Add(std::string_view name, const std::function<Result<>(const ByteSink&)>& fill);

  // The bytes of the last section, which can still be withdrawn.
  ByteSource ReadLast() const;
  Result<> WithdrawLast();

  // Only this makes it whole. It is then on disk.
  Result<> Close();

 private:
  explicit BackupWriter(int file) : file_(file) {}

  Result<> Append(std::string_view bytes);

  int file_;
  std::uint64_t size_ = 0;
  std::uint64_t last_heading_ = 0;
  std::uint64_t last_content_ = 0;
};

struct BackupSection {
  std::string name;
  ByteSource content;
};

class BackupReader {
 public:
  // Reads it all, and refuses it unless it is whole.
  static Result<BackupReader> Open(const std::string& path);

  Result<> ForEach(const std::function<Result<>(const BackupSection&)>& take) const;

 private:
  BackupReader(UniqueFd file, std::uint64_t start, std::uint64_t end)
      : file_(std::move(file)), start_(start), end_(end) {}

  UniqueFd file_;
  std::uint64_t start_;
  std::uint64_t end_;
};

// Gives all that is left of `source` to `take`.
Result<> Drain(const ByteSource& source, const ByteSink& take);

}  // namespace sandlot
