// The one error type. An Error means that we refused a request or could not do our job; what user
// code does wrong is an ordinary outcome and never an Error.
#pragma once

#include <cerrno>
#include <cstdint>
#include <expected>
#include <string>
#include <string_view>
#include <system_error>
#include <tuple>
#include <utility>

namespace sandlot {

enum class ErrorKind : std::uint8_t {
  kInternal,
  kInvalidRequest,
  kUnauthorized,
  kNotFound,
  kMethodNotAllowed,
  kTooLarge,
  kUnsupported,
  kBusy,
  kUnavailable,
  kForbidden,
  kConflict,
  kStorageFull,
  kWorkspacesUnavailable,
  kWorkspacesDisabled,
  kWorkspaceFailed,
  kWorkspaceFull,
  kArchiveDamaged,
};

struct Error {
  std::string message;  // Names the step, the object and the cause.
  ErrorKind kind = ErrorKind::kInternal;
  bool is_after_effects = false;  // Whatever its kind says, user code may have run.
};

template <class T = void>
struct [[nodiscard]] Result : std::expected<T, Error> {
  using std::expected<T, Error>::expected;
};

inline std::unexpected<Error> Fail(std::string message, ErrorKind kind = ErrorKind::kInternal) {
  return std::unexpected(Error{.message = std::move(message), .kind = kind});
}

inline std::unexpected<Error> Invalid(std::string message) {
  return Fail(std::move(message), ErrorKind::kInvalidRequest);
}

inline std::unexpected<Error> Unavailable(std::string message) {
  return Fail(std::move(message), ErrorKind::kUnavailable);
}

// "cannot STEP OBJECT: CAUSE". Takes views, so that nothing overwrites errno on the way here.
inline std::unexpected<Error> SystemError(std::string_view step, std::string_view object = {}) {
  const bool is_full = errno == ENOSPC || errno == EDQUOT;
  const std::string cause = std::generic_category().message(errno);
  return Fail("cannot " + std::string(step) + (object.empty() ? "" : " ") + std::string(object) +
                  ": " + cause,
              is_full ? ErrorKind::kStorageFull : ErrorKind::kInternal);
}

// Whether it has failed in that way.
template <class T>
bool Is(const Result<T>& result, ErrorKind kind) {
  return !result && result.error().kind == kind;
}

// As the API spells it.
std::string_view NameOf(ErrorKind kind);
ErrorKind FindErrorKind(std::string_view name);  // kInternal if there is none.

}  // namespace sandlot

// Yields the value of a Result, or returns its error from the enclosing function.
#define TRY(...)                                                    \
  ({                                                                \
    auto tried_ = (__VA_ARGS__);                                    \
    if (!tried_) return std::unexpected(std::move(tried_).error()); \
    *std::move(tried_);                                             \
  })
