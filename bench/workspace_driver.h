// What the measurements of workspaces share.
#pragma once

#include "base/units.h"
#include "connection.h"

namespace sandlot::bench {

inline constexpr const char* kCommand = "echo $((6 * 7))";

Result<> CheckAnswer(const std::string& printed);

class Driver {
 public:
  explicit Driver(unsigned short port) : connection_(port) {}

  // Each new one becomes the one that the other functions use.
  Result<> Create();
  Result<> Exec();
  Result<std::string> Run(std::string_view script);
  Result<> Ask(ClientRequest request);
  Result<> Stop() { return route_.empty() ? Result<>() : Ask({.method = "POST", .url = "/stop"}); }

 private:
  Connection connection_;
  std::string route_;
  int count_ = 0;
};

struct Step {
  std::function<Result<>()> timed;
  std::function<Result<>()> before = [] { return Result<>(); };
};

// The steps take turns, so that the machine's drift falls on all alike. A first turn is not
// counted.
Result<std::vector<Milliseconds>> Medians(const std::vector<Step>& steps, int turns);

void PrintRatioHeader(std::string_view subject);
void PrintRatio(std::string_view what, Milliseconds ours, std::string_view against,
                Milliseconds theirs);

}  // namespace sandlot::bench
