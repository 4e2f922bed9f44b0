// A command's output as execd streams it: JSON objects between blank lines, one for each line.
#pragma once

#include "channel/stream.h"
#include "http/router.h"

namespace sandlot {

// Takes a stream of bytes apart at LF, CR and CRLF.
class LineSplitter {
 public:
  static constexpr MiB kLongestLine{8};  // A longer one is split.

  // Takes bytes from the front of `input`, up to the end of one line. An empty line is "\n".
  std::optional<std::string> Next(std::string_view& input);
  std::string TakeRest() { return std::exchange(line_, {}); }

 private:
  std::string line_;
  bool is_after_return_ = false;
};

// The exit code as execd has it: -1 for a timeout or a signal. `record` is the agent's.
int ExecdExitCode(const Json& record);
std::string DescribeExit(const Json& record);

// For an `exec` call, with `stream` or `background`. `refuse` answers if it does not start.
std::unique_ptr<Operation> RespondWithCommandEvents(
    EventLoop& loop, std::unique_ptr<Stream> stream, Respond respond,
    std::function<HttpResponse(const Error&)> refuse);

HttpResponse EventsResponse(std::shared_ptr<LiveBody> body);
std::int64_t UnixMilliseconds();

}  // namespace sandlot
