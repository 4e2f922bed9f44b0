#include "replica/replicas.h"

#include <fmt/core.h>

#include <array>
#include <climits>

#include "base/crypto.h"
#include "base/log.h"
#include "http/listener.h"

namespace sandlot {
namespace {

constexpr int kBeatsPerLease = 5;
constexpr std::uint64_t kBeatsPerRound = 20;
constexpr Seconds kBeyondAnyLease{3601};

// The database's, so that the replicas' clocks need not agree.
constexpr std::string_view kSqlNow = "(extract(epoch FROM clock_timestamp()) * 1000000)::bigint";

// Others could not connect to "any address".
std::string WithOwnHost(const std::string& listen) {
  if (!listen.starts_with("0.0.0.0:") && !listen.starts_with("[::]:")) return listen;
  std::array<char, HOST_NAME_MAX + 1> name{};
  ::gethostname(name.data(), name.size() - 1);
  return name.data() + listen.substr(listen.rfind(':'));
}

std::int64_t Microseconds(Seconds time) {
  return std::chrono::round<std::chrono::microseconds>(time).count();
}

}  // namespace

Replicas::~Replicas() {
  renewing_.reset();
  worker_.Drain();
  if (!id_.empty()) std::ignore = database_->Execute("DELETE FROM replicas WHERE id = ?", {id_});
}

Result<> Replicas::Join(std::unique_ptr<Database> database, Database& reader, Terms terms) {
  database_ = std::move(database);
  reader_ = &reader;
  terms_ = std::move(terms);
  sandlot::Listener listener =
      TRY(sandlot::Listen(WithOwnHost(terms_.options.listen), "replicas.listen"));
  port_ = listener.port;
  address_ = fmt::format("{} {}", listener.numeric_host, port_);
  TRY(database_->Execute("DELETE FROM replicas WHERE home = ?", {terms_.home}));
  Roll roll = TRY(Enrol());
  id_ = roll.own_id;
  others_ = std::move(roll.others);
  has_others_ = roll.has_others;
  peers_ = std::make_unique<Peers>(loop_, std::move(listener.socket), terms_.key, id_);
  Log(LogLevel::kInfo, "replica_joined")
      .With("id", id_)
      .With("host", listener.numeric_host)
      .With("port", port_);
  next_beat_.Start({}, [this] { Beat(); });
  return {};
}

auto Replicas::Enrol() const -> Result<Roll> {
  const std::string id = RandomHex(5);
  const std::string shared = Sha256Hex(terms_.key + terms_.blobs);
  TRY(database_->Transact("replicas", [&]() -> Result<> {
    if (!TRY(database_->Query(
                 fmt::format("SELECT 1 FROM replicas WHERE shared != ? AND expires_at > {}",
                             kSqlNow),
                 {shared}))
             .empty()) {
      return Fail(
          "another replica is using the database with other blobs or another vault key; all need "
          "the same "
          "blobs = \"s3://...\" and the same SANDLOT_VAULT_KEY, if any");
    }
    return database_->Execute(
        fmt::format("INSERT INTO replicas VALUES (?, ?, ?, ?, {} + ?)", kSqlNow),
        {id, address_, terms_.home, shared, Microseconds(terms_.options.lease)});
  }));
  return ReadRoll(id);
}

auto Replicas::Renew(const std::string& id, bool may_expel) const -> Result<Roll> {
  const SqlRows renewed = TRY(database_->Query(
      fmt::format("UPDATE replicas SET expires_at = {} + ? WHERE id = ? RETURNING 1", kSqlNow),
      {Microseconds(terms_.options.lease), id}));
  if (renewed.empty()) return Enrol();
  // A lease that is longer than any is from before the database's clock was set back.
  if (may_expel) {
    TRY(database_->Execute(
        fmt::format("DELETE FROM replicas WHERE expires_at - {} NOT BETWEEN 0 AND ? AND id != ?",
                    kSqlNow),
        {Microseconds(kBeyondAnyLease), id}));
  }
  return ReadRoll(id);
}

auto Replicas::ReadRoll(const std::string& own_id) const -> Result<Roll> {
  const SqlRows rows = TRY(database_->Query(
      fmt::format("SELECT id, address, expires_at - {} FROM replicas WHERE id != ? AND home != ?",
                  kSqlNow),
      {own_id, terms_.home}));
  Roll roll{.own_id = own_id};
  for (const SqlRow& row : rows) {
    roll.others[row[0]] = row[1];
    roll.has_others = roll.has_others || row.Integer(2) > 0;
  }
  return roll;
}

void Replicas::Beat() {
  const Seconds lease = terms_.options.lease;
  // After an outage of the database all leases have run out, and the others need time to renew too.
  if (is_failing_ || Clock::now() - last_renewal_ > lease / 2) steady_since_ = Clock::now();
  renewing_ = worker_.Run(
      std::bind_front(&Replicas::Renew, this, id_, Clock::now() - steady_since_ > lease / 2),
      std::bind_front(&Replicas::OnRenewed, this));
}

void Replicas::OnRenewed(Result<Roll> roll) {
  next_beat_.Start(terms_.options.lease / kBeatsPerLease, [this] { Beat(); });
  const bool was_failing = std::exchange(is_failing_, !roll);
  if (!roll && !was_failing)
    Log(LogLevel::kError, "lease_not_renewed").With("cause", roll.error().message);
  if (!roll) return;
  last_renewal_ = Clock::now();
  has_others_ = roll->has_others;
  const bool was_expelled = std::exchange(id_, roll->own_id) != roll->own_id;
  if (was_expelled) Log(LogLevel::kWarning, "replica_expelled").With("new_id", id_);
  bool must_look = beats_++ % kBeatsPerRound == 0 || was_expelled || was_failing;
  for (const auto& [id, address] : std::exchange(others_, std::move(roll->others))) {
    // It may have joined since the roll was read.
    if (IsOther(id).value_or(true)) continue;
    peers_->Drop(id);
    must_look = true;
  }
  for (const Listener& listener : listeners_) {
    if (was_expelled && listener.on_expelled) listener.on_expelled();
    if (must_look) listener.on_departure();
  }
}

Result<bool> Replicas::IsOther(const std::string& id) {
  if (id_.empty() || id.empty() || id == id_) return false;
  if (others_.contains(id)) return true;
  const SqlRows rows = TRY(reader_->Query("SELECT address FROM replicas WHERE id = ?", {id}));
  if (!rows.empty()) others_[id] = rows[0][0];
  return !rows.empty();
}

std::vector<std::string> Replicas::Others() const {
  std::vector<std::string> ids;
  if (id_.empty()) return ids;
  for (const SqlRow& row :
       reader_->Query("SELECT id FROM replicas WHERE id != ?", {id_}).value_or(SqlRows()))
    ids.push_back(row[0]);
  return ids;
}

void Replicas::Serve(const std::string& name, Peers::Handler handler) {
  if (!peers_) return;
  Log(LogLevel::kDebug, "replica_call").With("name", name);  // A test tries each without a ticket.
  peers_->Serve(name, std::move(handler));
}

Result<std::unique_ptr<Stream>> Replicas::Call(const std::string& id, std::string_view name,
                                               const Json& arguments) {
  if (!TRY(IsOther(id))) return Unavailable("the replica that had it has just left; try again");
  return peers_->Call({id, others_.at(id)}, name, arguments);
}

}  // namespace sandlot
