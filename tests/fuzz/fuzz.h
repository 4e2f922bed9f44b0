// The fuzz targets. libFuzzer drives them in scripts/fuzz, and tests/unit/fuzz_test.cc in every
// test run. They use no network, and write only in a temporary directory of their own.
#pragma once

#include <map>
#include <source_location>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "http/request_parser.h"

namespace sandlot::fuzz {

using namespace std::string_literals;

struct Check {
  std::string_view name;
  // Throws if an invariant is broken. True if the parser took the input.
  bool (*run)(std::string_view input);
  // The first must be taken. An input that once broke an invariant is kept here too.
  std::vector<std::string> seeds;
};

// The first byte of an input chooses the check.
using Target = std::vector<Check>;

Target ArchiveTarget();
Target ChannelTarget();
Target JsonTarget();
Target MultipartTarget();
Target ProxyTarget();
Target RangeTarget();
Target SignatureTarget();
Target TemplatesTarget();
Target TokensTarget();

const std::map<std::string_view, Target>& Targets();

[[noreturn]] void Broken(std::source_location where);

void Require(const auto& condition, std::source_location where = std::source_location::current()) {
  if (!condition) Broken(where);
}

using Pieces = std::vector<std::string_view>;

// The bytes themselves decide where they are cut, so that an input can be repeated.
Pieces CutUp(std::string_view bytes);

// What `read` makes of `bytes`, which must be the same whether they come whole or in pieces.
auto HoweverCut(std::string_view bytes, const auto& read,
                std::source_location where = std::source_location::current()) {
  auto whole = read(Pieces{bytes});
  Require(whole == read(CutUp(bytes)), where);
  return whole;
}

// Takes it from the front, with its line break.
std::string_view TakeLine(std::string_view& input);

// Null if it is not JSON.
Json JsonIn(std::string_view text);

// Feeds the parser as a connection does. False unless it gets a whole request.
bool ReadRequest(RequestParser& parser, const Pieces& pieces);

// Runs the callbacks that are due.
void Turn(EventLoop& loop);

// The far end of a local socket pair, whose near end the code under test reads.
class Peer {
 public:
  Peer();
  UniqueFd TakeNearEnd() { return std::move(near_); }
  // Each piece is read before the next is sent, unless `is_closed` has turned true.
  void Send(EventLoop& loop, const Pieces& pieces, const bool& is_closed);
  void Receive();

  std::string received;

 private:
  UniqueFd near_;
  UniqueFd far_;
};

}  // namespace sandlot::fuzz
