#include "fuzz/fuzz.h"

#include <fmt/core.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <array>
#include <random>
#include <stdexcept>

#include "base/files.h"

namespace sandlot::fuzz {

const std::map<std::string_view, Target>& Targets() {
  static const std::map<std::string_view, Target> targets{
      {"archive", ArchiveTarget()},     {"channel", ChannelTarget()},
      {"json", JsonTarget()},           {"multipart", MultipartTarget()},
      {"proxy", ProxyTarget()},         {"range", RangeTarget()},
      {"signature", SignatureTarget()}, {"templates", TemplatesTarget()},
      {"tokens", TokensTarget()}};
  return targets;
}

void Broken(std::source_location where) {
  throw std::logic_error(fmt::format("{}:{} does not hold", where.file_name(), where.line()));
}

Pieces CutUp(std::string_view bytes) {
  std::minstd_rand random(std::hash<std::string_view>()(bytes));
  const std::size_t longest = 1 + (bytes.size() >> (1 + (random() % 6)));
  Pieces pieces;
  for (; !bytes.empty(); bytes.remove_prefix(pieces.back().size()))
    pieces.push_back(bytes.substr(0, 1 + (random() % longest)));
  return pieces;
}

std::string_view TakeLine(std::string_view& input) {
  const std::string_view line = input.substr(0, input.find('\n'));
  input.remove_prefix(std::min(line.size() + 1, input.size()));
  return line;
}

Json JsonIn(std::string_view text) { return Json::Parse(std::string(text), 64).value_or(Json()); }

bool ReadRequest(RequestParser& parser, const Pieces& pieces) {
  std::string unread;
  for (const std::string_view piece : pieces) {
    unread += piece;
    if (!parser.has_head() && !parser.Consume(unread)) return false;
    if (parser.has_head() && !parser.Consume(unread)) return false;
  }
  return parser.done();
}

void Turn(EventLoop& loop) {
  loop.Post([&loop] { loop.Stop(); });
  loop.Run();
}

Peer::Peer() {
  std::array ends{-1, -1};
  Require(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0);
  near_ = UniqueFd(ends[0]);
  far_ = UniqueFd(ends[1]);
}

void Peer::Send(EventLoop& loop, const Pieces& pieces, const bool& is_closed) {
  for (const std::string_view piece : pieces) {
    if (!is_closed) Require(WriteAll(far_.get(), piece, ""));
    for (int unread = 1; !is_closed && unread > 0; ::ioctl(far_.get(), SIOCOUTQ, &unread)) {
      Turn(loop);
      Receive();
    }
  }
}

void Peer::Receive() {
  std::array<char, 4096> buffer;
  for (ssize_t size = 0;
       (size = ::recv(far_.get(), buffer.data(), buffer.size(), MSG_DONTWAIT)) > 0;) {
    received.append(buffer.data(), size);
  }
}

}  // namespace sandlot::fuzz
