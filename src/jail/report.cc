#include "jail/report.h"

#include "base/message_socket.h"

namespace sandlot {
namespace {

struct Failure : FixedText<1024> {  // Empty for success.
  bool is_invalid = false;
  bool is_storage_full = false;
};

}  // namespace

Descriptors OneDescriptor(UniqueFd fd) {
  Descriptors descriptors;
  descriptors.push_back(std::move(fd));
  return descriptors;
}

bool SendReport(int socket, const Result<Descriptors>& report) {
  Failure failure;
  std::vector<int> fds;
  if (report) {
    for (const UniqueFd& fd : *report) fds.push_back(fd.get());
  } else {
    failure.Assign(report.error().message);
    failure.is_invalid = Is(report, ErrorKind::kInvalidRequest);
    failure.is_storage_full = Is(report, ErrorKind::kStorageFull);
  }
  return SendMessage(socket, failure, fds);
}

Result<Descriptors> ReceiveReport(int socket, std::string_view sender) {
  Failure failure;
  AttachedFds attached;
  if (!ReceiveMessage(socket, failure, attached)) return SystemError("hear from", sender);
  if (failure.is_invalid) return Invalid(std::string(failure.view()));
  if (failure.is_storage_full) return Fail(std::string(failure.view()), ErrorKind::kStorageFull);
  if (!failure.view().empty()) return Fail(std::string(failure.view()));
  const auto first = std::make_move_iterator(attached.fds.begin());
  return Descriptors(first, first + static_cast<std::ptrdiff_t>(attached.count));
}

}  // namespace sandlot
