#include "api/ide/fs_session.h"

#include <algorithm>
#include <deque>

#include "api/ide/change_notices.h"
#include "api/ide/methods.h"
#include "base/text.h"

namespace sandlot::ide {
namespace {

// With more than either of these waiting, the browser is not read.
constexpr std::size_t kMostQueued = 256;
constexpr MiB kMostQueuedBytes{1};

struct Method {
  std::string_view name;
  RpcStarted (*start)(RpcCall&);
  bool writes = false;
};

constexpr std::array kMethods = std::to_array<Method>({
    {"fs/read_dir", ReadDirectory},
    {"fs/read_dir_recursive", ReadTree},
    {"fs/read_file", ReadContent},
    {"fs/write_file", SaveContent, true},
    {"fs/mkdir", MakeDirectory, true},
    {"fs/delete", DeleteEntry, true},
    {"fs/move", MoveEntry, true},
    {"fs/exec", RunCommand, true},
});

class FsSession final : public Session {
 public:
  FsSession(Sandbox& sandbox, BrowserSocket& socket, bool may_write, std::uint64_t largest_reply)
      : sandbox_(sandbox),
        socket_(socket),
        may_write_(may_write),
        largest_reply_(largest_reply),
        notices_(sandbox, socket) {}

  Result<> Begin() { return notices_.Watch(); }

  void OnMessage(Message message) override {
    queued_bytes_ += queue_.emplace_back(std::move(message)).bytes.size();
    is_busy_ ? Throttle() : TakeNext();
  }

  void OnRoom() override {
    if (call_) call_->reply.Flush();
  }

  // An editor saves and closes without waiting in between.
  void OnGoodbye() override {
    is_leaving_ = true;
    if (!is_busy_) socket_.Close();
  }

 private:
  void Throttle() {
    socket_.TakeInput(queue_.size() < kMostQueued && queued_bytes_ < kMostQueuedBytes.bytes());
  }

  void TakeNext() {
    work_.reset();
    call_.reset();
    is_busy_ = !queue_.empty();
    if (!is_busy_ && is_leaving_) socket_.Close();
    if (!is_busy_) return;
    Message message = std::move(queue_.front());
    queue_.pop_front();
    queued_bytes_ -= message.bytes.size();
    Throttle();
    const std::shared_ptr<Allowance> allowance = message.allowance;
    work_ = sandbox_.context().workers.Run(
        [message = std::move(message)]() mutable {
          return RpcRequest::Parse(std::move(message.bytes));
        },
        [this, allowance](std::optional<RpcRequest> request) {
          request ? Start(*std::move(request), allowance) : TakeNext();
        });
  }

  void Start(RpcRequest request, std::shared_ptr<Allowance> allowance) {
    if (!socket_.is_open()) return;  // Or it could wake the workspace whose stop has closed it.
    const auto on_sent = [this] { next_ = Soon(sandbox_.context().loop, [this] { TakeNext(); }); };
    call_ = std::make_unique<RpcCall>(sandbox_, largest_reply_, request.params.value_or(Json()),
                                      std::move(request.content), std::move(allowance),
                                      RpcReply(socket_, request.id, on_sent));
    RpcReply& reply = call_->reply;
    const auto* method = std::ranges::find(kMethods, request.method, &Method::name);
    if (method == kMethods.end())
      return reply.Refuse(RpcCode::kUnknownMethod, "there is no method " + Quoted(request.method));
    if (method->writes && !may_write_)
      return reply.Refuse(RpcCode::kReadOnly, "the ticket is only for reading");
    if (!request.params) return reply.Finish(request.params);
    RpcStarted started = method->start(*call_);
    if (!started) return reply.Finish(std::unexpected(started.error()));
    work_ = *std::move(started);
  }

  Sandbox& sandbox_;
  BrowserSocket& socket_;
  bool may_write_;
  std::uint64_t largest_reply_;
  ChangeNotices notices_;
  std::deque<Message> queue_;
  std::size_t queued_bytes_ = 0;
  bool is_busy_ = false;
  bool is_leaving_ = false;
  std::unique_ptr<RpcCall> call_;
  std::unique_ptr<Operation> work_;  // After the call, which it uses.
  std::unique_ptr<Operation> next_;
};

}  // namespace

Result<std::unique_ptr<Session>> BeginFsSession(Sandbox& sandbox, BrowserSocket& socket,
                                                bool may_write, std::uint64_t largest_reply) {
  auto session = std::make_unique<FsSession>(sandbox, socket, may_write, largest_reply);
  TRY(session->Begin());
  return session;
}

}  // namespace sandlot::ide
