#include "agent/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <fmt/core.h>
#include <pcre2.h>

#include <array>
#include <cctype>

#include "base/text.h"

namespace sandlot::agent {
namespace {

constexpr std::string_view kOversizePattern =
    "the pattern is too long; compiled, it may have 64 KiB, which is about 32,000 plain characters";

PCRE2_SPTR Bytes(std::string_view text) {
  return reinterpret_cast<PCRE2_SPTR>(text.empty() ? "" : text.data());
}

std::string MessageFor(int code) {
  std::array<PCRE2_UCHAR, 256> message{};
  ::pcre2_get_error_message(code, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

std::string Literal(char c) {
  return std::ispunct(static_cast<unsigned char>(c)) != 0 ? std::string{'\\', c} : std::string{c};
}

// Appends the set that `glob` starts with, and gives its length; 0 if it has no end.
std::size_t TranslateSet(std::string_view glob, std::string& expression) {
  constexpr std::string_view kLongestClass = "[:xdigit:]";
  const std::size_t first = glob.starts_with("[!") || glob.starts_with("[^") ? 2 : 1;
  std::string members = first == 2 ? "^" : "";
  for (std::size_t i = first; i < glob.size(); ++i) {
    const std::string_view rest = glob.substr(i);
    if (rest[0] == ']' && i > first) {
      expression += "(?!/)[" + members + "]";
      return i + 1;
    }
    if (const std::size_t end =
            rest.starts_with("[:") ? rest.substr(0, kLongestClass.size()).find(":]", 2) : rest.npos;
        end != rest.npos) {
      members += rest.substr(0, end + 2);
      i += end + 1;
    } else {
      members +=
          rest[0] == '-' ? "-" : Literal(rest[0] == '\\' && rest.size() > 1 ? glob[++i] : rest[0]);
    }
  }
  return 0;
}

std::string Translate(std::string_view glob) {
  std::string expression;
  int open_braces = 0;
  bool may_have_sets = true;  // Or each "[" would search all the rest.
  for (std::size_t i = 0; i < glob.size(); ++i) {
    const std::string_view rest = glob.substr(i);
    if (rest.starts_with("**")) {
      expression += rest.starts_with("**/") ? "(?:.*/)?" : ".*";
      i += rest.starts_with("**/") ? 2 : 1;
    } else if (rest[0] == '*' || rest[0] == '?') {
      expression += rest[0] == '*' ? "[^/]*" : "[^/]";
    } else if (rest[0] == '[' && may_have_sets) {
      const std::size_t size = TranslateSet(rest, expression);
      may_have_sets = size > 0;
      if (size == 0) expression += Literal('[');
      if (size > 0) i += size - 1;
    } else if (rest[0] == '{') {
      expression += "(?:";
      ++open_braces;
    } else if (open_braces > 0 && (rest[0] == ',' || rest[0] == '}')) {
      expression += rest[0] == ',' ? '|' : ')';
      open_braces -= rest[0] == '}' ? 1 : 0;
    } else {
      expression += Literal(rest[0] == '\\' && rest.size() > 1 ? glob[++i] : rest[0]);
    }
  }
  return expression;
}

}  // namespace

struct Pattern::State {
  template <class T>
  using Owned = std::unique_ptr<T, void (*)(T*)>;

  Owned<pcre2_code> code{nullptr, ::pcre2_code_free};
  Owned<pcre2_match_data> match{::pcre2_match_data_create(1, nullptr), ::pcre2_match_data_free};
};

Result<Pattern> Pattern::Compile(std::string_view expression, Options options) {
  const std::uint32_t flags = PCRE2_UTF | PCRE2_MATCH_INVALID_UTF |
                              (options.is_literal ? PCRE2_LITERAL : PCRE2_UCP) |
                              (options.ignores_case ? PCRE2_CASELESS : 0);
  int error = 0;
  std::size_t offset = 0;
  Pattern pattern;
  pattern.state_ = std::make_shared<State>();
  auto& code = pattern.state_->code;
  code.reset(
      ::pcre2_compile(Bytes(expression), expression.size(), flags, &error, &offset, nullptr));
  if (!code && error == PCRE2_ERROR_PATTERN_TOO_LARGE)
    return Invalid(std::string(kOversizePattern));
  if (!code)
    return Invalid(fmt::format("the pattern is wrong at byte {}: {}", offset, MessageFor(error)));
  ::pcre2_jit_compile(code.get(), PCRE2_JIT_COMPLETE);
  return pattern;
}

Result<Pattern> Pattern::FromGlob(std::string_view glob) {
  const char* start = glob.contains('/') ? "^" : "(?:^|/)";
  if (glob.starts_with("./")) glob.remove_prefix(2);
  Result<Pattern> pattern = Compile(fmt::format("(?s){}{}\\z", start, Translate(glob)), {});
  if (!pattern && pattern.error().message != kOversizePattern)
    return Invalid(Quoted(glob) + " is not a glob; look at its braces and brackets");
  return pattern;
}

Result<bool> Pattern::Matches(std::string_view text) const {
  const auto match = [&](std::uint32_t flags) {
    return ::pcre2_match(state_->code.get(), Bytes(text), text.size(), 0, flags,
                         state_->match.get(), nullptr);
  };
  int status = match(0);
  if (status == PCRE2_ERROR_JIT_STACKLIMIT) status = match(PCRE2_NO_JIT);
  if (status >= 0 || status == PCRE2_ERROR_NOMATCH) return status >= 0;
  return Invalid("the pattern backtracks too much: " + MessageFor(status));
}

}  // namespace sandlot::agent
