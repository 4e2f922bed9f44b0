#include "jail/workspace_requests.h"

#include "base/descriptors.h"
#include "base/text.h"

namespace sandlot {
namespace {

struct AnswerMessage {
  bool succeeded = false;
  ErrorKind kind = ErrorKind::kInternal;
  FixedText<1024> text;
  std::uint64_t disk_bytes = 0;
  bool is_disk_bounded = false;
};

}  // namespace

Result<std::string> CheckedDiskName(std::string_view name) {
  if (IsPlainName(name, "_", 60)) return std::string(name);
  return Fail("the launcher has no such workspace");
}

Result<std::string> WorkspaceRequest::CheckedId() const { return CheckedDiskName(id.view()); }

std::span<const WorkspaceMount> WorkspaceRequest::Mounts() const {
  return {mounts.begin(), std::ranges::find_if(mounts, [](const WorkspaceMount& mount) {
            return mount.path.view().empty();
          })};
}

Result<WorkspaceAnswer> WorkspaceAnswer::Listing(const std::vector<std::string>& names) {
  std::string lines;
  for (const std::string& name : names) lines += name + "\n";
  return WorkspaceAnswer{.descriptors = OneDescriptor(TRY(FileInMemory(lines, "a list")))};
}

Result<WorkspaceAnswer> WorkspaceAnswer::ForImages(const ImageFinder& find) {
  if (!find.list) return Listing({});
  return Listing(TRY(find.list()));
}

Result<WorkspaceAnswer> WorkspaceAnswer::ForImage(const ImageFinder& find,
                                                  const WorkspaceRequest& request) {
  const std::string path = TRY(find.path(std::string(request.image.view())));
  return WorkspaceAnswer{.text = path.starts_with('/') ? path.substr(path.rfind('/') + 1) : path};
}

void SendAnswer(int socket, const Result<WorkspaceAnswer>& answer) {
  AnswerMessage message{.succeeded = answer.has_value()};
  message.text.Assign(answer ? answer->text : answer.error().message);
  std::vector<int> fds;
  if (answer) {
    message.disk_bytes = answer->disk_bytes;
    message.is_disk_bounded = answer->is_disk_bounded;
    for (const UniqueFd& fd : answer->descriptors) fds.push_back(fd.get());
  } else {
    message.kind = answer.error().kind;
  }
  SendMessage(socket, message, fds);
}

Result<WorkspaceAnswer> ReceiveAnswer(int socket) {
  AnswerMessage message;
  AttachedFds attached;
  if (!ReceiveMessage(socket, message, attached, MSG_DONTWAIT))
    return SystemError("hear from the launcher");
  if (!message.succeeded) return Fail(ToUtf8(message.text.view()), message.kind);
  WorkspaceAnswer answer{std::string(message.text.view()), message.disk_bytes,
                         message.is_disk_bounded};
  for (UniqueFd& fd : attached.fds) {
    if (fd) answer.descriptors.push_back(std::move(fd));
  }
  return answer;
}

}  // namespace sandlot
