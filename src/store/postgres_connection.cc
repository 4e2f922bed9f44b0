#include "store/postgres_connection.h"

#include <fmt/core.h>
#include <libpq-fe.h>
#include <poll.h>

#include <array>

#include "base/process.h"
#include "base/text.h"

namespace sandlot {
namespace {

constexpr Oid kByteaType = 17;
constexpr Oid kBigintType = 20;
constexpr Oid kTextType = 25;

using PgResult = std::unique_ptr<PGresult, void (*)(PGresult*)>;

struct Parameters {
  void operator()(std::integral auto number) {
    Add(std::to_string(static_cast<std::int64_t>(number)), kBigintType);
  }
  void operator()(WallTime time) { (*this)(time.time_since_epoch().count()); }
  void operator()(SqlBytes value) { Add(std::string(value.bytes), kByteaType); }

  // The server refuses what is not text. Names are checked before they are stored, so this only
  // makes a search find nothing.
  void operator()(std::string_view text) {
    Add(ReplaceAll(ToUtf8(text), {"\0", 1}, "\uFFFD"), kTextType);
  }

  void Add(std::string value, Oid type) {
    sizes.push_back(static_cast<int>(value.size()));
    are_binary.push_back(type == kByteaType ? 1 : 0);
    types.push_back(type);
    values.push_back(std::move(value));
  }

  std::vector<std::string> values;
  std::vector<Oid> types;
  std::vector<int> sizes;
  std::vector<int> are_binary;
};

bool SendQuery(PGconn* connection, const std::string& sql, const std::vector<SqlValue>& values) {
  if (values.empty()) return ::PQsendQuery(connection, sql.c_str()) == 1;
  std::string numbered;
  for (int count = 0; const char c : sql)
    numbered += c == '?' ? fmt::format("${}", ++count) : std::string(1, c);
  Parameters parameters;
  for (const SqlValue& value : values) std::visit(parameters, value);
  return ::PQsendQueryParams(connection, numbered.c_str(), static_cast<int>(values.size()),
                             parameters.types.data(), ExecArray(parameters.values).data(),
                             parameters.sizes.data(), parameters.are_binary.data(), 0) == 1;
}

std::string ValueAt(const PGresult* result, int row, int column) {
  const char* text = ::PQgetvalue(result, row, column);
  if (::PQftype(result, column) != kByteaType) return text;
  std::size_t size = 0;
  const std::unique_ptr<unsigned char, void (*)(void*)> bytes(
      ::PQunescapeBytea(reinterpret_cast<const unsigned char*>(text), &size), ::PQfreemem);
  return {reinterpret_cast<const char*>(bytes.get()), size};
}

std::string FirstLine(std::string_view text) { return ToUtf8(text.substr(0, text.find('\n'))); }

Result<SqlRows> RowsOf(const PGresult* result) {
  if (::PQresultStatus(result) == PGRES_FATAL_ERROR) {
    const char* field = ::PQresultErrorField(result, PG_DIAG_SQLSTATE);
    const std::string_view state = field != nullptr ? field : "08";
    // Connections, deadlocks, resources, shutdowns, and a server that has become a standby.
    const bool may_pass = state == "25006" || state == "25P03" ||
                          std::string_view("08 40 53 57").contains(state.substr(0, 2));
    using enum ErrorKind;
    return Fail("cannot use the database: " + FirstLine(::PQresultErrorMessage(result)),
                state == "53100" ? kStorageFull
                : may_pass       ? kUnavailable
                                 : kInternal);
  }
  SqlRows rows(::PQntuples(result));
  for (int row = 0; row < std::ssize(rows); ++row) {
    for (int column = 0; column < ::PQnfields(result); ++column)
      rows[row].columns.push_back(ValueAt(result, row, column));
  }
  return rows;
}

}  // namespace

PostgresConnection::PostgresConnection(pg_conn* connection) : connection_(connection, ::PQfinish) {}

Result<PostgresConnection> PostgresConnection::Open(const std::string& url, Seconds patience) {
  // libpq's own message would show the password.
  const std::unique_ptr<PQconninfoOption, void (*)(PQconninfoOption*)> parsed(
      ::PQconninfoParse(url.c_str(), nullptr), ::PQconninfoFree);
  if (!parsed)
    return Fail(
        "database is not a URL that libpq takes; write a password's special characters as %XX");
  const std::string seconds = fmt::format("{:.0f}", std::min(patience.count(), 10.0));
  // By default it looks in root's home, and fails when we may no longer. The URL overrides these.
  const std::string certificate =
      Environment("PGSSLCERT").empty() ? "/nonexistent" : Environment("PGSSLCERT");
  const std::array<const char*, 7> names{"connect_timeout", "sslcert", "application_name",
                                         "keepalives_idle", "dbname",  "client_encoding"};
  const std::array<const char*, 7> values{
      seconds.c_str(), certificate.c_str(), "sandlot", "30", url.c_str(), "UTF8"};
  PostgresConnection opened(::PQconnectdbParams(names.data(), values.data(), /*expand_dbname=*/1));
  PGconn* connection = opened.connection_.get();
  if (::PQstatus(connection) != CONNECTION_OK) return opened.Lose(::PQerrorMessage(connection));
  if (const std::string_view encoding = ::PQparameterStatus(connection, "server_encoding");
      encoding != "UTF8" && encoding != "SQL_ASCII")
    return Fail(fmt::format("the database's encoding is {}; create one with UTF8", encoding));
  ::PQsetNoticeProcessor(connection, [](void*, const char*) {}, nullptr);
  ::PQsetnonblocking(connection, 1);
  return opened;
}

std::unexpected<Error> PostgresConnection::Lose(std::string_view cause) {
  auto failure = Unavailable("cannot reach the database: " + FirstLine(cause));
  connection_.reset();
  return failure;
}

bool PostgresConnection::IsSound() {
  // An idle one has nothing to say but goodbye.
  pollfd state{.fd = ::PQsocket(connection_.get()), .events = POLLIN};
  return ::PQstatus(connection_.get()) == CONNECTION_OK && ::poll(&state, 1, 0) == 0;
}

Result<> PostgresConnection::AwaitResult(Clock::time_point deadline) {
  PGconn* connection = connection_.get();
  for (int unsent = 0; (unsent = ::PQflush(connection)) != 0 || ::PQisBusy(connection) == 1;) {
    pollfd wait{.fd = ::PQsocket(connection),
                .events = static_cast<short>(unsent == 1 ? POLLIN | POLLOUT : POLLIN)};
    const auto left = static_cast<int>(Milliseconds(deadline - Clock::now()).count());
    if (unsent >= 0 && ::poll(&wait, 1, std::max(left, 0)) == 0) return Lose("it does not answer");
    if (unsent < 0 || ::PQconsumeInput(connection) == 0) return Lose(::PQerrorMessage(connection));
  }
  return {};
}

Result<SqlRows> PostgresConnection::Query(const std::string& sql,
                                          const std::vector<SqlValue>& values, Seconds patience) {
  if (!connection_) return Lose("the connection was lost");
  if (!SendQuery(connection_.get(), sql, values)) return Lose(::PQerrorMessage(connection_.get()));
  const auto deadline = Clock::now() + std::chrono::duration_cast<Clock::duration>(patience);
  for (Result<SqlRows> rows;;) {
    TRY(AwaitResult(deadline));
    const PgResult result(::PQgetResult(connection_.get()), ::PQclear);
    if (!result) return rows;
    if (rows) rows = RowsOf(result.get());
  }
}

}  // namespace sandlot
