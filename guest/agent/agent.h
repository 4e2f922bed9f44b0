// What the agent's calls share.
#pragma once

#include <unistd.h>

#include <map>
#include <string>
#include <vector>

#include "base/holder.h"
#include "base/text.h"
#include "base/workers.h"
#include "channel/stream.h"

namespace sandlot::agent {

using Variables = std::map<std::string, std::string>;
using Call = Result<std::unique_ptr<Operation>>;  // Null once it has finished its stream.

inline constexpr const char* kStateDirectory = "/var/lib/sandlot";
inline constexpr const char* kShellDirectory = "/var/lib/sandlot/shells";
inline constexpr const char* kLogDirectory = "/var/log/sandlot";

struct User {
  uid_t uid = 0;
  gid_t gid = 0;
};

struct Agent {
  static constexpr std::size_t kFileThreads = 8;

  EventLoop loop;
  Workers workers{loop, kFileThreads};
  User user{::geteuid(), ::getegid()};
  Variables environment;
  Variables from_startup;
  Json limits;
  bool is_dedicated = false;  // To one chat, which then works in the volume itself.
  bool is_configured = false;
};

// For a channel's server: finishes the stream of a call that has failed.
std::unique_ptr<Operation> Served(Call call, Stream& stream);

Result<Json> Configure(Agent& agent, const Json& request);

// The start of a file that commands can replace, with a pipe too. Empty if it cannot be read.
std::string ReadGuestsFile(const std::string& path, off_t most_bytes = 4 << 20);

User UserWithId(uid_t uid);  // With the group that /etc/passwd gives it, or that of its number.

// The directory that a request's paths start from, relative to the volume. Empty, or ends in "/".
std::string BaseOf(const Agent& agent, const Json& request);

template <class Number = std::uint64_t>
Number NumberOf(const Json& value) {
  return ParseNumber<Number>(value.text()).value_or(0);
}
inline bool IsTrue(const Json& value) { return value.text() == "true"; }
inline Json EmptyObject() { return Json::FromTrustedText("{}"); }
Variables VariablesOf(const Json& object);
std::vector<std::string> TextsOf(const Json& array);

}  // namespace sandlot::agent
