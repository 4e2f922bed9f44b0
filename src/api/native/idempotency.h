// Makes a request with an Idempotency-Key run once, however often it is sent. The key is on disk
// before the work starts and the reply before it is given, and the work outlives its connection.
#pragma once

#include <map>
#include <memory>

#include "api/native/door.h"

namespace sandlot {

class Idempotency {
 public:
  Idempotency(EventLoop& loop, Storage& storage) : loop_(loop), storage_(storage) {}

  // `handle` must answer with JSON in `body`. After an error from it that is the caller's fault,
  // or says "try later" and that nothing has run, the key is free again.
  Handler Guard(Handler handle);

  bool idle() const { return flights_.empty(); }

  // Blocks.
  static Result<> RemoveExpired(Database& database);

 private:
  struct Key {
    auto operator<=>(const Key&) const = default;

    std::string project;
    std::string text;
  };
  struct Flight {
    std::string request_hash;
    std::vector<std::weak_ptr<Respond>> waiters;
    std::unique_ptr<Operation> step;
    std::unique_ptr<Timer> next_look;
  };
  struct Reply {
    HttpResponse ToResponse(bool is_replay) const;

    unsigned status = 0;  // 0 while another replica is at work on it.
    std::string body;
  };

  void Begin(const Key& key, const Handler& handle, HttpRequest request);
  void LookAgainSoon(const Key& key, const Handler& handle, HttpRequest request);
  void Record(const Key& key, Result<HttpResponse> response);
  void Finish(const Key& key, const Result<Reply>& reply, bool is_replay);

  // These block. A claim gives the earlier reply, if there is one.
  static Result<std::optional<Reply>> Claim(Storage& storage, const Key& key,
                                            const std::string& hash, const std::string& replica);
  static Result<> Save(Storage& storage, const Key& key, const Result<Reply>& reply);

  EventLoop& loop_;
  Storage& storage_;
  std::map<Key, Flight> flights_;
};

}  // namespace sandlot
