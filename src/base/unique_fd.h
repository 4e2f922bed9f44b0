// The sole owner of a file descriptor. A raw int is a loan.
#pragma once

#include <unistd.h>

#include <utility>

namespace sandlot {

class UniqueFd {
 public:
  UniqueFd() = default;
  explicit UniqueFd(int fd) noexcept : fd_(fd) {}
  UniqueFd(UniqueFd&& from) noexcept : fd_(from.Release()) {}
  UniqueFd& operator=(UniqueFd from) noexcept {
    std::swap(fd_, from.fd_);
    return *this;
  }
  ~UniqueFd() {
    if (fd_ >= 0) ::close(fd_);
  }

  int get() const noexcept { return fd_; }
  explicit operator bool() const noexcept { return fd_ >= 0; }
  int Release() noexcept { return std::exchange(fd_, -1); }

 private:
  int fd_ = -1;
};

}  // namespace sandlot
