// A command's result on stdout: text for people, or with --json one value for programs.
#pragma once

#include <string>
#include <vector>

#include "base/json_writer.h"

namespace sandlot {

inline constexpr int kWorkFailed = 1;  // The user's code failed, or doctor found a gap.
inline constexpr int kTrouble = 2;     // The command could not do its job.

class Output {
 public:
  explicit Output(bool is_json) : is_json_(is_json) {}

  bool is_json() const { return is_json_; }

  // Prints one of the two, and gives `status`, for the command to return.
  Result<int> Finish(const Json& json, std::string_view text = "", int status = 0) const;

  // A part of the text that need not wait for the rest.
  Result<> Text(std::string_view text) const;

  // Refuses to put both an archive and JSON on stdout.
  Result<> CheckArchiveTarget(std::string_view file) const;

  // Always on stderr; with --json, on stdout too.
  void Report(const Error& error) const;

 private:
  bool is_json_;
};

// The first row is the heading. Control characters are shown as spaces.
using Table = std::vector<std::vector<std::string>>;
std::string FormatTable(const Table& rows);

// {NAME: [ITEM, ...]}
Json Listing(std::string_view name, const std::vector<Json>& items);

// {"deleted": true}
Json DeletionResult();

}  // namespace sandlot
