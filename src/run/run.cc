#include "run/run.h"

#include <fmt/core.h>

#include <array>

#include "base/text.h"

namespace sandlot {

std::string_view NameOf(FailureKind kind) {
  constexpr std::array kNames{"invalid_input", "syntax",  "exception", "invalid_output",
                              "stderr",        "timeout", "memory",    "process_limit",
                              "disk",          "crash",   "cancelled", "interrupted"};
  return kNames.at(std::to_underlying(kind));
}

std::string_view NameOf(Language language) {
  return language == Language::kPython ? "python" : "javascript";
}

RunFailure FieldFailure(FailureKind kind, std::vector<FieldProblem> problems) {
  constexpr std::size_t kShown = 10;
  const std::string_view noun = kind == FailureKind::kInvalidInput ? "input" : "output";
  std::string message;
  for (std::size_t i = 0; i < std::min(problems.size(), kShown); ++i) {
    message += fmt::format("{}{} \"{}\": {}", i > 0 ? "\n" : "", noun,
                           Abbreviate(problems[i].name, 100), problems[i].message);
  }
  if (problems.size() > kShown) message += fmt::format("\nand {} more", problems.size() - kShown);
  return {.kind = kind, .message = std::move(message), .fields = std::move(problems)};
}

std::string_view RunFailure::KindName() const { return error ? NameOf(*error) : NameOf(kind); }

RunFailure FailureOf(const Error& error) {
  return {.message = ToUtf8(error.message), .error = error.kind};
}

void MaskFailure(const Masker& masker, RunFailure& failure) {
  failure.message = masker.Mask(failure.message);
  failure.traceback = masker.Mask(failure.traceback);
  for (FieldProblem& problem : failure.fields) {
    problem = {.name = masker.Mask(problem.name), .message = masker.Mask(problem.message)};
  }
}

}  // namespace sandlot
