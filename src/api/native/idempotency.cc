#include "api/native/idempotency.h"

#include <algorithm>

#include "base/crypto.h"
#include "base/expiry_clock.h"
#include "base/holder.h"
#include "base/text.h"

namespace sandlot {
namespace {

constexpr Seconds kLifetime{86400};
constexpr Seconds kLookInterval{0.1};
constexpr std::size_t kLongestKey = 255;
constexpr std::size_t kStatusDigits = 3;  // A stored reply is its status, then its body.

std::unexpected<Error> OtherRequest() {
  return Fail("this Idempotency-Key was used for a different request", ErrorKind::kConflict);
}

}  // namespace

HttpResponse Idempotency::Reply::ToResponse(bool is_replay) const {
  HttpResponse response{.status = status, .body = body};
  if (is_replay) response.headers.emplace_back("Idempotent-Replayed", "true");
  return response;
}

Handler Idempotency::Guard(Handler handle) {
  return [this, handle = std::move(handle)](HttpRequest request, Respond respond) -> Handled {
    const std::string_view text = request.Header("idempotency-key");
    if (text.empty()) return handle(std::move(request), std::move(respond));
    if (text.size() > kLongestKey) return Invalid("an Idempotency-Key has at most 255 bytes");
    const Key key{.project = ProjectOf(request).name, .text = std::string(text)};
    const std::string hash = Sha256Hex(Sha256Hex(request.body) + request.target);
    const auto [entry, is_new] = flights_.try_emplace(key, Flight{.request_hash = hash});
    Flight& flight = entry->second;
    if (flight.request_hash != hash) return OtherRequest();
    if (is_new) Begin(key, handle, std::move(request));
    if (flight.waiters.size() > 1) {
      const auto has_left = [](const auto& waiter) { return waiter.expired(); };
      flight.waiters.erase(
          std::remove_if(flight.waiters.begin() + 1, flight.waiters.end(), has_left),
          flight.waiters.end());
    }
    return Hold(std::move(respond), flight.waiters.emplace_back());
  };
}

void Idempotency::Begin(const Key& key, const Handler& handle, HttpRequest request) {
  auto on_claimed = [this, key, handle, request = std::move(request)](
                        const Result<std::optional<Reply>>& earlier) mutable {
    if (!earlier) return Finish(key, std::unexpected(earlier.error()), false);
    if (const std::optional<Reply>& reply = *earlier)
      return reply->status == 0 ? LookAgainSoon(key, handle, std::move(request))
                                : Finish(key, *reply, true);
    Handled work = handle(std::move(request), std::bind_front(&Idempotency::Record, this, key));
    if (!work) return Record(key, std::unexpected(work.error()));
    if (*work) flights_.at(key).step = *std::move(work);
  };
  Flight& flight = flights_.at(key);
  flight.step =
      storage_.workers().Run(std::bind_front(Claim, std::ref(storage_), key, flight.request_hash,
                                             storage_.replicas().id()),
                             std::move(on_claimed));
}

void Idempotency::LookAgainSoon(const Key& key, const Handler& handle, HttpRequest request) {
  Flight& flight = flights_.at(key);
  if (std::ranges::all_of(flight.waiters, &std::weak_ptr<Respond>::expired))
    return void(flights_.erase(key));
  if (!flight.next_look) flight.next_look = std::make_unique<Timer>(loop_);
  flight.next_look->Start(kLookInterval,
                          [this, key, handle, request = std::move(request)]() mutable {
                            Begin(key, handle, std::move(request));
                          });
}

void Idempotency::Record(const Key& key, Result<HttpResponse> response) {
  Result<Reply> reply = response ? Result<Reply>(Reply{response->status, std::move(response->body)})
                                 : std::unexpected(response.error());
  flights_.at(key).step = storage_.workers().Run(
      [&storage = storage_, key, reply = std::move(reply)]() mutable {
        // If this fails, the claim stands and still keeps the request from running again.
        std::ignore = Save(storage, key, reply);
        return std::move(reply);
      },
      [this, key](const Result<Reply>& saved) { Finish(key, saved, false); });
}

void Idempotency::Finish(const Key& key, const Result<Reply>& reply, bool is_replay) {
  const auto flight = flights_.extract(key);
  for (const auto& waiter : flight.mapped().waiters) {
    if (const auto respond = waiter.lock()) {
      (*respond)(reply ? Result<HttpResponse>(reply->ToResponse(is_replay))
                       : std::unexpected(reply.error()));
    }
    is_replay = true;
  }
}

Result<std::optional<Idempotency::Reply>> Idempotency::Claim(Storage& storage, const Key& key,
                                                             const std::string& hash,
                                                             const std::string& replica) {
  Database& database = storage.database();
  const WallTime now = NowForExpiry(kLifetime);
  const SqlRows rows =
      TRY(database.Query("SELECT request_sha256, sealed_reply, (SELECT id FROM replicas WHERE id = "
                         "holder AND id != ?) FROM idempotency_keys"
                         " WHERE project = ? AND key = ? AND expires_at > ?",
                         {replica, key.project, key.text, now}));
  if (rows.empty()) {
    const SqlRows claimed =
        TRY(database.Query("INSERT INTO idempotency_keys VALUES (?, ?, ?, ?, NULL, ?) ON CONFLICT "
                           "(project, key) DO UPDATE SET "
                           "(request_sha256, expires_at, sealed_reply, holder) = "
                           "(excluded.request_sha256, excluded.expires_at, NULL, excluded.holder) "
                           "WHERE idempotency_keys.expires_at <= ? RETURNING 1",
                           {key.project, key.text, hash, Later(Now(), kLifetime), replica, now}));
    return claimed.empty() ? std::optional(Reply()) : std::nullopt;
  }
  if (rows[0][0] != hash) return OtherRequest();
  const auto stored = Unseal(storage.vault().key(), "reply/" + key.project, rows[0][1]);
  if (!stored && !rows[0][2].empty()) return std::optional(Reply());
  if (!stored) {
    return Fail(
        "the first request with this Idempotency-Key was interrupted, and its code may have run; "
        "use a new key to run it again",
        ErrorKind::kConflict);
  }
  return std::optional(Reply{ParseNumber<unsigned>(stored->substr(0, kStatusDigits)).value_or(0),
                             stored->substr(kStatusDigits)});
}

Result<> Idempotency::Save(Storage& storage, const Key& key, const Result<Reply>& reply) {
  if (reply) {
    // Outputs are not masked, and may hold a secret.
    const std::string sealed = Seal(storage.vault().key(), "reply/" + key.project,
                                    std::to_string(reply->status) + reply->body);
    return storage.database().Execute(
        "UPDATE idempotency_keys SET sealed_reply = ? WHERE project = ? AND key = ?",
        {SqlBytes{sealed}, key.project, key.text});
  }
  const ErrorKind kind = reply.error().kind;
  const bool may_have_run = kind == ErrorKind::kInternal || kind == ErrorKind::kStorageFull ||
                            reply.error().is_after_effects;
  return storage.database().Execute(
      may_have_run ? "UPDATE idempotency_keys SET holder = '' WHERE project = ? AND key = ?"
                   : "DELETE FROM idempotency_keys WHERE project = ? AND key = ?",
      {key.project, key.text});
}

Result<> Idempotency::RemoveExpired(Database& database) {
  return database.Execute("DELETE FROM idempotency_keys WHERE expires_at <= ?",
                          {NowForExpiry(kLifetime)});
}

}  // namespace sandlot
