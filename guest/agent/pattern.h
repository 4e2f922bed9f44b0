// Regular expressions (PCRE2) and globs, over text that need not be valid UTF-8.
#pragma once

#include <memory>
#include <string_view>

#include "base/result.h"

namespace sandlot::agent {

class Pattern {
 public:
  struct Options {
    bool is_literal = false;
    bool ignores_case = false;
  };

  static Result<Pattern> Compile(std::string_view expression, Options options);

  // Takes *, **, ?, [a-z] and {a,b}. One without a slash matches a name at any depth.
  static Result<Pattern> FromGlob(std::string_view glob);

  // Fails if the expression backtracks without end.
  Result<bool> Matches(std::string_view text) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace sandlot::agent
