#include "api/ide/session_preview.h"

#include <algorithm>

#include "api/preview/content_types.h"
#include "api/preview/file_relay.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "workspace/calls.h"

namespace sandlot::ide {
namespace {

constexpr std::size_t kSandboxDigits = 16;
constexpr std::size_t kSessionLetters = 24;

// As in app-0123456789abcdef.
bool IsSandboxId(std::string_view id) {
  const std::size_t dash = id.find('-');
  return IsPlainName(id, "-", 64) && dash != id.npos && dash > 0 &&
         id.size() == dash + 1 + kSandboxDigits &&
         id.find_first_not_of("0123456789abcdef", dash + 1) == id.npos;
}

bool IsSessionId(std::string_view id) {
  return id.size() == kSessionLetters && IsPlainName(id, "", kSessionLetters) && id[0] >= 'a';
}

// Only in its normal form, but for a final slash.
Result<std::string> PreviewedPath(const std::string& given) {
  Result<std::string> normal = NormalizePath("./" + given);
  const bool is_normal =
      normal && (given == *normal || (!normal->empty() && given == *normal + "/"));
  if (is_normal && !given.contains('\\') && !given.contains('\0')) return normal;
  return Invalid(R"(a path may have no empty part, no "." or "..", no backslash and no NUL)");
}

// The reader learns nothing of the workspace from it. Nothing if the file is not the cause.
std::optional<Error> RefusalOfFile(const Error& error) {
  using enum ErrorKind;
  // A conflict is also what a call gets when its workspace stops.
  const bool is_conflict = error.kind == kConflict;
  if (error.kind == kForbidden || (is_conflict && error.message.ends_with("not a regular file")))
    return Error{"that is not a file of the workspace that may be read", kForbidden};
  if (error.kind == kNotFound || error.kind == kInvalidRequest ||
      (is_conflict && error.message.ends_with("Not a directory")))
    return Error{"there is no such file", kNotFound};
  return std::nullopt;
}

// Responding may destroy this, so it comes last.
class Previewing final : public Operation {
 public:
  Previewing(ProxyContext& context, SessionCache& sessions, HttpRequest request, std::string path,
             Respond respond)
      : context_(context),
        sessions_(sessions),
        request_(std::move(request)),
        session_(request_.captures[0] + ":" + request_.captures[1]),
        path_(std::move(path)),
        respond_(std::move(respond)) {}

  void Begin() {
    const std::optional<std::string> known = sessions_.Recall(session_);
    if (!known) return LookUp();
    workspace_ = *known;
    Read();
  }

 private:
  void LookUp() {
    has_looked_up_ = true;
    AppClient::Started asking = sessions_.LookUp(session_, [this](const Result<Grant>& grant) {
      if (!grant) return Answer(std::unexpected(grant.error()));
      workspace_ = grant->workspace;
      Read();
    });
    if (!asking) return Answer(std::unexpected(asking.error()));
    stage_ = *std::move(asking);
  }

  void Read() {
    JsonWriter call;
    call.BeginObject().Member("call", "read").Member("path", "/" + path_).Member("within", "");
    Result<std::unique_ptr<Stream>> stream = context_.Call(workspace_, call.EndObject().TakeJson());
    if (!stream) return OnUnreachable();
    is_directory_ = false;
    stage_ = RespondWithFile(
        *std::move(stream), {.method = request_.method, .headers = request_.headers},
        {.name = path_.substr(path_.rfind('/') + 1), .shown_as = ContentTypeOf(path_)},
        std::bind_front(&Previewing::OnRead, this),
        [this](const Result<Json>& result) -> Result<HttpResponse> {
          is_directory_ = result.has_value();
          return std::unexpected(result ? Error{.kind = ErrorKind::kNotFound} : result.error());
        });
  }

  void OnRead(Result<HttpResponse> response) {
    if (response) return Answer(std::move(response));
    if (is_directory_ && !std::exchange(wants_index_, true)) {
      path_ += path_.empty() ? "index.html" : "/index.html";
      return Read();
    }
    const std::optional<Error> refusal = RefusalOfFile(response.error());
    refusal ? Answer(std::unexpected(*refusal)) : OnUnreachable();
  }

  // FastGPT may have replaced the sandbox since we asked.
  void OnUnreachable() {
    if (!has_looked_up_) return LookUp();
    const Result<WorkspaceRecord> record = context_.Find(workspace_);
    Answer(Fail(Is(record, ErrorKind::kWorkspaceFailed) ? record.error().message
                                                        : "the workspace cannot be read now",
                ErrorKind::kWorkspaceFailed));
  }

  void Answer(Result<HttpResponse> response) {
    std::exchange(respond_, nullptr)(std::move(response));
  }

  ProxyContext& context_;
  SessionCache& sessions_;
  HttpRequest request_;
  std::string session_;
  std::string path_;
  Respond respond_;
  std::string workspace_;
  bool has_looked_up_ = false;
  bool is_directory_ = false;
  bool wants_index_ = false;
  std::unique_ptr<Operation> stage_;
};

}  // namespace

Handled ServePreview(ProxyContext& context, SessionCache& sessions, HttpRequest request,
                     Respond respond) {
  if (!IsSandboxId(request.captures[0]) || !IsSessionId(request.captures[1]))
    return Fail("that is not the address of a preview", ErrorKind::kUnauthorized);
  std::string path = TRY(PreviewedPath(request.captures[2]));
  auto previewing = std::make_unique<Previewing>(context, sessions, std::move(request),
                                                 std::move(path), std::move(respond));
  previewing->Begin();
  return previewing;
}

}  // namespace sandlot::ide
